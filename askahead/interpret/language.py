"""Which published encoder suits the data's language."""

import random

from py3langid import classify

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_TEXTS_SAMPLED = 400
_CHARACTERS_READ = 300
_MOST_FOREIGN = 0.1


def encoder_for(texts: list[str]) -> str:
    """The English one is faster and better at English, and all but blind to anything else.

    A few words are often taken for another language, so only the longer half is asked.
    """
    sample = random.Random(0).sample(texts, min(_TEXTS_SAMPLED, len(texts)))
    sample = [text[:_CHARACTERS_READ].lower() for text in sample if any(map(str.isalpha, text))]
    longer = sorted(sample, key=lambda text: len(text.encode()))[len(sample) // 2 :]
    foreign = sum(classify(text)[0] != "en" for text in longer)
    return MULTILINGUAL_ENCODER if foreign > _MOST_FOREIGN * len(longer) else ENGLISH_ENCODER
