"""The typed copy of the data that one run works from."""

import datetime as dt
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from askahead.common.document import Document
from askahead.data.sparse_features import Cells, read_features

INFO_FILE = "snapshot.json"

MAX_LABEL_LAG = 7  # days
_ENOUGH_LABELS = 150

Rows = NDArray[np.int64]
"""Positions in a table, ascending."""


class SnapshotInfo(Document):
    date: dt.date
    """The run's date. No row is later."""
    rows: dict[str, int]
    """Rows in each table. The first table holds the labels."""
    duplicates: int
    """Rows left out because they were delivered twice."""
    features: dict[str, str]
    """Each feature's key, and its name in the user's files."""
    headers: list[str]
    """The key of every column in the first table's files, whether it was read or not."""
    last_day: dt.date | None
    """With any dated row."""
    rows_by_day: dict[dt.date, int]
    """What the spec's own files delivered on each of the last days that had any."""


class Table:
    """A Parquet file, read a few columns and row groups at a time.

    Undated rows come first, by their unit's hash, and then the others in time order.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = pq.ParquetFile(path)
        self._columns = set(self._file.schema_arrow.names)
        metadata = self._file.metadata
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._group_starts = np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return int(self._group_starts[-1])

    @property
    def features_path(self) -> Path:
        return self.path.with_suffix(".features")

    @property
    def features(self) -> list[str]:
        return sorted(self._features)

    @cached_property
    def _features(self) -> dict[str, Cells]:
        return read_features(self.features_path)

    @cached_property
    def days(self) -> NDArray[np.datetime64]:
        """Each row's date in the spec's time zone."""
        return self.column("day").to_numpy(zero_copy_only=False)

    @cached_property
    def times(self) -> NDArray[np.int64]:
        """Microseconds since 1970; 0 for an undated row."""
        return self.column("timestamp").cast(pa.int64()).fill_null(0).to_numpy()

    @cached_property
    def undated(self) -> NDArray[np.bool_]:
        return np.isnat(self.days)

    @cached_property
    def is_example(self) -> NDArray[np.bool_]:
        """Whether a row asks for an intent, which an agent's turn does not."""
        if "is_example" not in self._columns:
            return np.ones(len(self), bool)
        return self.column("is_example").to_numpy(zero_copy_only=False)

    @cached_property
    def group_ids(self) -> NDArray[np.int64]:
        """Shared by rows that belong together, as a conversation's do."""
        return self._ids("group_id")

    @cached_property
    def fingerprints(self) -> NDArray[np.int64]:
        """Shared by rows that say the same."""
        return self._ids("fingerprint")

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return self.column("intent").is_valid().to_numpy(zero_copy_only=False)

    def between(self, first: dt.date, last: dt.date, *, labelled: bool = False) -> Rows:
        """The examples from the start of one day to the end of another."""
        inside = (self.days >= np.datetime64(first)) & (self.days <= np.datetime64(last))
        return np.flatnonzero(inside & (self.labelled if labelled else self.is_example))

    def column(self, name: str, rows: Rows | None = None) -> pa.Array:
        """A column that the table lacks is one that no row holds."""
        if name not in self._columns:
            return pa.nulls(len(self) if rows is None else len(rows), pa.string())
        if rows is None:
            return self._read(name, range(len(self._group_starts) - 1))
        if not len(rows):
            return self._read(name, range(0))
        first, last = np.searchsorted(self._group_starts, rows[[0, -1]], side="right") - 1
        return self._read(name, range(first, last + 1)).take(rows - self._group_starts[first])

    def feature(self, key: str, rows: Rows | None = None) -> pa.Array:
        """Only rows that a night trains on or checks for drift have their features."""
        rows = np.arange(len(self)) if rows is None else rows
        cells = self._features.get(key)
        return cells.at(rows) if cells else pa.nulls(len(rows), pa.string())

    def _ids(self, name: str) -> NDArray[np.int64]:
        """The column's hashes, which are the same every night. Without it, rows stand alone."""
        return self.column(name).to_numpy() if name in self._columns else np.arange(len(self))

    def _read(self, name: str, groups: range) -> pa.Array:
        table = self._file.read_row_groups(groups, columns=[name], use_threads=False)
        return table.column(name).combine_chunks()


class Snapshot:
    """A folder with a Parquet file for each table."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    @cached_property
    def info(self) -> SnapshotInfo:
        return SnapshotInfo.load(self.folder / INFO_FILE)

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {name: Table(self.folder / f"{name}.parquet") for name in self.info.rows}

    @property
    def examples(self) -> Table:
        """The table that holds the labels."""
        return next(iter(self.tables.values()))

    def recent(self, days: int, *, labelled: bool = False) -> Rows:
        """The examples of the run's date and the days before it, `days` in all."""
        return self.examples.between(self.first_of(days), self.info.date, labelled=labelled)

    def window(self, days: int, *, labelled: bool = False) -> Rows:
        """The recent examples and the undated ones, which never grow old."""
        table = self.examples
        undated = table.undated & (table.labelled if labelled else table.is_example)
        return np.concatenate([np.flatnonzero(undated), self.recent(days, labelled=labelled)])

    def newest_labels(self, days: int) -> Rows:
        """The labelled rows of the last `days`, and of up to a week more where labels come late."""
        enough = min(_ENOUGH_LABELS, len(self.recent(days)) / 2)
        for lag in range(MAX_LABEL_LAG + 1):
            rows = self.recent(days + lag, labelled=True)
            if len(rows) >= enough:
                break
        return rows

    def first_of(self, days: int) -> dt.date:
        """The first date of a window of `days` that ends with the run's date."""
        return self.info.date - dt.timedelta(days - 1)
