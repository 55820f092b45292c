"""Which rows train a candidate, which stop its training, and which judge it."""

from dataclasses import dataclass

import numpy as np

from askahead.data.snapshot import Rows, Snapshot
from askahead.training.settings import TrainingSettings

_DEV_SHARE = 0.05
_MIN_DEV_ROWS = 10
_MAX_DEV_ROWS = 10_000


@dataclass(frozen=True)
class Split:
    train: Rows
    dev: Rows
    holdout: Rows

    def __str__(self) -> str:
        return f"{len(self.train):,} train, {len(self.dev):,} dev, {len(self.holdout):,} holdout"


def split_rows(snapshot: Snapshot, settings: TrainingSettings, holdout_rows: int) -> Split:
    """The holdout is the newest rows.

    Dev rows are drawn from across the rest. Were they the next newest, they would keep from
    training the very rows that drifted.
    """
    rows = snapshot.recent(settings.window_days, labelled=True)
    earlier, holdout = rows[:-holdout_rows], rows[-holdout_rows:]
    dev_rows = int(np.clip(len(earlier) * _DEV_SHARE, _MIN_DEV_ROWS, _MAX_DEV_ROWS))
    shuffled = np.random.default_rng(settings.seed).permutation(earlier)
    return Split(np.sort(shuffled[dev_rows:]), np.sort(shuffled[:dev_rows]), holdout)
