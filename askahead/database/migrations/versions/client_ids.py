"""Clients' own request ids, and whether a label came from an operator."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("requests", sa.Column("client_id", sa.Text))
    op.add_column("requests", sa.Column("body_digest", sa.Text))
    op.add_column("requests", sa.Column("label_by_operator", sa.Boolean))
    named = sa.text("client_id IS NOT NULL")
    op.create_index(
        "requests_by_client_id",
        "requests",
        ["client_id"],
        sqlite_where=named,
        postgresql_where=named,
    )
