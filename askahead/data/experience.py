"""Which rows a stored model has met, so that later nights can tell the others from them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from askahead.data.snapshot import Rows, Table

EXPERIENCE_FILE = "experience.safetensors"


@dataclass(frozen=True)
class Experience:
    trained_until: int
    """The time of the newest row that shaped the model. It is all that a plain log needs."""
    trained_units: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    undated_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The fingerprints of those in its snapshot, trained on or not."""

    @classmethod
    def of(cls, table: Table, trained: Rows) -> Self:
        until = int(table.times[trained].max())
        if table.units is None:
            return cls(until)
        return cls(until, np.unique(table.units[trained]), table.fingerprints[table.undated])

    @classmethod
    def load(cls, bundle: Path, trained_until: int) -> Self:
        path = bundle / EXPERIENCE_FILE
        return cls(trained_until, **(load_file(path) if path.exists() else {}))

    def save(self, bundle: Path) -> None:
        if len(self.trained_units):
            arrays = {"trained_units": self.trained_units, "undated_rows": self.undated_rows}
            save_file(arrays, bundle / EXPERIENCE_FILE)

    def untrained(self, table: Table, rows: Rows) -> Rows:
        if table.units is None:
            return rows[table.times[rows] > self.trained_until]
        return rows[~np.isin(table.units[rows], self.trained_units)]

    def added(self, table: Table) -> Rows:
        """The undated examples that were added or changed since."""
        rows = np.flatnonzero(table.undated & table.is_example)
        return rows[~np.isin(table.fingerprints[rows], self.undated_rows)] if len(rows) else rows
