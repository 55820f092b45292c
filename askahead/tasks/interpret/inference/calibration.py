"""Turns logits into calibrated probabilities, and answers UNK when no intent is probable enough."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.common.document import Document

Logits = NDArray[np.float32]

_TEMPERATURES = np.geomspace(0.2, 5, 81)


class Calibration(Document):
    """A softmax temperature, and the threshold below which the answer is UNK (the last column)."""

    temperature: float = 1.0
    threshold: float = 0.0

    @classmethod
    def fit(
        cls,
        logits: Logits,
        labels: NDArray[np.int64],
        threshold: float,
        weights: NDArray[np.float64] | None = None,
    ) -> Self:
        """Fit the temperature on dev rows."""
        # Smooth by one pseudo-row, or a few dev rows that are all correct would imply certainty.
        smoothing = 1 / (len(labels) + 1)

        def loss(temperature: float) -> float:
            nll = -np.log(_softmax(logits / temperature) + 1e-12)
            label_nll = np.average(nll[np.arange(len(labels)), labels], weights=weights)
            return (1 - smoothing) * label_nll + smoothing * nll.mean()

        return cls(temperature=min(_TEMPERATURES, key=loss), threshold=threshold)

    def scores(self, logits: Logits) -> NDArray[np.float32]:
        """Calibrated probabilities: [rows, intents].

        Where no intent reaches the threshold, UNK is raised to it and so ranks first.
        """
        scores = _softmax(logits / self.temperature)
        unsure = scores[:, :-1].max(axis=1) < self.threshold
        scores[unsure, -1] = np.maximum(scores[unsure, -1], self.threshold)
        return (scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)


def _softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    exps = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return exps / exps.sum(axis=1, keepdims=True)
