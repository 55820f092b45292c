"""An index that gives a conversation's last exchanges without sorting all of them."""

from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.drop_index("requests_by_shop", "requests")
    op.create_index("requests_by_chat", "requests", ["shop_id", "conversation_id", "number"])
