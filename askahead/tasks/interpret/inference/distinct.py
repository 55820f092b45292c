"""Reduces labelled turns to distinct examples, each with the one label that its copies agree on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from askahead.tasks.interpret.inference.examples import MOST_PER_INTENT, keys_of
from askahead.tasks.interpret.inputs.conversations import Conversation


class LabelledTurn(NamedTuple):
    key: int
    intent: str
    chat: int
    """The index of its conversation."""
    turn: int
    """Its index in that conversation."""


def labelled_turns(chats: Sequence[Conversation]) -> list[LabelledTurn]:
    return [
        LabelledTurn(key, turn.intent, number, index)
        for number, chat in enumerate(chats)
        for index, (turn, key) in enumerate(zip(chat, keys_of(chat), strict=True))
        if turn.intent
    ]


def distinct(turns: Iterable[LabelledTurn]) -> list[LabelledTurn]:
    """Keep the first copy of each turn that has its commonest label. Earlier copies win a tie."""
    copies = defaultdict(list)
    for turn in turns:
        copies[turn.key].append(turn)

    def agreed(turns: list[LabelledTurn]) -> LabelledTurn:
        votes = Counter(turn.intent for turn in turns)
        return max(turns, key=lambda turn: votes[turn.intent])

    return [agreed(each) if each[1:] else each[0] for each in copies.values()]


def capped(turns: Iterable[LabelledTurn]) -> list[LabelledTurn]:
    """Keep the first `MOST_PER_INTENT` turns of each intent."""
    counts, kept = Counter[str](), []
    for turn in turns:
        counts[turn.intent] += 1
        if counts[turn.intent] <= MOST_PER_INTENT:
            kept.append(turn)
    return kept
