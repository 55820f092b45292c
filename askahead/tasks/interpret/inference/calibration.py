"""Turns logits into calibrated probabilities, and answers UNK when no intent is probable enough."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.common.document import Document

Logits = NDArray[np.float32]

_TEMPERATURES = np.geomspace(0.2, 5, 81)
_THRESHOLDS = np.linspace(0, 0.6, 61)
_SOFTNESS = 0.08  # the width of the soft threshold, so that no single row decides it

# The assumed fraction of traffic that is out of scope. Such turns are more common in real traffic
# than in labelled data, hence the minimum. The second value applies if none is labelled.
_MIN_UNK_SHARE, _UNLABELLED_UNK_SHARE = 0.1, 0.004
_PSEUDO_UNK_ROWS = 1


class Calibration(Document):
    """A softmax temperature, and the threshold below which the answer is UNK (the last column)."""

    temperature: float = 1.0
    threshold: float = 0.0

    @classmethod
    def fit(cls, logits: Logits, labels: NDArray[np.int64], threshold: float | None) -> Self:
        """Fit the temperature on dev rows, and also the threshold if none is given."""
        # Smooth by one pseudo-row, or a few dev rows that are all correct would imply certainty.
        smoothing = 1 / (len(labels) + 1)

        def loss(temperature: float) -> float:
            nll = -np.log(_softmax(logits / temperature) + 1e-12)
            label_nll = nll[np.arange(len(labels)), labels].mean()
            return (1 - smoothing) * label_nll + smoothing * nll.mean()

        temperature = min(_TEMPERATURES, key=loss)
        if threshold is None:
            threshold = _best_threshold(_softmax(logits / temperature), labels)
        return cls(temperature=temperature, threshold=threshold)

    def scores(self, logits: Logits) -> NDArray[np.float32]:
        """Calibrated probabilities: [rows, intents].

        Where no intent reaches the threshold, UNK is raised to it and so ranks first.
        """
        scores = _softmax(logits / self.temperature)
        unsure = scores[:, :-1].max(axis=1) < self.threshold
        scores[unsure, -1] = np.maximum(scores[unsure, -1], self.threshold)
        return (scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)


def _best_threshold(probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> float:
    """The threshold with the best trade of UNK turns caught against correct answers lost.

    The dev rows hold few uncertain turns, so both the UNK and the in-scope turns get a pseudo-row
    that is spread evenly over all probabilities.
    """
    is_unk = labels == probabilities.shape[1] - 1
    best = probabilities[:, :-1].max(axis=1)
    answered = best > probabilities[:, -1]
    refused = (1 + np.tanh((_THRESHOLDS[:, None] - best[answered & is_unk]) / _SOFTNESS / 2)) / 2
    caught = refused.sum(axis=1) + _PSEUDO_UNK_ROWS * _THRESHOLDS
    # A calibrated answer is correct with its own probability, so that is what refusing it loses.
    in_scope = best[answered & ~is_unk]
    lost = (in_scope < _THRESHOLDS[:, None]) @ in_scope + _THRESHOLDS**2 / 2
    share = max(is_unk.mean(), _MIN_UNK_SHARE) if is_unk.any() else _UNLABELLED_UNK_SHARE
    gain = share * caught / (is_unk.sum() + _PSEUDO_UNK_ROWS)
    return _THRESHOLDS[np.argmax(gain - (1 - share) * lost / ((~is_unk).sum() + 1))]


def _softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    exps = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return exps / exps.sum(axis=1, keepdims=True)
