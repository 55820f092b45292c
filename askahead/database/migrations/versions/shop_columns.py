"""The headings of each shop's tables, notes beside answers, and the text that a search reads."""

from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

from askahead.data.facts import ID_KEYS, fact_key, searchable

revision = "6"
down_revision = "5"

_ROWS_AT_ONCE = 5_000

Filled = dict[tuple[str, str], Counter[str]]
"""For each shop and kind of row, the number of rows that have a value under each key."""


def upgrade() -> None:
    op.add_column("answers", sa.Column("facts", sa.JSON, nullable=False, server_default="{}"))
    for table in ("answers", "items"):
        op.add_column(table, sa.Column("search", sa.Text, nullable=False, server_default=""))
    shop_columns = op.create_table(
        "shop_columns",
        sa.Column("shop_id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("id_heading", sa.Text, nullable=False),
        sa.Column("headings", sa.JSON, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    filled: Filled = defaultdict(Counter)
    _index_answers(filled)
    _index_items(filled)
    rows = [
        {"shop_id": shop_id, "kind": kind, "id_heading": ID_KEYS[kind][0], "revision": 1}
        | {"headings": [[key, key, count] for key, count in counts.items()]}
        for (shop_id, kind), counts in filled.items()
    ]
    op.bulk_insert(shop_columns, rows)


def _index_answers(filled: Filled) -> None:
    connection = op.get_bind()
    update = sa.text("UPDATE answers SET search = :search WHERE shop_id = :shop AND intent = :id")
    found = connection.execute(sa.text("SELECT shop_id, intent, text FROM answers"))
    for shop_id, intent, text in found.all():
        filled[shop_id, "answer"]["answer"] += bool(text.strip())
        search = searchable([intent, text])
        connection.execute(update, {"shop": shop_id, "id": intent, "search": search})


def _index_items(filled: Filled) -> None:
    connection = op.get_bind()
    key = [sa.column(name, sa.Text) for name in ("shop_id", "kind", "item_id")]
    items = sa.table("items", *key, sa.column("facts", sa.JSON), sa.column("search", sa.Text))
    update = items.update().where(*(part == sa.bindparam(f"of_{part.name}") for part in key))
    query, last = sa.select(items).order_by(*key).limit(_ROWS_AT_ONCE), ("", "", "")
    while rows := connection.execute(query.where(sa.tuple_(*key) > last)).all():
        searches = []
        for row in rows:
            last = (row.shop_id, row.kind, row.item_id)
            which = {"of_shop_id": row.shop_id, "of_kind": row.kind, "of_item_id": row.item_id}
            facts = {fact_key(name): text for name, text in row.facts.items()}
            if len(facts) < len(row.facts):  # two keys differ only in their Unicode form
                facts = row.facts
            if facts != row.facts:
                connection.execute(update, which | {"facts": facts})
            filled[row.shop_id, row.kind].update(
                {k: int(bool(t.strip())) for k, t in facts.items()}
            )
            searches.append(which | {"search": searchable([row.item_id, *facts.values()])})
        connection.execute(update, searches)
