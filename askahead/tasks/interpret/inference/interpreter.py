"""Interprets turns with an exported SAM-BERT, and the examples that it remembers."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askahead.data.intent_tree import UNK
from askahead.tasks.interpret.inference.calibration import Logits
from askahead.tasks.interpret.inference.examples import EXAMPLES_FILE, Examples, keys_of
from askahead.tasks.interpret.inference.info import InterpreterInfo
from askahead.tasks.interpret.inference.neighbours import ExampleIndex
from askahead.tasks.interpret.inference.network import Network, Outputs
from askahead.tasks.interpret.inputs.conversations import Conversation

_LOGITS_PER_COSINE = 25.0
_UNK_MARGIN, _WRITTEN_MARGIN = 20.0, 5.0


class Interpreter:
    def __init__(
        self, bundle: Path, memory: Path | None = None, *, is_serving: bool = False
    ) -> None:
        """A version that `memory` does not cover has the examples that it was judged with."""
        self._network = Network(bundle, is_serving=is_serving)
        self.info = self._network.info
        self._examples = remembered(self.info, memory)
        if self._examples is None and self.info.vector_size:
            self._examples = Examples.load(bundle / EXAMPLES_FILE)
        self.intents = intents_with(self.info, self._examples)
        """The network's intents, then those that only the memory has, and last UNK."""
        self._written = self._examples.written if self._examples else {}
        self._earlier: dict[np.datetime64, ExampleIndex] = {}

    def logits(
        self,
        conversations: Sequence[Conversation],
        wanted: Sequence[Sequence[int]],
        days: NDArray[np.datetime64] | None = None,
    ) -> Logits:
        """One row of logits for each wanted turn, which `info.calibration` turns into scores.

        `wanted` lists each conversation's turn indices. A turn that has a date in `days` sees none
        of the examples that came on that day or later.
        """
        if not self.info.reads_context:
            pairs = zip(conversations, wanted, strict=True)
            conversations = [[conversation[at]] for conversation, turns in pairs for at in turns]
            wanted = [[0]] * len(conversations)
        windows = self._network.windows(conversations, wanted)
        logits = self._network.outputs(windows)
        if self._examples is not None:
            logits = likeness_logits(self._likeness(self._examples, logits, days), self.info)
        blank = self._network.is_blank(windows)  # any other answer would be a guess from context
        logits[blank, -1] = logits[blank].max(axis=1) + _UNK_MARGIN
        if self._written:
            self._favour_written(logits, conversations, wanted)
        if not self.info.answers_unk:
            logits[:, -1] = logits[:, :-1].min(axis=1) - _UNK_MARGIN
        return logits

    def turns_read(self, conversation: Conversation) -> int:
        """The number of turns in the last one's window."""
        if len(conversation) == 1 or not self.info.reads_context:
            return 1
        (window,) = self._network.windows([conversation], [[len(conversation) - 1]])
        return len(window.utterances)

    def _favour_written(
        self, logits: Logits, conversations: Sequence[Conversation], wanted: Sequence[Sequence[int]]
    ) -> None:
        """Let a turn that repeats a written example have its intent, whatever lies near it."""
        all_keys = (list(keys_of(conversation)) for conversation in conversations)
        asked = (keys[turn] for keys, turns in zip(all_keys, wanted, strict=True) for turn in turns)
        for row, key in zip(logits, asked, strict=True):
            if intent := self._written.get(key):
                row[self.intents.index(intent)] = row.max() + _WRITTEN_MARGIN

    def _likeness(
        self, examples: Examples, vectors: Outputs, days: NDArray[np.datetime64] | None
    ) -> NDArray[np.float32]:
        if days is None:
            return self._index.likeness(vectors)
        steps = np.unique((came := examples.days)[~np.isnat(came)])
        seen = np.searchsorted(steps, days)  # no date sorts last, and so sees them all
        likeness = np.zeros((len(vectors), len(self.intents)), np.float32)
        for count in np.unique(seen):
            index = (
                self._index_before(examples, steps[count]) if count < len(steps) else self._index
            )
            likeness[seen == count] = index.likeness(vectors[seen == count])
        return likeness

    def _index_before(self, examples: Examples, day: np.datetime64) -> ExampleIndex:
        """Only the last index is kept, since a table is scored in order of time."""
        if day not in self._earlier:
            self._earlier = {day: index_of(examples.only(~(examples.days >= day)), self.intents)}
        return self._earlier[day]

    @cached_property
    def _index(self) -> ExampleIndex:
        assert self._examples is not None
        return index_of(self._examples, self.intents)


def remembered(info: InterpreterInfo, memory: Path | None) -> Examples | None:
    """A version's examples in a memory, if it has them."""
    path = memory / info.memory_file if memory and info.memory_file else None
    return Examples.load(path) if path and path.exists() else None


def intents_with(info: InterpreterInfo, examples: Examples | None) -> list[str]:
    new = {*examples.intents} - {*info.intents} if examples else ()
    return [*info.intents[:-1], *sorted(new), UNK]


def index_of(examples: Examples, intents: list[str]) -> ExampleIndex:
    numbers = {intent: number for number, intent in enumerate(intents)}
    labels = np.array([numbers[intent] for intent in examples.intents], np.int64)
    return ExampleIndex(examples.vectors, labels, len(intents))


def likeness_logits(likeness: NDArray[np.float32], info: InterpreterInfo) -> Logits:
    """UNK is raised to the least likeness, so that it wins wherever no intent reaches that."""
    logits = _LOGITS_PER_COSINE * likeness
    logits[:, -1] = np.maximum(logits[:, -1], _LOGITS_PER_COSINE * info.min_likeness)
    return logits
