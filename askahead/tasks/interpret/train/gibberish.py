"""Made-up nonsense. Few logs label any, and a model that has seen none finds an intent in it."""

import random
import string

from askahead.data.intent_tree import UNK
from askahead.tasks.interpret.inputs.conversations import Conversation, Turn

_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_FEWEST = 40


def with_gibberish(chats: list[Conversation], share: float, seed: int) -> list[Conversation]:
    """Adds nonsense labelled UNK, before some real turns and so in real contexts.

    It has no digits, or an order number would be taken for it.
    """
    draw = random.Random(seed)
    places = [
        (n, at) for n, chat in enumerate(chats) for at, turn in enumerate(chat) if turn.intent
    ]
    chosen = draw.choices(places, k=max(_FEWEST, round(share * len(places))) if share else 0)
    own_letters = sorted({c for n, at in chosen for c in chats[n][at].text.lower() if c.isalpha()})
    alphabets = [string.ascii_lowercase, "".join(own_letters) or string.ascii_lowercase]
    result = [list(chat) for chat in chats]
    for n, at in sorted(chosen, reverse=True):
        turn = Turn(_nonsense(draw, alphabets), True, UNK)
        if at:
            result[n].insert(at, turn)
        else:
            result.append([turn])
    return result


def _nonsense(draw: random.Random, alphabets: list[str]) -> str:
    def word(kind: str) -> str:
        length, row = draw.randint(3, 8), draw.choice(_KEYBOARD_ROWS)
        if kind == "swipe":
            return row[draw.randrange(3) :][: length + 1]
        if kind == "held key":
            return draw.choice(row) * (length + 1)
        keys = {"mashed row": row, "symbols": string.punctuation}.get(kind, draw.choice(alphabets))
        return "".join(draw.choices(keys, k=length))

    kinds = ["letters"] * 5 + ["mashed row"] * 2 + ["swipe", "held key", "symbols"]
    return " ".join(map(word, draw.choices(kinds, k=draw.choice([1, 1, 2, 3, 4]))))
