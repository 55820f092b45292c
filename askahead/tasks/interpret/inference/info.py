"""What a bundle says about its model."""

import re
import zlib

from askahead.common.document import Document
from askahead.common.scripts import UNSPACED
from askahead.tasks.interpret.inference.calibration import Calibration
from askahead.tasks.interpret.inputs.past import PastShape

INTERPRETER_FILE = "interpreter.json"

_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")


class InterpreterInfo(Document):
    """What a bundle holds about its model, besides the weights, vocabulary and examples."""

    intents: list[str]
    """The intents that the network was trained on. UNK is last."""
    one_pass: bool
    max_tokens: int
    calibration: Calibration = Calibration()
    int8: bool = False
    far_below: float = 0
    """The 5th percentile of the best in-scope logit of known turns. A turn below it counts as
    far from every intent."""
    known_words: list[int]
    """The checksums of the words in the training turns."""
    vector_size: int | None = None
    """The size of a turn's vector. None if the model answers from its classifier, as before 0.2."""
    min_likeness: float = -1
    """The likeness to an intent's examples below which a turn is UNK."""
    reads_context: bool = True
    """False for a model that learned from a list, and to which earlier turns are only noise."""
    past: PastShape | None = None
    """The shape of the keys and values of earlier turns. None if the model reads each window anew,
    as before 0.2."""
    answers_unk: bool = True
    memory_file: str | None = None
    """The file in a memory that has this version's examples. No other version can read them."""


def words_in(text: str) -> dict[int, str]:
    """The words of a text, by checksum. A bundle keeps only checksums, not its users' words."""
    return {zlib.crc32(word.encode()): word for word in _WORD.findall(text.lower())}
