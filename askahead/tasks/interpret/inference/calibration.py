"""From logits to probabilities that can be taken at their word, and to UNK where none is high."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.common.document import Document

Logits = NDArray[np.float32]

_TEMPERATURES = np.geomspace(0.2, 5, 81)
_THRESHOLDS = np.linspace(0, 0.6, 61)
_BLUR = 0.08  # of a probability, so that no one row decides the threshold

# Out-of-scope turns are a larger share of real traffic than of what people label. The second
# share stands where nobody labelled any.
_LEAST_UNK_SHARE, _UNLABELLED_UNK_SHARE = 0.1, 0.004
_IMAGINED_UNK_ROWS = 1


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
    """The one that gains most UNK turns for the right answers that it gives up.

    Dev has few doubtful rows, so each kind gains some imagined ones, spread over all probabilities.
    """
    is_unk = labels == probabilities.shape[1] - 1
    best = probabilities[:, :-1].max(axis=1)
    answered = best > probabilities[:, -1]
    refused = (1 + np.tanh((_THRESHOLDS[:, None] - best[answered & is_unk]) / _BLUR / 2)) / 2
    caught = refused.sum(axis=1) + _IMAGINED_UNK_ROWS * _THRESHOLDS
    # A calibrated answer is right as often as its probability says.
    in_scope = best[answered & ~is_unk]
    lost = (in_scope < _THRESHOLDS[:, None]) @ in_scope + _THRESHOLDS**2 / 2
    share = max(is_unk.mean(), _LEAST_UNK_SHARE) if is_unk.any() else _UNLABELLED_UNK_SHARE
    gain = share * caught / (is_unk.sum() + _IMAGINED_UNK_ROWS)
    return _THRESHOLDS[np.argmax(gain - (1 - share) * lost / ((~is_unk).sum() + 1))]


def _softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return raised / raised.sum(axis=1, keepdims=True)
