"""Builds the model's input tensors from conversations, for both training and inference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askahead.tasks.interpret.inputs.conversations import Conversation, turns_of
from askahead.tasks.interpret.inputs.vocabulary import TokenVocabulary

PADDING = -1  # marks padding in the `utterances` and `spans` inputs
CLS_UTTERANCE = 0  # the turn number of the [CLS] token; real turns start at 1

Batch = dict[str, NDArray[np.int64]]

INPUT_AXES = {  # the model's inputs, in order, and the dynamic axes of each
    "tokens": ("windows", "tokens"),
    "positions": ("windows", "tokens"),
    "segments": ("windows", "tokens"),
    "utterances": ("windows", "tokens"),
    "pairs": ("windows", "tokens"),
    "spans": ("rows", "span"),
}

_SPECIAL_TOKENS_PER_TURN = 2  # [QUE] or [ANS], and [SEP] or [CLS]
_TOKENS_PER_BATCH = 2_048


class Utterance(NamedTuple):
    """A tokenized turn."""

    words: list[int]
    by_user: bool


@dataclass(frozen=True)
class Window:
    """Consecutive turns that go through the model as one sequence. Its length is in tokens."""

    utterances: list[Utterance]
    reads: list[int]
    """The indices of the turns whose intent is to be predicted."""

    def __len__(self) -> int:
        return sum(map(_token_count, self.utterances))


@dataclass(frozen=True)
class Layout:
    """Arranges turns into token sequences, in one of two ways.

    The paper's layout is `[CLS][QUE] q1 [ANS] a1 ... [QUE] qk`, with one sequence for each query.

    The one-pass layout labels every turn in one sequence. It has no [CLS], through which earlier
    turns could see later ones. Each turn is `[QUE] q [SEP]` with positions from 0, which is how a
    published encoder saw text in its own training.
    """

    vocabulary: TokenVocabulary
    one_pass: bool
    max_tokens: int

    def tokenize(self, conversations: Sequence[Conversation]) -> list[list[Utterance]]:
        """Tokenize each turn. A long one loses its middle, to leave half a window for context."""
        room = self.max_tokens // 2 - _SPECIAL_TOKENS_PER_TURN
        start = room // 3
        encoded = self.vocabulary.encode([turn.text for turn in turns_of(conversations)])
        cut = (ids[:start] + ids[start - room :] if len(ids) > room else ids for ids in encoded)
        return [[Utterance(next(cut), turn.by_user) for turn in each] for each in conversations]

    def windows(self, utterances: list[Utterance], wanted: Sequence[int]) -> Iterator[Window]:
        """Yield windows that cover the wanted turns, in order. Old context is dropped to fit."""
        starts = self._starts(utterances)
        groups: dict[int, list[int]] = {}
        for i in wanted:
            groups.setdefault(starts[i] if self.one_pass else i, []).append(i)
        for reads in groups.values():
            start = starts[reads[0]]
            yield Window(utterances[start : reads[-1] + 1], [i - start for i in reads])

    def newest_turns(self, utterances: list[Utterance]) -> Window:
        """A window of as many of the last turns as fit, which predicts the very last one."""
        newest_first = reversed(utterances[-self.max_tokens :])
        lengths = np.cumsum([_token_count(each) for each in newest_first])
        count = int((lengths <= self.max_tokens).sum())
        return Window(utterances[-count:], [count - 1])

    def batch(self, windows: Sequence[Window]) -> Batch:
        """Pad windows into the model's inputs.

        `spans` has a row for each turn to predict, which holds the indices of the tokens that the
        head pools. They index the flattened [windows * tokens] states.
        """
        laid_out = [self._lay_out(window) for window in windows]
        width = max(len(columns["tokens"]) for columns in laid_out)
        batch = {
            name: _pad([columns[name] for columns in laid_out], name == "utterances")
            for name in laid_out[0]
        }
        spans = [
            row * width + np.flatnonzero(turn_of == i + 1 if self.one_pass else turn_of != PADDING)
            for row, (window, turn_of) in enumerate(zip(windows, batch["utterances"], strict=True))
            for i in window.reads
        ]
        return batch | {"spans": _pad(spans, marked=True)}

    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[NDArray[np.int64], Batch]]:
        """Batch windows of similar length, and yield each batch with its rows of the output."""
        offsets = np.cumsum([0, *(len(window.reads) for window in windows)])
        lengths = [len(window) for window in windows]
        pending = np.argsort(lengths, kind="stable").tolist()
        while pending:
            count = max(1, _TOKENS_PER_BATCH // lengths[pending[-1]])
            taken, pending[-count:] = pending[-count:], []
            rows = np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in taken])
            yield rows, self.batch([windows[i] for i in taken])

    def _starts(self, utterances: list[Utterance]) -> list[int]:
        """For each turn, the index of the first turn of its window. Later turns never affect it."""
        # In one pass, a full window keeps only half as context, so that the next turns can share
        # a window instead of each needing its own.
        context = self.max_tokens // 2 if self.one_pass else self.max_tokens
        starts, start, used = [], 0, 0
        for utterance in utterances:
            used += _token_count(utterance)
            if used > self.max_tokens:
                while used > min(self.max_tokens, _token_count(utterance) + context):
                    used -= _token_count(utterances[start])
                    start += 1
            starts.append(start)
        return starts

    def _lay_out(self, window: Window) -> dict[str, list[int]]:
        vocab = self.vocabulary
        tokens, positions, segments, utterances, pairs = (
            [] if self.one_pass else [first] for first in (vocab.cls, 0, 0, CLS_UTTERANCE, 0)
        )
        pair = 1
        for number, (words, by_user) in enumerate(window.utterances, start=1):
            ids = [vocab.que if by_user else vocab.ans, *words, *[vocab.sep] * self.one_pass]
            first = 0 if self.one_pass else len(tokens)
            pair += by_user
            tokens += ids
            positions += range(first, first + len(ids))
            segments += [int(not by_user)] * len(ids)
            utterances += [number] * len(ids)
            pairs += [pair] * len(ids)
        columns = (tokens, positions, segments, utterances, pairs)
        return dict(zip(INPUT_AXES, columns, strict=False))


def _token_count(utterance: Utterance) -> int:
    """The number of tokens that a turn takes up in a window."""
    return len(utterance.words) + _SPECIAL_TOKENS_PER_TURN


def _pad(rows: Sequence[Sequence[int] | NDArray[np.int64]], marked: bool) -> NDArray[np.int64]:
    """Stack rows of unequal length, padding with `PADDING` if `marked` and otherwise with 0."""
    padded = np.full((len(rows), max(map(len, rows))), PADDING if marked else 0, np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
