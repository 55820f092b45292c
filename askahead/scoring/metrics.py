"""Ranking metrics (aDMSCN, section 5.3) and classification metrics.

A label that a model does not know counts as a miss.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.intent_tree import UNK
from askahead.data.values import positions_in
from askahead.scoring.average_precision import Batches, average_precisions

Floats = NDArray[np.float64]

BEST_INTENT = "best_intent_accuracy"
"""The accuracy on turns that have an intent, if UNK were never the answer."""

_MOST_SCORES_KEPT = 2**25  # 128 MiB
_COLUMNS_WORTH_A_PASS = 32  # with fewer for each place that is wanted, sorting is quicker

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
    answers_shown: int = 1
    """How many of a model's first answers a user sees. A pinned case must be among them."""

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
    truth: NDArray[np.object_]
    answers: NDArray[np.object_]
    """Each row's top-ranked intent."""
    confidence: Floats
    """The score of each row's top-ranked intent."""
    _precisions: Callable[[], Floats]

    @classmethod
    def of(
        cls,
        batches: Batches,
        intents: list[str],
        truth: pa.Array,
        again: Callable[[], Batches] | None = None,
    ) -> Self:
        """Rank the true intents. Each batch has a column of scores for each of `intents`.

        MAP needs a second pass over the scores. If `again` can compute them anew, they are kept for
        that only while they are few, so that memory does not grow with rows times intents.
        """
        labels = positions_in(intents, truth)
        keeps_scores = not again or len(labels) * len(intents) <= _MOST_SCORES_KEPT
        unk = np.flatnonzero(np.array(intents, object) == UNK)
        parts, kept, done = [], [], 0
        for scores in batches:
            parts.append(_ranked(scores, labels[done : done + len(scores)], unk))
            kept += [scores] * keeps_scores
            done += len(scores)
        ranks, behind_unk, own, firsts, confidence = map(np.concatenate, zip(*parts, strict=True))
        coded = truth.dictionary_encode()  # so that the rows of an intent share one string
        names = np.array(coded.dictionary.to_pylist(), object)

        def precisions() -> Floats:
            known = average_precisions(again() if again and not kept else kept, labels, own)
            return np.pad(known, (0, len(names) - len(known)))

        answers = np.array(intents, object)[firsts]
        return cls(
            ranks, behind_unk, names[coded.indices.to_numpy()], answers, confidence, precisions
        )

    @cached_property
    def precisions(self) -> Floats:
        """The average precision of each intent that occurs, or 0 if the scorer does not know it."""
        return self._precisions()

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
        coded = pa.array(np.concatenate([self.truth, self.answers])).dictionary_encode()
        truth, answers = coded.indices.to_numpy().reshape(2, -1)
        true, answered, hits = (
            np.bincount(each, minlength=len(coded.dictionary))
            for each in (truth, answers, truth[truth == answers])
        )
        weights = {"macro_f1": None, "weighted_f1": true}[metric]
        return np.average(2 * hits / (true + answered), weights=weights)


def top_intents(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Return each row's best columns in order. Ties go to the earlier column, as in the metrics."""
    if scores.shape[1] <= _COLUMNS_WORTH_A_PASS * count:
        return np.argsort(-scores, axis=1, kind="stable")[:, :count].copy()
    left = np.fmax(scores, np.finfo(scores.dtype).min)  # a copy, in which NaN ranks last
    best, rows = np.empty((len(scores), count), np.intp), np.arange(len(scores))
    for place in range(count):
        best[:, place] = columns = left.argmax(axis=1)
        left[rows, columns] = -np.inf
    return best


def _ranked(
    scores: NDArray[Any], labels: NDArray[Any], unk: NDArray[np.intp]
) -> tuple[NDArray[Any], ...]:
    """For each row: its true intent's rank, whether UNK is ahead of it, and its score; then the
    first intent's column and score."""
    rows = np.arange(len(labels))
    own, firsts = scores[rows, labels], scores.argmax(axis=1)
    is_earlier = np.arange(scores.shape[1], dtype=labels.dtype) < labels[:, None]
    ahead = (scores > own[:, None]) | ((scores == own[:, None]) & is_earlier)
    is_ranked = (labels >= 0) & np.isfinite(own)
    ranks = np.where(is_ranked, ahead.sum(axis=1, dtype=np.int32) + 1.0, np.inf)
    return ranks, ahead[:, unk].any(axis=1), own, firsts, scores[rows, firsts]
