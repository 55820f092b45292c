"""From conversations to the model's inputs. Training and the shipped bundle share this code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askahead.tasks.interpret.inputs.conversations import Conversation, turns_of
from askahead.tasks.interpret.inputs.vocabulary import TokenVocabulary

PADDING = -1  # in `utterances` and `spans`
CLS_UTTERANCE = 0

Batch = dict[str, NDArray[np.int64]]

INPUT_AXES = {
    "tokens": ("windows", "tokens"),
    "positions": ("windows", "tokens"),
    "segments": ("windows", "tokens"),
    "utterances": ("windows", "tokens"),
    "pairs": ("windows", "tokens"),
    "spans": ("rows", "span"),
}

_MARKS_PER_TURN = 2  # the marker, and [SEP] or [CLS]
_TOKENS_PER_BATCH = 2_048


class Utterance(NamedTuple):
    words: list[int]
    by_user: bool


@dataclass(frozen=True)
class Window:
    """The turns that go through the model together."""

    utterances: list[Utterance]
    reads: list[int]
    """Which of them are to be interpreted."""

    def __len__(self) -> int:
        return sum(map(_cost, self.utterances))


@dataclass(frozen=True)
class Layout:
    """The paper's `[CLS][QUE] q1 [ANS] a1 ... [QUE] qk`, once for each query; or one pass.

    In one pass there is no [CLS], through which later turns would reach earlier ones. Each turn is
    `[QUE] q [SEP]` from position 0, which is how a published encoder is used to seeing a text.
    """

    vocabulary: TokenVocabulary
    one_pass: bool
    max_tokens: int

    def tokenize(self, conversations: Sequence[Conversation]) -> list[list[Utterance]]:
        """Too long a turn loses its middle, so that context always has half of a window."""
        room = self.max_tokens // 2 - _MARKS_PER_TURN
        start = room // 3
        encoded = self.vocabulary.encode([turn.text for turn in turns_of(conversations)])
        cut = (ids[:start] + ids[start - room :] if len(ids) > room else ids for ids in encoded)
        return [[Utterance(next(cut), turn.by_user) for turn in each] for each in conversations]

    def windows(self, utterances: list[Utterance], wanted: Sequence[int]) -> Iterator[Window]:
        """Windows that read the wanted turns, in order. The oldest turns are dropped first."""
        starts = self._starts(utterances)
        groups: dict[int, list[int]] = {}
        for at in wanted:
            groups.setdefault(starts[at] if self.one_pass else at, []).append(at)
        for reads in groups.values():
            start = starts[reads[0]]
            yield Window(utterances[start : reads[-1] + 1], [at - start for at in reads])

    def newest_turns(self, utterances: list[Utterance]) -> Window:
        """As many as fit, to be read at the last."""
        costs = np.cumsum([_cost(each) for each in reversed(utterances[-self.max_tokens :])])
        count = int((costs <= self.max_tokens).sum())
        return Window(utterances[-count:], [count - 1])

    def batch(self, windows: Sequence[Window]) -> Batch:
        """`spans` has a row for each read: the places of the tokens that the head pools."""
        laid_out = [self._lay_out(window) for window in windows]
        width = max(len(columns["tokens"]) for columns in laid_out)
        batch = {
            name: _pad([columns[name] for columns in laid_out], name == "utterances")
            for name in laid_out[0]
        }
        spans = [
            row * width + np.flatnonzero(owners == at + 1 if self.one_pass else owners != PADDING)
            for row, (window, owners) in enumerate(zip(windows, batch["utterances"], strict=True))
            for at in window.reads
        ]
        return batch | {"spans": _pad(spans, marked=True)}

    def batches(self, windows: Sequence[Window]) -> Iterator[tuple[NDArray[np.int64], Batch]]:
        """Windows of like length together, each batch with the places of its reads among all."""
        firsts = np.cumsum([0, *(len(window.reads) for window in windows)])
        lengths = [len(window) for window in windows]
        pending = np.argsort(lengths, kind="stable").tolist()
        while pending:
            count = max(1, _TOKENS_PER_BATCH // lengths[pending[-1]])
            taken, pending[-count:] = pending[-count:], []
            places = np.concatenate([np.arange(firsts[at], firsts[at + 1]) for at in taken])
            yield places, self.batch([windows[at] for at in taken])

    def _starts(self, utterances: list[Utterance]) -> list[int]:
        """The first turn of each turn's window. It depends on no later turn."""
        # A full window of one pass makes room for many turns, or each would need its own.
        context = self.max_tokens // 2 if self.one_pass else self.max_tokens
        starts, start, used = [], 0, 0
        for utterance in utterances:
            used += _cost(utterance)
            if used > self.max_tokens:
                while used > min(self.max_tokens, _cost(utterance) + context):
                    used -= _cost(utterances[start])
                    start += 1
            starts.append(start)
        return starts

    def _lay_out(self, window: Window) -> dict[str, list[int]]:
        marks = self.vocabulary
        tokens, positions, segments, utterances, pairs = (
            [] if self.one_pass else [first] for first in (marks.cls, 0, 0, CLS_UTTERANCE, 0)
        )
        pair = 1
        for number, (words, by_user) in enumerate(window.utterances, start=1):
            ids = [marks.que if by_user else marks.ans, *words, *[marks.sep] * self.one_pass]
            first = 0 if self.one_pass else len(tokens)
            pair += by_user
            tokens += ids
            positions += range(first, first + len(ids))
            segments += [int(not by_user)] * len(ids)
            utterances += [number] * len(ids)
            pairs += [pair] * len(ids)
        columns = (tokens, positions, segments, utterances, pairs)
        return dict(zip(INPUT_AXES, columns, strict=False))


def _cost(utterance: Utterance) -> int:
    return len(utterance.words) + _MARKS_PER_TURN


def _pad(rows: Sequence[Sequence[int] | NDArray[np.int64]], marked: bool) -> NDArray[np.int64]:
    padded = np.full((len(rows), max(map(len, rows))), PADDING if marked else 0, np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
