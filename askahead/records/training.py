"""The results of the training step."""

from collections.abc import Callable

from askahead.common.document import Document

OnProgress = Callable[[int, int], None]
"""A callback that takes the number of steps done and the number planned."""


class Epoch(Document):
    train_loss: float
    dev_loss: float


class Fit(Document):
    """The course of one training: its device, its losses and its speed."""

    device: str
    precision: str | None = None
    epochs: list[Epoch]
    best_epoch: int
    """The epoch whose weights were kept, counted from 1."""
    examples_per_second: float


class TrainingSummary(Document):
    fit: Fit
    export_error: float
    """The largest gap between a score from torch and the same score from the exported bundle."""
