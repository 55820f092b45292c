"""Which published encoder suits the data's language."""

import random
import unicodedata

from py3langid import rank

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_SAMPLED = 400
_CHARACTERS_READ = 300
_CLEAR_LEAD = 6  # in log-likelihood over English; "bye" alone looks a little like Luganda
_MOST_FOREIGN = 0.05


def encoder_for(texts: list[str]) -> str:
    """The English one is faster and better at English, and all but blind to anything else."""
    sample = random.Random(0).sample(texts, min(_TEXTS_SAMPLED, len(texts)))
    foreign = sum(map(_is_foreign, sample))
    return MULTILINGUAL_ENCODER if foreign > _MOST_FOREIGN * len(sample) else ENGLISH_ENCODER


def _is_foreign(text: str) -> bool:
    words = "".join(
        c for c in text[:_CHARACTERS_READ].lower() if unicodedata.category(c)[0] in "LMZ"
    )
    likelihoods = dict(rank(words))
    likelihoods.pop("zxx", None)  # no language at all
    return max(likelihoods.values()) - likelihoods["en"] > _CLEAR_LEAD
