"""The request and reply bodies of the `interpret` route."""

from typing import Any, Self

from askahead.protocols.chat import ChatQuery
from askahead.protocols.queries import Reply


class InterpretQuery(ChatQuery):
    """A conversation whose last turn is to be interpreted."""


class InterpretReply(Reply):
    """The intent of a conversation's last turn."""

    intent: str
    """The predicted intent, or UNK if the turn is out of scope or no intent is probable enough."""
    path: list[str]
    """The nodes of the intent tree from its root down to the intent. UNK is outside the tree,
    and its path holds only UNK. So is an intent that only a fix knows."""

    def with_fix(self, intent: str, details: dict[str, Any] | None) -> Self:
        return super().with_fix(intent, details or {"intent": intent, "path": [intent]})
