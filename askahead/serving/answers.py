"""Finds the blanks in a shop's answer, and fills them with facts about a product or an order."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from askahead.data.facts import ID_KEYS, Facts, fact_key

_BLANK = re.compile(
    r"""  \{\{ [^{}"]+ \}\}                          # as other template languages write one
        | \{ (?!\s* (\} | "[^"{}]*"\s*:)) [^{}]+ \}  # any heading, but not a JSON object
        | (?P<broken> \{ \s* \w+ (\. \w+)?           # with one of its braces left out
                    | \b (product|order) \. \w+ \} )""",
    re.IGNORECASE | re.VERBOSE,
)
_KINDS = ("product", "order")

KnownFacts = Mapping[str, Facts]
"""The facts of the `product` and of the `order`, each as `keyed` gives them."""


def keyed(kind: str, item_id: str, facts: Facts) -> Facts:
    """An item's id and its facts that are not empty, by their keys."""
    own = {fact_key(heading): text for heading, text in facts.items() if text.strip()}
    return dict.fromkeys(ID_KEYS[kind], item_id) | own


class Blank(NamedTuple):
    written: str
    """As the answer spells it, without its braces."""
    kinds: tuple[str, ...]
    """Where its fact is looked for, in order."""
    key: str

    @classmethod
    def of(cls, match: re.Match[str]) -> Self:
        if match["broken"]:  # where it ends is a guess, so no fact may fill it
            return cls(match[0], (), "")
        written = match[0].strip("{}").strip()
        kind, dot, heading = written.partition(".")
        if dot and fact_key(kind) in _KINDS:
            return cls(written, (fact_key(kind),), fact_key(heading))
        return cls(written, _KINDS, fact_key(written))

    def fact(self, known: KnownFacts) -> str | None:
        return next(filter(None, (known.get(kind, {}).get(self.key) for kind in self.kinds)), None)


def blanks_in(answer: str) -> list[Blank]:
    """An answer's distinct blanks, in order."""
    return list(dict.fromkeys(map(Blank.of, _BLANK.finditer(answer))))


def unknown_blanks(answer: str, headings: Mapping[str, Iterable[str]]) -> list[str]:
    """The blanks, as written, that none of a shop's `product` and `order` headings would fill."""
    known = {kind: keyed(kind, "?", dict.fromkeys(headings.get(kind, ()), "?")) for kind in _KINDS}
    return fill(answer, known).missing


class Filled(NamedTuple):
    text: str
    missing: list[str]
    """The blanks for which there was no fact. If there are any, the text must not be sent."""


def fill(answer: str, known: KnownFacts) -> Filled:
    text = _BLANK.sub(lambda match: Blank.of(match).fact(known) or "", answer)
    return Filled(text, [blank.written for blank in blanks_in(answer) if not blank.fact(known)])
