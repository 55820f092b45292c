"""Conversations in the form that the model reads, independent of their file format."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field

from askahead.common.document import Document
from askahead.common.sentences import is_sentence
from askahead.data.intent_tree import UNK
from askahead.tasks.interpret.inputs.unk_share import ASSUMED_UNK_SHARE

_LEAST_SHARE_IN_CONTEXT = 0.1


class Turn(NamedTuple):
    text: str
    by_user: bool = True
    intent: str | None = None


Conversation = list[Turn]


class Corpus(Document):
    """The conversations that a candidate may learn from."""

    train: list[Conversation]
    """The training conversations, including unlabelled ones for pre-training."""
    dev: list[Conversation]
    owners: list[int] = Field(default_factory=list)
    """A number for the person behind each training conversation, negative if it has no id."""
    unk_share: float = ASSUMED_UNK_SHARE
    """The fraction of the traffic that has no known intent, as far as the labels tell."""

    @property
    def intents(self) -> list[str]:
        """The intents, most frequent first. UNK is always last, even if no turn has it."""
        counts = Counter(turn.intent for turn in turns_of(self.train) if turn.intent)
        return [*sorted(counts.keys() - {UNK}, key=lambda name: (-counts[name], name)), UNK]

    @property
    def has_context(self) -> bool:
        """Whether enough labelled turns follow other turns for a model to learn to read those."""
        follows = [len(each) > 1 for each in labelled_excerpts(self.train, context=1)]
        return sum(follows) >= _LEAST_SHARE_IN_CONTEXT * len(follows)

    def alone(self) -> "Corpus":
        """The labelled turns that need no context, each as a conversation of its own."""
        train, dev = (
            [[chat[at]] for chat in chats for at in standing_alone(chat)]
            for chats in (self.train, self.dev)
        )
        return Corpus(train=train, dev=dev)


def standing_alone(conversation: Conversation) -> list[int]:
    """The indices of the labelled turns that open a conversation, or are whole sentences."""
    return [
        at
        for at, turn in enumerate(conversation)
        if turn.intent and (at == 0 or is_sentence(turn.text))
    ]


def turns_of(conversations: Iterable[Conversation]) -> list[Turn]:
    return [turn for conversation in conversations for turn in conversation]


def labelled_excerpts(conversations: Iterable[Conversation], context: int) -> list[Conversation]:
    """An excerpt for each labelled turn: up to `context` earlier turns, unlabelled, and itself."""
    return [
        [*(each._replace(intent=None) for each in conversation[max(0, i - context) : i]), turn]
        for conversation in conversations
        for i, turn in enumerate(conversation)
        if turn.intent
    ]
