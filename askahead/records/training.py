"""What a training run reports."""

from collections.abc import Callable

from askahead.common.document import Document

OnProgress = Callable[[int, int], None]
"""Told the steps done, and the steps planned."""


class Epoch(Document):
    train_loss: float
    dev_loss: float


class Fit(Document):
    device: str
    precision: str | None = None
    epochs: list[Epoch]
    best_epoch: int
    """Counted from 1. Its weights are the ones kept."""
    examples_per_second: float


class TrainingSummary(Document):
    fit: Fit
    export_error: float
    """The largest gap between a score from torch and the same score from the exported bundle."""
