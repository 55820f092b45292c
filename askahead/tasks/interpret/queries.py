"""The request and reply bodies of the `interpret` route."""

from askahead.protocols.chat import ChatQuery
from askahead.protocols.queries import Reply


class InterpretQuery(ChatQuery):
    """A conversation whose last turn is to be interpreted."""


class InterpretReply(Reply):
    """The intent of a conversation's last turn."""

    intent: str
    """The predicted intent, or UNK if the turn is out of scope or like no intent's examples."""
    path: list[str]
    """The nodes of the intent tree from its root down to the intent. UNK, and an intent that is
    newer than the version, are outside the tree, and their path holds only their name."""
