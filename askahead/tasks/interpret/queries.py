"""What a bot sends to have a turn interpreted, and what it gets."""

from askahead.protocols.chat import ChatQuery
from askahead.protocols.queries import Reply


class InterpretQuery(ChatQuery):
    """A conversation whose last turn is to be interpreted."""


class InterpretReply(Reply):
    intent: str
    """The answer, which may be UNK."""
    path: list[str]
    """From the root of the intent tree down to it. UNK lies outside the tree."""
