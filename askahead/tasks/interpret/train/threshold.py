"""Chooses the likeness below which a turn is refused, with no need of any UNK label.

A turn whose own intent is hidden plays a turn that no intent covers. The threshold is the one with
the best accuracy, if a given share of the traffic is like that.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_THRESHOLDS = np.linspace(0, 1, 201)
_SOFTNESS = 0.03  # the width of the soft threshold, so that no single turn decides it
_HIDDEN_INTENT_WEIGHT = 10  # all of those turns together count as this many that are labelled UNK


class Trials(NamedTuple):
    """Labelled turns, each with a score for each intent. UNK is the last intent."""

    scores: NDArray[np.float32]
    labels: NDArray[np.int64]
    weights: NDArray[np.float64]

    def then(self, other: "Trials") -> "Trials":
        return Trials(
            np.concatenate([self.scores, other.scores]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )


def as_traffic(trials: Trials, unk_share: float) -> Trials:
    """Add each turn again with its intent hidden, and weigh the unknown ones up to `unk_share`."""
    likeness, labels, weights = trials
    unk = likeness.shape[1] - 1
    is_known = labels != unk
    hidden, known_weights = likeness[is_known], weights[is_known] / weights[is_known].sum()
    hidden[np.arange(len(hidden)), labels[is_known]] = 0
    unknown = np.concatenate([likeness[~is_known], hidden])
    unknown_weights = np.concatenate([weights[~is_known], known_weights * _HIDDEN_INTENT_WEIGHT])
    unknown_weights *= unk_share / unknown_weights.sum()
    known = Trials(likeness[is_known], labels[is_known], (1 - unk_share) * known_weights)
    return known.then(Trials(unknown, np.full(len(unknown), unk), unknown_weights))


def best_threshold(traffic: Trials) -> float:
    likeness, labels, weights = traffic
    best, answers = likeness.max(axis=1), likeness.argmax(axis=1)
    unk = likeness.shape[1] - 1
    gain_if_refused = (labels == unk).astype(int) - (labels == answers)
    refused = (1 + np.tanh((_THRESHOLDS[:, None] - best) / _SOFTNESS / 2)) / 2  # thresholds, turns
    return float(_THRESHOLDS[np.argmax(refused @ (weights * gain_if_refused))])
