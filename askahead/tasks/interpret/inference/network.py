"""Runs an exported SAM-BERT with ONNX Runtime, without importing torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.interpret.inference.distinct import LabelledTurn
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE, InterpreterInfo
from askahead.tasks.interpret.inference.resuming import Resumer
from askahead.tasks.interpret.inputs.conversations import Conversation
from askahead.tasks.interpret.inputs.sequences import Layout, Utterance, Window
from askahead.tasks.interpret.inputs.vocabulary import ServingVocabulary, TokenVocabulary

Outputs = NDArray[np.float32]
"""For each turn, its unit vector or, if the model answers from its classifier, its logits."""


class Network:
    def __init__(self, bundle: Path, *, is_serving: bool = False) -> None:
        """A server has a process for each core, so there all work stays on the calling thread."""
        self.info = info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
        vocabulary = (ServingVocabulary if is_serving else TokenVocabulary).load(bundle)
        self._layout = Layout(vocabulary, info.one_pass, info.max_tokens)
        self._model = OnnxModel(bundle, threads=1 if is_serving else None)
        self._resumer = info.past and Resumer(self._model, self._layout, info.past, int8=info.int8)

    def windows(
        self, conversations: Sequence[Conversation], wanted: Iterable[Sequence[int]]
    ) -> list[Window]:
        """The windows that cover some turns. `wanted` lists each conversation's turn indices."""
        return [
            window
            for utterances, turns in zip(self._layout.tokenize(conversations), wanted, strict=True)
            for window in self._layout.windows(utterances, turns)
        ]

    def outputs(self, windows: Sequence[Window]) -> Outputs:
        """Run each turn as the server would: in int8, a result depends on its whole batch."""
        turns = [(window, at) for window in windows for at in window.reads]
        if len(turns) > 1 and not self.info.int8:
            return self._in_batches(windows)
        return self._stack([self._alone(window.utterances[: at + 1]) for window, at in turns])

    def embed(self, chats: Sequence[Conversation], turns: Sequence[LabelledTurn]) -> Outputs:
        """The vectors of examples. They are stored, so they can be computed the quick way."""
        order = sorted(range(len(turns)), key=lambda at: (turns[at].chat, turns[at].turn))
        wanted: dict[int, list[int]] = {}
        for at in order:
            wanted.setdefault(turns[at].chat, []).append(turns[at].turn)
        windows = self.windows([chats[number] for number in wanted], wanted.values())
        return self._in_batches(windows)[np.argsort(order)] if turns else self._stack([])

    def is_blank(self, windows: Sequence[Window]) -> NDArray[np.bool_]:
        """Whether each turn lacks any token that the vocabulary knows."""
        unknown = {self._layout.vocabulary.unknown}
        return np.array(
            [{*w.utterances[i].words} <= unknown for w in windows for i in w.reads], bool
        )

    def _alone(self, turns: list[Utterance]) -> Outputs:
        if self._resumer:
            return self._resumer.output(turns)
        return self._model.scores(self._layout.batch([Window(turns, [len(turns) - 1])]))

    def _in_batches(self, windows: Sequence[Window]) -> Outputs:
        outputs = np.zeros((sum(len(each.reads) for each in windows), self._width), np.float32)
        for rows, batch in self._layout.batches(windows):
            no_past = self.info.past.blank(len(batch["tokens"])) if self.info.past else {}
            outputs[rows] = self._model.scores(batch | no_past)
        return outputs

    def _stack(self, outputs: list[Outputs]) -> Outputs:
        return np.array(outputs, np.float32).reshape(-1, self._width)

    @property
    def _width(self) -> int:
        return self.info.vector_size or len(self.info.intents)
