"""Splits turns into words, and picks the words that tell a topic from the other turns."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from askahead.common.masking.masker import PLACEHOLDER
from askahead.common.scripts import UNSPACED

_RUNS = re.compile(rf"([{UNSPACED}]+)|([^\s{UNSPACED}]+)")
_COURTESY = {
    *("hi", "hello", "hey", "there", "good", "morning", "afternoon", "evening", "bye", "goodbye"),
    *("thanks", "thank", "you", "very", "so", "much", "lot", "please", "sir", "madam"),
    *("yes", "yeah", "no", "ok", "okay", "sure", "great"),
}
_FEWEST_WORDS = 3
_TELLING_WORDS, _FEWEST_PEOPLE = 4, 3


def words_of(text: str) -> tuple[str, ...]:
    """The words in lower case, less masked data. A script without spaces gives character pairs."""
    plain = "".join(
        c if unicodedata.category(c)[0] in "LMN" or c == "'" else " "
        for c in PLACEHOLDER.sub(" ", text).lower().replace("\u2019", "'")
    )
    return tuple(
        word
        for unspaced, spaced in _RUNS.findall(plain)
        for word in ([spaced] if spaced else _pairs(unspaced))
    )


def says_something(words: Sequence[str]) -> bool:
    """Whether a turn is more than a greeting, a "yes", a number or a name."""
    return sum(word not in _COURTESY and not word.isdigit() for word in words) >= _FEWEST_WORDS


def telling_words(
    topic: Sequence[tuple[Sequence[str], Collection[int]]], others: Iterable[Sequence[str]]
) -> list[str]:
    """Rank words by how much more common they are in a topic's wordings than in the others.

    Each wording comes with the people who used it. A word that few people used may be a name.
    """
    people: dict[str, set[int]] = {}
    for words, users in topic:
        for word in words:
            people.setdefault(word, set()).update(users)
    here = Counter(word for words, _ in topic for word in {*words})
    other_words = [{*words} for words in others]
    there = Counter(word for words in other_words for word in words)

    def score(word: str) -> float:
        share = here[word] / len(topic)
        return share * math.log(share * (len(other_words) + 2) / (there[word] + 1))

    shared = (word for word, users in people.items() if len(users) >= _FEWEST_PEOPLE)
    scores = {word: score(word) for word in shared if not any(map(str.isdigit, word))}
    ranked = sorted(scores, key=lambda word: -scores[word])[:_TELLING_WORDS]
    return [word for word in ranked if scores[word] >= scores[ranked[0]] / 4]


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(max(1, len(run) - 1))]
