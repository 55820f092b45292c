"""Chooses the English or the multilingual encoder from the language of the chats."""

import random
import unicodedata

from py3langid import rank

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_SAMPLED = 400
_CHARACTERS_READ = 300
_MIN_LEAD = 6  # in log-likelihood, over English; "bye" alone looks a little like Luganda
_MAX_NON_ENGLISH_SHARE = 0.05


def encoder_for(texts: list[str]) -> str:
    """Choose the multilingual encoder if more than 5% of the texts are clearly not English.

    The English one is faster and better at English, but nearly useless for other languages.
    """
    sample = random.Random(0).sample(texts, min(_TEXTS_SAMPLED, len(texts)))
    non_english = sum(map(_is_non_english, sample))
    return (
        MULTILINGUAL_ENCODER
        if non_english > _MAX_NON_ENGLISH_SHARE * len(sample)
        else ENGLISH_ENCODER
    )


def _is_non_english(text: str) -> bool:
    words = "".join(
        c for c in text[:_CHARACTERS_READ].lower() if unicodedata.category(c)[0] in "LMZ"
    )
    likelihoods = dict(rank(words))
    likelihoods.pop("zxx", None)  # the code for "not a language"
    return max(likelihoods.values()) - likelihoods["en"] > _MIN_LEAD
