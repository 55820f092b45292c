"""Chats as the model reads them, whatever file they came from."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from askahead.common.document import Document
from askahead.data.intent_tree import UNK


class Turn(NamedTuple):
    text: str
    by_user: bool = True
    intent: str | None = None


Conversation = list[Turn]


class Corpus(Document):
    """All that a candidate may learn from."""

    train: list[Conversation]
    """Unlabelled ones too, for pre-training."""
    dev: list[Conversation]

    @property
    def intents(self) -> list[str]:
        """Most frequent first, and UNK last whether any turn has it or not."""
        counts = Counter(turn.intent for turn in turns_of(self.train) if turn.intent)
        return [*sorted(counts.keys() - {UNK}, key=lambda name: (-counts[name], name)), UNK]


def turns_of(conversations: Iterable[Conversation]) -> list[Turn]:
    return [turn for conversation in conversations for turn in conversation]


def labelled_excerpts(conversations: Iterable[Conversation], context: int) -> list[Conversation]:
    """Each labelled turn after a few of the turns before it, whose labels are hidden."""
    return [
        [*(each._replace(intent=None) for each in conversation[max(0, at - context) : at]), turn]
        for conversation in conversations
        for at, turn in enumerate(conversation)
        if turn.intent
    ]
