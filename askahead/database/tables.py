"""The current database schema. Times are in microseconds since 1970."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()
_NAMED = sa.text("client_id IS NOT NULL")
_LABELLED = sa.text("label IS NOT NULL")
HAS_FEEDBACK = sa.text("label IS NOT NULL OR satisfied IS NOT NULL")

requests = sa.Table(
    "requests",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("request_id", sa.Text, nullable=False, unique=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("shop_id", sa.Text),
    sa.Column("subject", sa.Text),
    sa.Column("conversation_id", sa.Text),
    sa.Column("experiment", sa.Text),
    sa.Column("trial", sa.Boolean, nullable=False),
    sa.Column("query", sa.JSON, nullable=False),
    sa.Column("answer", sa.Text, nullable=False),
    sa.Column("shown", sa.JSON, nullable=False),
    sa.Column("reply", sa.Text),
    sa.Column("label", sa.Text),
    sa.Column("label_source", sa.Text),
    sa.Column("clicked", sa.Boolean),
    sa.Column("satisfied", sa.Boolean),
    sa.Column("client_id", sa.Text),
    sa.Column("body_digest", sa.Text),
    sa.Column("label_by_operator", sa.Boolean),  # null in rows from revision 1
    sa.Column("score", sa.Float),
    sa.Column("fix", sa.Text),
    sa.Index(
        "feedback_by_time",
        "model",
        "time",
        sqlite_where=HAS_FEEDBACK,
        postgresql_where=HAS_FEEDBACK,
    ),
    sa.Index("requests_by_client_id", "client_id", sqlite_where=_NAMED, postgresql_where=_NAMED),
    sa.Index("requests_by_time", "model", "time"),
    sa.Index("requests_by_chat", "shop_id", "conversation_id", "number"),
    sa.Index("requests_by_experiment", "experiment"),
    sa.Index(
        "labels_by_subject",
        "model",
        "subject",
        "time",
        sqlite_where=_LABELLED,
        postgresql_where=_LABELLED,
    ),
)

events = sa.Table(
    "posted_events",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("shop_id", sa.Text, nullable=False),  # empty for no shop, since nulls never clash
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),  # of the masked name, to tell a repeated post
    sa.Column("name", sa.Text, nullable=False),
    sa.Index("events_by_user", "model", "shop_id", "user_id", "time", "digest", unique=True),
)

answers = sa.Table(
    "answers",
    metadata,
    sa.Column("shop_id", sa.Text, primary_key=True),
    sa.Column("intent", sa.Text, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("facts", sa.JSON, nullable=False, server_default="{}"),  # the sheet's other columns
    sa.Column("search", sa.Text, nullable=False, server_default=""),
)

items = sa.Table(
    "items",
    metadata,
    sa.Column("shop_id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("item_id", sa.Text, primary_key=True),
    sa.Column("facts", sa.JSON, nullable=False),  # by the keys of their headings
    sa.Column("search", sa.Text, nullable=False, server_default=""),  # the id and facts, folded
)

shop_columns = sa.Table(
    "shop_columns",
    metadata,
    sa.Column("shop_id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("id_heading", sa.Text, nullable=False),
    sa.Column("headings", sa.JSON, nullable=False),  # each as [key, spelling, rows filled]
    sa.Column("revision", sa.BigInteger, nullable=False),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("key_id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("shop_id", sa.Text),
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("revoked", sa.Boolean, nullable=False),
)

forgotten = sa.Table(
    "forgotten",
    metadata,
    sa.Column("entry", sa.Text, primary_key=True),  # JSON, with a salted digest of an id
)


def _turn_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("turn_id", sa.Text, nullable=False),
        sa.Column("text_digest", sa.Text, nullable=False),  # to find copies of the masked text
        sa.Column("item", sa.Text, nullable=False),  # a ReviewItem, as JSON
    ]


review_queues = sa.Table(
    "review_queues",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),  # counts the changes to the labels
    sa.Column("erasures", sa.BigInteger, nullable=False, default=0),  # by `forget` and `mask`
    sa.Column("built_until", sa.BigInteger),
    sa.Column("topped_up_until", sa.BigInteger),
)

review_items = sa.Table(
    "review_items",
    metadata,
    *_turn_columns(),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("rank", sa.Integer),
    sa.Column("label", sa.Text),
    sa.Column("cluster", sa.Text),
    sa.Column("logged_at", sa.BigInteger),  # null for a row of a file
    sa.Column("holder", sa.Text),
    sa.Column("leased_until", sa.BigInteger, nullable=False, default=0),
    sa.Index("review_items_by_turn", "model", "turn_id", unique=True),
    sa.Index("review_items_by_rank", "model", "rank"),
    sa.Index("review_items_by_text", "model", "text_digest"),
)

review_skips = sa.Table(
    "review_skips",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("turn_id", sa.Text, primary_key=True),
    sa.Column("reviewer", sa.Text, primary_key=True),
)

review_labels = sa.Table(
    "review_labels",
    metadata,
    *_turn_columns(),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("intent", sa.Text, nullable=False),
    sa.Column("by", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("everywhere", sa.Boolean),
    sa.Column("undone_by", sa.Text),
    sa.Column("undone_at", sa.BigInteger),
    sa.Column("revision", sa.BigInteger, nullable=False),  # at which it was given or undone
    sa.Index("review_labels_by_revision", "model", "revision"),
    sa.Index("review_labels_by_turn", "model", "turn_id"),
    sa.Index("review_labels_by_action", "model", "action"),
    sa.Index("review_labels_by_text", "model", "text_digest"),
)


def tag_in(table: sa.Table) -> sa.ColumnElement[int]:
    """32 bits that tell a row from its user's others. SQLite reuses the numbers of deleted rows."""
    return (table.c.time + table.c.number).bitwise_and(sa.literal(2**32 - 1, sa.BigInteger))
