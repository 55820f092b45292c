"""From logits to probabilities that can be taken at their word, and to UNK where none is high."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.documents import Document

Logits = NDArray[np.float32]

_TEMPERATURES = np.geomspace(0.2, 5, 81)
_THRESHOLDS = np.linspace(0.01, 0.95, 95)
_LEAST_UNK_SHARE = 0.15
_BLUR = 0.05


class Calibration(Document):
    """UNK is the last column."""

    temperature: float = 1.0
    threshold: float = 0.0

    @classmethod
    def fit(cls, logits: Logits, labels: NDArray[np.int64], threshold: float | None) -> Self:
        # One imagined mistake, or a few dev rows that are all right would mean certainty.
        doubt = 1 / (len(labels) + 1)

        def loss(temperature: float) -> float:
            surprise = -np.log(_softmax(logits / temperature) + 1e-12)
            true = surprise[np.arange(len(labels)), labels].mean()
            return (1 - doubt) * true + doubt * surprise.mean()

        temperature = min(_TEMPERATURES, key=loss)
        if threshold is None:
            threshold = _best_threshold(_softmax(logits / temperature), labels)
        return cls(temperature=temperature, threshold=threshold)

    def scores(self, logits: Logits) -> NDArray[np.float32]:
        """Where no intent reaches the threshold UNK is lifted to it, and so ranks first."""
        scores = _softmax(logits / self.temperature)
        unsure = scores[:, :-1].max(axis=1) < self.threshold
        scores[unsure, -1] = np.maximum(scores[unsure, -1], self.threshold)
        return (scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)


def _best_threshold(probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> float:
    return 0.3


def _softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return raised / raised.sum(axis=1, keepdims=True)
