"""Chooses the English or the multilingual encoder from the language of the chats."""

import random
import unicodedata
from collections import Counter

from py3langid import rank

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_SAMPLED = 3_000
_CHARACTERS_READ = 300
_SOME_LEAD, _CLEAR_LEAD = 6, 20  # in log-likelihood, over English
_FEWEST_TEXTS, _SMALLEST_SHARE = 4, 0.01  # of one language, for its unclear texts to count
# The share of foreign texts above which a bot is multilingual, by the encoder that it has now.
_LIMITS = {None: 0.05, ENGLISH_ENCODER: 0.08, MULTILINGUAL_ENCODER: 0.025}


def encoder_for(texts: list[str], live_encoder: str | None = None) -> str:
    """Choose the multilingual encoder if more than 5% of the texts are not English.

    The English one is faster and better at English, but nearly useless for other languages. A bot
    near the limit keeps the one that its live model started from.
    """
    limit = _LIMITS.get(live_encoder, _LIMITS[None])
    return MULTILINGUAL_ENCODER if foreign_share(texts) > limit else ENGLISH_ENCODER


def foreign_share(texts: list[str]) -> float:
    """The fraction of the texts with letters that are in another language than English.

    Slang, names and typos each look a little like some language: "hiya" like Hausa. But they
    scatter over many, whereas the short turns of a real language agree.
    """
    sample = random.Random(0).sample(texts, min(_TEXTS_SAMPLED, len(texts)))
    guesses = [_guess(words) for words in map(_words_of, sample) if words]
    counts = Counter(language for language, lead in guesses if lead > _SOME_LEAD)
    enough = max(_FEWEST_TEXTS, _SMALLEST_SHARE * len(guesses))
    foreign = sum(
        lead > (_SOME_LEAD if counts[language] >= enough else _CLEAR_LEAD)
        for language, lead in guesses
    )
    return foreign / max(1, len(guesses))


def _words_of(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text[:_CHARACTERS_READ]).lower()
    words = "".join(c for c in plain if unicodedata.category(c)[0] in "LMZ").strip()
    return words if any(map(str.isalpha, words)) else ""


def _guess(words: str) -> tuple[str, float]:
    """The likeliest language, and its lead over English. Another script needs no guess."""
    likelihoods = dict(rank(words))
    likelihoods.pop("zxx", None)  # the code for "not a language"
    best = max(likelihoods, key=likelihoods.__getitem__)
    is_latin = ["LATIN" in unicodedata.name(c, "") for c in words if c.isalpha()]
    in_another_script = sum(is_latin) < len(is_latin) / 2
    return best, float("inf") if in_another_script else likelihoods[best] - likelihoods["en"]
