"""Runs an exported SAM-BERT with ONNX Runtime, without importing torch."""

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
_UNK_MARGIN = 20.0


class InterpreterInfo(Document):
    """What a bundle holds about its model, besides the weights and the vocabulary."""

    intents: list[str]
    """The intents in the order of the logits. UNK is last."""
    one_pass: bool
    max_tokens: int
    calibration: Calibration
    int8: bool = False
    far_below: float
    """The 5th percentile of the best in-scope logit on the dev turns. A turn below it counts as
    far from every intent."""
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
        """One row of logits for each wanted turn of each conversation.

        `wanted` lists each conversation's turn indices. `info.calibration` turns logits into
        scores.
        """
        layout = self._layout
        windows = [
            window
            for utterances, turns in zip(layout.tokenize(conversations), wanted, strict=True)
            for window in layout.windows(utterances, turns)
        ]
        batches = layout.batches(windows)
        if self.info.int8:  # quantized results depend on the whole batch, so run each turn alone
            alone = (Window(w.utterances[: i + 1], [i]) for w in windows for i in w.reads)
            batches = ((np.array([row]), layout.batch([each])) for row, each in enumerate(alone))
        turn_tokens = [window.utterances[i].words for window in windows for i in window.reads]
        logits = np.zeros((len(turn_tokens), len(self.info.intents)), np.float32)
        for rows, batch in batches:
            logits[rows] = self._model.scores(batch)
        # A turn with no known token is UNK: any other answer would be a guess from the context.
        blank = np.array([{*words} <= {layout.vocabulary.unknown} for words in turn_tokens], bool)
        logits[blank, -1] = logits[blank].max(axis=1) + _UNK_MARGIN
        return logits


def words_in(text: str) -> dict[int, str]:
    """The words of a text, by checksum. A bundle keeps only checksums, not its users' words."""
    return {zlib.crc32(word.encode()): word for word in _WORD.findall(text.lower())}
