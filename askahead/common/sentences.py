"""Tells a whole sentence from a short reply, by its length in any script."""

import re

from askahead.common.scripts import UNSPACED

_WORDS_IN_A_SENTENCE = 6  # "what about the blue one" has five
_UNSPACED, _CHINESE = re.compile(f"[{UNSPACED}]"), re.compile("[\u3400-\u9fff]")
_VALUE = re.compile(r"\d|\[\w+\]")  # a number, or what masking left


def is_sentence(text: str) -> bool:
    """Whether a turn is long enough that it probably needs no earlier turn to be understood."""
    return _words_in(text) >= _WORDS_IN_A_SENTENCE


def _words_in(text: str) -> float:
    """A word is about two Chinese characters, or four of kana or Thai."""
    unspaced = len(_UNSPACED.findall(text)) + len(_CHINESE.findall(text))
    spaced = (each for each in _UNSPACED.sub(" ", text).split() if not _VALUE.search(each))
    return unspaced / 4 + sum(any(map(str.isalpha, each)) for each in spaced)
