"""Groups turns by their wording, so that repeating a message does not make a topic of it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from askahead.tasks.interpret.topics.words import says_something, words_of

# Without user ids, one person's repeats cannot be told from many people's.
_MOST_ANONYMOUS_VOICES = 5
_MOST_WORDINGS, _WORDINGS_OF_A_PERSON = 1_000, 10


class Said(NamedTuple):
    """A user's turn."""

    row: int
    text: str
    person: int
    """A number for its user, or else for its conversation, or else for the turn alone."""
    conversation: int
    has_user_id: bool = False


@dataclass
class Wording:
    """The turns that have the same words."""

    words: tuple[str, ...]
    turns: list[Said] = field(default_factory=list)
    openings: int = 0
    """The number of these turns that are the first in their conversation to say something."""
    weight: float = 1
    """The number of wordings that this one stands for, if they were sampled."""

    @property
    def text(self) -> str:
        return self.turns[0].text

    @property
    def people(self) -> set[int]:
        return {turn.person for turn in self.turns}

    @cached_property
    def voices(self) -> int:
        """How many people it shows to be asking about something."""
        if not says_something(self.words):
            return 0
        named = len({turn.person for turn in self.turns if turn.has_user_id})
        return named + min(len(self.people) - named, _MOST_ANONYMOUS_VOICES)


def wordings_of(turns: list[Said]) -> list[Wording]:
    """Group turns that are in order of time. Of many wordings, return a weighted sample."""
    found: dict[tuple[str, ...], Wording] = {}
    opened: set[int] = set()
    for turn in turns:
        words = words_of(turn.text)
        wording = found.setdefault(words, Wording(words))
        wording.turns.append(turn)
        if turn.conversation not in opened and says_something(words):
            opened.add(turn.conversation)
            wording.openings += 1
    wordings = [*found.values()]
    if len(wordings) <= _MOST_WORDINGS:
        return wordings
    # Priority sampling keeps the common wordings, and its weights give unbiased counts. The
    # wordings of a person who floods the bot share what one person's few would get.
    coined = Counter(each.turns[0].person for each in wordings)
    floods = [max(1, coined[each.turns[0].person] / _WORDINGS_OF_A_PERSON) for each in wordings]
    sizes = np.array([len(each.people) for each in wordings]) / floods
    priorities = sizes / (1 - np.random.default_rng(0).random(len(sizes)))
    *kept, first_left_out = np.argsort(-priorities)[: _MOST_WORDINGS + 1]
    for at in kept:
        wordings[at].weight = max(1, priorities[first_left_out] / sizes[at])
    return [wordings[at] for at in sorted(kept)]
