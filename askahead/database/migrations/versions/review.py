"""The review queue and its labels, and what the log needs for them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("requests", sa.Column("score", sa.Float))
    op.add_column("requests", sa.Column("fix", sa.Text))
    rated = sa.text("label IS NOT NULL OR satisfied IS NOT NULL")
    op.create_index(
        "feedback_by_time",
        "requests",
        ["model", "time"],
        sqlite_where=rated,
        postgresql_where=rated,
    )
    op.create_table(
        "review_queues",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("erasures", sa.BigInteger, nullable=False),
        sa.Column("built_until", sa.BigInteger),
        sa.Column("topped_up_until", sa.BigInteger),
    )
    op.create_table(
        "review_items",
        *_turn_columns(),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("rank", sa.Integer),
        sa.Column("label", sa.Text),
        sa.Column("cluster", sa.Text),
        sa.Column("logged_at", sa.BigInteger),
        sa.Column("holder", sa.Text),
        sa.Column("leased_until", sa.BigInteger, nullable=False),
    )
    op.create_index("review_items_by_turn", "review_items", ["model", "turn_id"], unique=True)
    op.create_index("review_items_by_rank", "review_items", ["model", "rank"])
    op.create_index("review_items_by_text", "review_items", ["model", "text_digest"])
    op.create_table(
        "review_skips",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("turn_id", sa.Text, primary_key=True),
        sa.Column("reviewer", sa.Text, primary_key=True),
    )
    op.create_table(
        "review_labels",
        *_turn_columns(),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("intent", sa.Text, nullable=False),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("everywhere", sa.Boolean),
        sa.Column("undone_by", sa.Text),
        sa.Column("undone_at", sa.BigInteger),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_index("review_labels_by_revision", "review_labels", ["model", "revision"])
    op.create_index("review_labels_by_turn", "review_labels", ["model", "turn_id"])
    op.create_index("review_labels_by_action", "review_labels", ["model", "action"])
    op.create_index("review_labels_by_text", "review_labels", ["model", "text_digest"])


def _turn_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("turn_id", sa.Text, nullable=False),
        sa.Column("text_digest", sa.Text, nullable=False),
        sa.Column("item", sa.Text, nullable=False),
    ]
