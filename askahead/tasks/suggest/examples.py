"""Encoded requests, and the padded batches that the model takes."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from askahead.tasks.suggest.encoder import MAX_BAG, PADDING, FeatureEncoder

Array = NDArray[Any]
Batch = dict[str, Array]

INPUT_AXES = {  # the model's inputs, in order, and the dynamic axes of each
    "bag": ("rows", "instances"),
    "clock": ("rows",),
    "trace": ("rows", "events"),
    "trace_age": ("rows", "events"),
    "past": ("rows", "intents"),
    "past_age": ("rows", "intents"),
}
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Examples:
    """Encoded requests, as flat arrays.

    A row's bag, trace (its user's events) and past intents are each a [start, stop) span of a
    shared array, so a user's requests share one copy of their events.
    """

    times: Array
    clock: Array
    labels: Array
    bag_spans: Array
    bag_ids: Array
    trace_spans: Array
    trace_ids: Array
    trace_times: Array
    past_spans: Array
    past_ids: Array
    past_times: Array

    def __len__(self) -> int:
        return len(self.times)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(np.load(folder / f"{f.name}.npy", mmap_mode="r") for f in fields(cls)))

    def batch(self, rows: Array, encoder: FeatureEncoder) -> Batch:
        """The model's inputs for these rows, padded to the longest. Ages are in seconds."""
        now, horizon = self.times[rows], encoder.history_days * SECONDS_A_DAY
        trace, trace_age = _recent(
            self.trace_ids,
            self.trace_times,
            self.trace_spans[rows],
            encoder.trace_length,
            now,
            horizon,
        )
        past, past_age = self.past(rows, encoder)
        start, stop = self.bag_spans[rows].T
        return {
            "bag": _padded(self.bag_ids, start, np.minimum(stop, start + MAX_BAG)),
            "clock": self.clock[rows].astype(np.int64),
            "trace": trace,
            "trace_age": trace_age,
            "past": np.where(past > len(encoder.intents), PADDING, past),
            "past_age": past_age,
        }

    def past(self, rows: Array, encoder: FeatureEncoder) -> tuple[Array, Array]:
        """The past intents and their ages. Any ids beyond the encoder's intents are kept."""
        spans, horizon = self.past_spans[rows], encoder.history_days * SECONDS_A_DAY
        return _recent(
            self.past_ids, self.past_times, spans, encoder.past_intents, self.times[rows], horizon
        )

    def in_order(
        self, encoder: FeatureEncoder, batch_size: int = 512
    ) -> Iterator[tuple[Array, Batch]]:
        """Yield the row indices and the inputs of each consecutive batch."""
        for first in range(0, len(self), batch_size):
            rows = np.arange(first, min(first + batch_size, len(self)))
            yield rows, self.batch(rows, encoder)

    def trace_lengths(self, encoder: FeatureEncoder) -> Array:
        return np.minimum(np.diff(self.trace_spans).ravel(), encoder.trace_length)


def weights_by_age(times: Array, half_life_days: float | None) -> Array:
    """Each row's weight in training: 1 for the newest, and half as much each `half_life_days`."""
    age_days = (times.max() - times) / 1e6 / SECONDS_A_DAY
    return 0.5 ** (age_days / (half_life_days or np.inf))


def _recent(
    ids: Array, times: Array, spans: Array, limit: int, now: Array, horizon: int
) -> tuple[Array, Array]:
    """The last `limit` items of each span that are within `horizon` seconds, and their ages."""
    start, stop = spans.T
    start = np.maximum(start, stop - limit)
    too_old = _ages(times, start, stop, now) > horizon
    start = start + too_old.sum(axis=1)
    return _padded(ids, start, stop), _ages(times, start, stop, now)


def _ages(times: Array, start: Array, stop: Array, now: Array) -> Array:
    then = _padded(times, start, stop)
    inside = np.arange(then.shape[1]) < (stop - start)[:, None]
    return ((now[:, None] - then) * inside / 1e6).astype(np.float32)


def _padded(values: Array, start: Array, stop: Array) -> Array:
    """Gather spans of `values` into a padded matrix.

    It has at least one column, because neither an LSTM nor a softmax accepts an empty axis.
    """
    positions = start[:, None] + np.arange(max(1, (stop - start).max()))
    inside = positions < stop[:, None]
    padded = np.full(positions.shape, PADDING, np.int64)
    padded[inside] = values[positions[inside]]
    return padded
