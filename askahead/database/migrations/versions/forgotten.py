"""The list of forgotten people, for the specs that share a database but not a store."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table("forgotten", sa.Column("entry", sa.Text, primary_key=True))
