"""A shipped bundle at work, with no torch in the process."""

import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askahead.common.document import Document
from askahead.common.scripts import UNSPACED
from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.interpret.inference.calibration import Calibration
from askahead.tasks.interpret.inputs.conversations import Conversation
from askahead.tasks.interpret.inputs.sequences import Layout, Window
from askahead.tasks.interpret.inputs.vocabulary import TokenVocabulary

INTERPRETER_FILE = "interpreter.json"

_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
_LEAD_OF_UNK = 20.0


class InterpreterInfo(Document):
    intents: list[str]
    """UNK is last."""
    one_pass: bool
    max_tokens: int
    calibration: Calibration
    int8: bool = False
    far_below: float
    """A turn whose best logit is lower is further from every intent than 95% of dev turns were."""
    known_words: list[int]
    """The checksums of the words in the training turns."""


class Interpreter:
    def __init__(self, bundle: Path) -> None:
        self.info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
        self._layout = Layout(
            TokenVocabulary.load(bundle), self.info.one_pass, self.info.max_tokens
        )
        self._model = OnnxModel(bundle)

    def logits(
        self, conversations: Sequence[Conversation], wanted: Iterable[Sequence[int]]
    ) -> NDArray[np.float32]:
        """A row for each wanted turn of each conversation. `info.calibration` makes them scores."""
        layout = self._layout
        windows = [
            window
            for utterances, turns in zip(layout.tokenize(conversations), wanted, strict=True)
            for window in layout.windows(utterances, turns)
        ]
        batches = layout.batches(windows)
        if self.info.int8:
            alone = (Window(w.utterances[: at + 1], [at]) for w in windows for at in w.reads)
            batches = ((np.array([row]), layout.batch([each])) for row, each in enumerate(alone))
        read = [window.utterances[at].words for window in windows for at in window.reads]
        logits = np.zeros((len(read), len(self.info.intents)), np.float32)
        for places, batch in batches:
            logits[places] = self._model.scores(batch)
        # With no word that the model can read, any answer would be a guess from the context.
        blank = np.array([{*words} <= {layout.vocabulary.unknown} for words in read], bool)
        logits[blank, -1] = logits[blank].max(axis=1) + _LEAD_OF_UNK
        return logits


def words_in(text: str) -> dict[int, str]:
    """By checksum, so that a bundle can know its users' words without holding them."""
    return {zlib.crc32(word.encode()): word for word in _WORD.findall(text.lower())}
