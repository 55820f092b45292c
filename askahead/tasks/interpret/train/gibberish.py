"""Generates nonsense turns to train on as UNK.

Few logs label any nonsense, and a model that has never seen it assigns it an intent.
"""

import random
import string
from collections.abc import Iterable

from askahead.data.intent_tree import UNK
from askahead.tasks.interpret.inputs.conversations import Conversation, Turn

_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_MIN_TURNS = 40


def with_gibberish(chats: list[Conversation], share: float, seed: int) -> list[Conversation]:
    """Add nonsense turns labelled UNK, in front of real turns so that they have real contexts.

    The nonsense has no digits, or the model would take order numbers for nonsense.
    """
    rng = random.Random(seed)
    labelled = [
        (n, i) for n, chat in enumerate(chats) for i, turn in enumerate(chat) if turn.intent
    ]
    chosen = rng.choices(labelled, k=max(_MIN_TURNS, round(share * len(labelled))) if share else 0)
    alphabets = _alphabets(chats[n][i].text for n, i in chosen)
    result = [list(chat) for chat in chats]
    for n, i in sorted(chosen, reverse=True):
        turn = Turn(_nonsense(rng, alphabets), True, UNK)
        if i:
            result[n].insert(i, turn)
        else:
            result.append([turn])
    return result


def nonsense_texts(chats: list[Conversation], share: float, seed: int) -> list[str]:
    """Some nonsense to keep among the examples of UNK."""
    rng, alphabets = random.Random(seed), _alphabets(chat[-1].text for chat in chats)
    return [_nonsense(rng, alphabets) for _ in range(_MIN_TURNS if share else 0)]


def _alphabets(texts: Iterable[str]) -> list[str]:
    own_letters = sorted({c for text in texts for c in text.lower() if c.isalpha()})
    return [string.ascii_lowercase, "".join(own_letters) or string.ascii_lowercase]


def _nonsense(rng: random.Random, alphabets: list[str]) -> str:
    def word(kind: str) -> str:
        length, row = rng.randint(3, 8), rng.choice(_KEYBOARD_ROWS)
        if kind == "swipe":
            return row[rng.randrange(3) :][: length + 1]
        if kind == "held key":
            return rng.choice(row) * (length + 1)
        keys = {"mashed row": row, "symbols": string.punctuation}.get(kind, rng.choice(alphabets))
        return "".join(rng.choices(keys, k=length))

    kinds = ["letters"] * 5 + ["mashed row"] * 2 + ["swipe", "held key", "symbols"]
    return " ".join(map(word, rng.choices(kinds, k=rng.choice([1, 1, 2, 3, 4]))))
