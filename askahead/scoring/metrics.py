"""Ranking metrics (aDMSCN, section 5.3) and classification metrics.

A label that a model does not know counts as a miss.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.intent_tree import UNK
from askahead.data.values import positions_in

Floats = NDArray[np.float64]

BEST_INTENT = "best_intent_accuracy"
"""The accuracy on turns that have an intent, if UNK were never the answer."""

PER_ROW: dict[str, Callable[[Floats], Floats]] = {  # from the rank of each row's true intent
    **dict.fromkeys(
        ["hr@1", "accuracy", "in_scope_accuracy", "unk_recall", BEST_INTENT],
        lambda ranks: (ranks <= 1).astype(float),
    ),
    "hr@6": lambda ranks: (ranks <= 6).astype(float),
    "mrr@6": lambda ranks: (ranks <= 6) / ranks,
    "mrr": lambda ranks: 1 / ranks,
}


@dataclass(frozen=True)
class Scorecard:
    """The metrics by which a task's models are judged."""

    main: str
    guards: tuple[str, ...]
    """The other metrics that must not get significantly worse."""
    others: tuple[str, ...]
    online: str
    """The metric that decides a canary, together with satisfaction."""
    guards_intents: bool = False
    """Whether the main metric is guarded on each frequent intent too."""
    can_be_perfect: bool = True
    """Whether a nearly perfect score is believable. It is not where a model guesses at wishes."""
    recalibrates: bool = False
    """Whether the model's confidence follows fresh data, so that its holdout's says nothing of
    later days'."""

    @property
    def shown(self) -> list[str]:
        return [*self.guards, self.main, *self.others]


@dataclass(frozen=True)
class Ranking:
    """A scorer's results on some labelled rows, from which every metric is computed."""

    ranks: Floats
    """The rank of each row's true intent, from 1. Infinite if the scorer does not know it."""
    behind_unk: NDArray[np.bool_]
    """Whether UNK ranks above each row's true intent."""
    precisions: Floats
    """The average precision of each intent that occurs. 0 where the scorer does not know it."""
    truth: NDArray[np.object_]
    answers: NDArray[np.object_]
    """Each row's top-ranked intent."""
    confidence: Floats
    """The score of each row's top-ranked intent."""

    @classmethod
    def of(cls, batches: Iterable[NDArray[Any]], intents: list[str], truth: pa.Array) -> Self:
        """Rank the true intents. Each batch has a column of scores for each of `intents`."""
        labels = positions_in(intents, truth)
        occurring = np.unique(labels[labels >= 0])
        ranks, behind_unk, kept, firsts, confidence = [], [], [], [], []
        is_unk = np.array(intents, object) == UNK
        done = 0
        for scores in batches:
            ahead, rank = _ranks(scores, labels[done : done + len(scores)])
            ranks.append(rank)
            behind_unk.append(ahead[:, is_unk].any(axis=1))
            kept.append(scores[:, occurring])
            firsts.append(scores.argmax(axis=1))
            confidence.append(scores.max(axis=1))
            done += len(scores)
        precisions = [
            _average_precision(np.concatenate([part[:, at] for part in kept]), labels == intent)
            for at, intent in enumerate(occurring)
        ]
        unknown = [0.0] * (len(truth.unique()) - len(occurring))
        answers = np.array(intents, object)[np.concatenate(firsts)]
        names = np.array(truth.to_pylist(), object)
        average = np.array(precisions + unknown)
        behind, top = np.concatenate(behind_unk), np.concatenate(confidence)
        return cls(np.concatenate(ranks), behind, average, names, answers, top)

    @property
    def overconfidence(self) -> float:
        """The mean top score minus the accuracy, shrunk towards 0 when the rows are few."""
        gaps = self.confidence - (self.ranks <= 1)
        gap, noise = float(gaps.mean()), float(gaps.var()) / len(gaps)
        return gap**3 / (gap**2 + noise) if gap else 0

    def per_row(self, metric: str) -> Floats:
        return PER_ROW[metric](self.ranks - self.behind_unk * (metric == BEST_INTENT))

    def rows_of(self, metric: str) -> NDArray[np.bool_]:
        """Return a mask of the rows that count towards a metric."""
        is_unk = self.truth == UNK
        subsets = {"unk_recall": is_unk, "in_scope_accuracy": ~is_unk, BEST_INTENT: ~is_unk}
        return subsets.get(metric, np.ones(len(is_unk), bool))

    def summary(self, metrics: Iterable[str]) -> dict[str, float]:
        """Compute the named metrics, leaving out any that no row counts towards."""
        return {name: float(self._mean(name)) for name in metrics if self.rows_of(name).any()}

    def _mean(self, metric: str) -> Any:
        if metric in PER_ROW:
            return self.per_row(metric)[self.rows_of(metric)].mean()
        if metric == "map":
            return self.precisions.mean()
        names, codes = np.unique([self.truth, self.answers], return_inverse=True)
        truth, answers = codes.reshape(2, -1)
        true, answered, hits = (
            np.bincount(each, minlength=len(names))
            for each in (truth, answers, truth[truth == answers])
        )
        weights = {"macro_f1": None, "weighted_f1": true}[metric]
        return np.average(2 * hits / (true + answered), weights=weights)


def top_intents(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Return each row's best columns in order. Ties go to the earlier column, as in the metrics."""
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


def _ranks(scores: NDArray[Any], labels: NDArray[Any]) -> tuple[NDArray[np.bool_], Floats]:
    """For each row, the intents that rank above its true one, and that one's rank."""
    true = scores[np.arange(len(labels)), labels][:, None]
    earlier = np.arange(scores.shape[1]) < labels[:, None]
    ahead = (scores > true) | ((scores == true) & earlier)
    is_ranked = (labels >= 0) & np.isfinite(true[:, 0])
    return ahead, np.where(is_ranked, ahead.sum(axis=1) + 1.0, np.inf)


def _average_precision(scores: NDArray[Any], relevant: NDArray[np.bool_]) -> float:
    everything, hits = np.sort(-scores), np.sort(-scores[relevant])
    found = np.searchsorted(hits, hits, side="right")
    return float(np.mean(found / np.searchsorted(everything, hits, side="right")))
