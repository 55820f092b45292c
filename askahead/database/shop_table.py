"""A shop's answers, products or orders, as the table with headings that its staff see."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from askahead.data.facts import ID_KEYS, Facts, Kind, fact_key, searchable
from askahead.database.connection import Database
from askahead.database.tables import answers, items, shop_columns

ANSWER = "answer"
"""The key of the column that holds an answer's text. Its other columns are the staff's notes."""

_ROWS_AT_ONCE = 5_000


class Change(NamedTuple):
    """A row's facts before and after an edit. None means that there is no such row."""

    before: Facts | None
    after: Facts | None


@dataclass(frozen=True)
class Columns:
    """The columns of a table. Rows hold their facts under the keys of these headings."""

    id_heading: str
    headings: dict[str, str] = field(default_factory=dict)
    """Each other column's heading as it was spelt, by its key, in the table's order."""
    filled: dict[str, int] = field(default_factory=dict)
    """The number of rows that have a value in each column."""
    revision: int = 0
    """The number of times that the table has been written to."""

    @property
    def id_key(self) -> str:
        return fact_key(self.id_heading)

    def spelt(self, facts: Facts) -> Facts:
        """A row's facts under their headings."""
        return {self.headings.get(key, key): text for key, text in facts.items()}

    def with_headings(self, headings: Iterable[str]) -> Self:
        """Add headings. A known one keeps its spelling, unless that is no more than its key."""
        spelt = dict(self.headings)
        for heading in headings:
            if spelt.get(key := fact_key(heading), key) == key:
                spelt[key] = " ".join(heading.split())
        return replace(self, headings=spelt)

    def after(self, changes: Iterable[Change]) -> Self:
        """Count changed rows in. A column goes with its last value, as a misspelt one should."""
        filled = dict.fromkeys(self.headings, 0) | self.filled
        for change in changes:
            for facts, step in ((change.before, -1), (change.after, 1)):
                for key, text in (facts or {}).items():
                    filled[key] = filled.get(key, 0) + step * bool(text.strip())
        kept = [key for key in self.headings if filled[key] or not self.filled.get(key)]
        return replace(
            self,
            headings={key: self.headings[key] for key in kept},
            filled={key: filled[key] for key in kept},
        )


class ShopTable:
    """One table of one shop, within a transaction. Call `lock` before `put`."""

    def __init__(
        self, database: Database, connection: sa.Connection, shop_id: str, kind: Kind
    ) -> None:
        self.shop_id, self.kind = shop_id, kind
        self._database, self._connection = database, connection
        self._name = {"shop_id": shop_id, "kind": kind}
        if kind == "answer":
            self._table, self._id, self._scope = answers, answers.c.intent, {"shop_id": shop_id}
            self._content = [answers.c.facts, answers.c.text]
        else:
            self._table, self._id, self._scope = items, items.c.item_id, self._name
            self._content = [items.c.facts]

    def columns(self) -> Columns:
        found = self._connection.execute(sa.select(shop_columns).filter_by(**self._name)).first()
        if not found:
            return Columns(ID_KEYS[self.kind][0])
        headings = {key: heading for key, heading, _ in found.headings}
        filled = {key: count for key, _, count in found.headings}
        return Columns(found.id_heading, headings, filled, found.revision)

    def rows(self, ids: Collection[str]) -> dict[str, Facts]:
        """The rows that have these ids."""
        found: dict[str, Facts] = {}
        for some in _in_batches(ids):
            found.update(self._read(self._with_ids(some)))
        return found

    def find(
        self, search: str = "", containing: str = "", offset: int = 0, limit: int | None = None
    ) -> dict[str, Facts]:
        """Rows in the order of their ids, except that the one whose id is `search` comes first.

        Each word of `search` must be in a row's id or facts, and `containing` in its id.
        """
        query = self._select().where(*self._matching(search))
        if containing:
            query = query.where(self._id.icontains(containing, autoescape=True))
        if search:
            query = query.order_by(self._id != search.strip())
        return dict(self._read(query.order_by(self._id).offset(offset).limit(limit)))

    def count(self, search: str = "") -> int:
        query = self._select().where(*self._matching(search)).with_only_columns(sa.func.count())
        return self._connection.execute(query).scalar_one()

    def lock(self) -> Columns:
        """Keep other writers out until the transaction ends, and return the current columns."""
        empty = {"id_heading": ID_KEYS[self.kind][0], "headings": [], "revision": 0}
        self._connection.execute(
            self._database.insert(shop_columns)
            .values(**self._name, **empty)
            .on_conflict_do_update(index_elements=list(self._name), set_={"kind": self.kind})
        )
        return self.columns()

    def put(self, changes: Mapping[str, Change], columns: Columns) -> None:
        """Add, replace and delete rows. `columns` are those that `lock` gave, and any new ones."""
        table, insert = self._table, self._database.insert(self._table)
        content = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        upsert = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=content)
        for some in _in_batches(changes):
            facts = {row_id: changes[row_id].after for row_id in some}
            if rows := [self._row(id_, each) for id_, each in facts.items() if each is not None]:
                self._connection.execute(upsert, rows)
            if gone := [row_id for row_id, each in facts.items() if each is None]:
                removal = table.delete().filter_by(**self._scope).where(self._id.in_(gone))
                self._connection.execute(removal)
        self._save(columns.after(changes.values()))

    def _select(self) -> sa.Select[*tuple[Any, ...]]:
        in_scope = (self._table.c[name] == value for name, value in self._scope.items())
        return sa.select(self._id, *self._content).where(*in_scope)

    def _with_ids(self, ids: list[str]) -> sa.Select[*tuple[Any, ...]]:
        if self._database.is_sqlite or len(ids) == 1:
            return self._select().where(self._id.in_(ids))
        # PostgreSQL takes a newly filled table for a tiny one, and would compare each of its rows
        # with each id. A lateral subquery with a limit makes it look each id up.
        asked = sa.func.unnest(sa.literal(ids, sa.ARRAY(sa.Text))).table_valued("id")
        asked = asked.render_derived()
        row = self._select().where(self._id == asked.c.id).limit(1).lateral()
        return sa.select(row).select_from(asked.join(row, sa.true()))

    def _matching(self, search: str) -> list[sa.ColumnElement[bool]]:
        words = searchable([search]).split()
        return [self._table.c.search.contains(word, autoescape=True) for word in words]

    def _read(self, query: sa.Select[*tuple[Any, ...]]) -> Iterator[tuple[str, Facts]]:
        for row_id, facts, *text in self._connection.execute(query).all():
            yield row_id, ({ANSWER: text[0]} | facts if text else facts)

    def _row(self, row_id: str, facts: Facts) -> dict[str, Any]:
        row = {self._id.name: row_id, "search": searchable([row_id, *facts.values()])}
        if self.kind == "answer":
            facts = dict(facts)
            row["text"] = facts.pop(ANSWER)
        return {**self._scope, **row, "facts": facts}

    def _save(self, columns: Columns) -> None:
        headings = [[key, text, columns.filled[key]] for key, text in columns.headings.items()]
        self._connection.execute(
            shop_columns.update()
            .filter_by(**self._name)
            .values(id_heading=columns.id_heading, headings=headings, revision=columns.revision + 1)
        )


def _in_batches(ids: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(ids)
    while some := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
        yield some
