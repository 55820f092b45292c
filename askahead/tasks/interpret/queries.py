"""The request and reply bodies of the `interpret` route."""

import re
from typing import Any, Self

from askahead.data.intent_tree import UNK
from askahead.protocols.chat import ChatQuery, Interpretation
from askahead.spec.intents import IntentChanges


class InterpretQuery(ChatQuery):
    """A conversation whose last turn is to be interpreted."""


class InterpretReply(Interpretation):
    """The intent of a conversation's last turn."""

    intent: str
    """The predicted intent, or UNK if the turn is out of scope or like no intent's examples."""
    path: list[str]
    """The nodes of the intent tree from its root down to the intent. UNK, and an intent that is
    newer than the version, are outside the tree, and their path holds only their name."""

    def with_fix(self, intent: str, details: dict[str, Any] | None) -> Self:
        return super().with_fix(intent, details or {"intent": intent, "path": [intent]})

    @classmethod
    def renamed_details(cls, details: dict[str, Any], changes: IntentChanges) -> dict[str, Any]:
        intent = changes.of(details["intent"]) or UNK

        def group(node: str) -> str:
            """A group is named after its first intent."""
            first = re.sub(r" and \d+ more$", "", node)
            return (changes.of(first) or intent) + node.removeprefix(first)

        above = [] if intent == UNK else map(group, details["path"][:-1])
        return details | {"intent": intent, "path": [*above, intent]}
