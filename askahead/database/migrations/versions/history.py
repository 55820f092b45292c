"""The events that clients post, and an index by which a user's labels are looked up."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    labelled = sa.text("label IS NOT NULL")
    op.create_index(
        "labels_by_subject",
        "requests",
        ["model", "subject", "time"],
        sqlite_where=labelled,
        postgresql_where=labelled,
    )
    op.create_table(
        "posted_events",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("shop_id", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
    )
    by_user = ["model", "shop_id", "user_id", "time", "digest"]
    op.create_index("events_by_user", "posted_events", by_user, unique=True)
