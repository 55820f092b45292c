"""Gives a model's scores under the names that its intents have now."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from askahead.data.intent_tree import UNK
from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.errors import Refusal
from askahead.scoring.scorer import Scorer
from askahead.spec.intents import IntentChanges

Scores = NDArray[np.float32]


class Columns:
    """How a model's columns of scores become those of the current intents.

    Merged intents add up. A retired one's score goes to UNK if the task has that answer, since the
    runner-up would be a wrong one. Otherwise the other intents share it.
    """

    def __init__(self, own: list[str], changes: IntentChanges, *, has_unk: bool) -> None:
        self.intents = changes.of_all(own)
        if not self.intents:
            raise Refusal("`intents.retire` lists every intent of the model. Keep some.")
        positions = {name: at for at, name in enumerate(self.intents)}
        retired = positions.get(UNK, -1) if has_unk else -1
        self._targets = np.array([positions.get(changes.of(name) or "", retired) for name in own])
        self._kept = np.flatnonzero(self._targets >= 0)
        firsts = {changes.of(name): at for at, name in reversed([*enumerate(own)])}
        firsts |= {name: at for at, name in enumerate(own) if name not in changes.mapping}
        self.sources = [firsts[name] for name in self.intents]
        """For each intent, the model's column that stands for it best."""

    def merged(self, scores: Scores) -> Scores:
        """Turn [rows, the model's intents] into [rows, `intents`]."""
        merged = np.zeros((len(self.intents), len(scores)), scores.dtype)
        np.add.at(merged, self._targets[self._kept], scores.T[self._kept])
        if len(self._kept) < len(self._targets):
            merged += np.finfo(scores.dtype).tiny  # the model may be sure of a retired intent
            merged /= merged.sum(axis=0)
        return merged.T


class RenamedScorer:
    """A model that scores tables, under the current names."""

    def __init__(self, scorer: Scorer, changes: IntentChanges, *, has_unk: bool) -> None:
        self._scorer, self._changes, self._has_unk = scorer, changes, has_unk

    @property
    def intents(self) -> list[str]:
        return self._changes.of_all(self._scorer.intents)

    def scores(self, table: Table, rows: Rows, snapshot: Snapshot) -> Iterator[Scores]:
        batches = self._scorer.scores(table, rows, snapshot)  # which may add to its intents
        columns = Columns(self._scorer.intents, self._changes, has_unk=self._has_unk)
        return map(columns.merged, batches)
