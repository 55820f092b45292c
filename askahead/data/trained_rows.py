"""Records which rows a model was trained on, so that later runs can tell which rows are new."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from askahead.data.digests import checksums, renamed_checksums
from askahead.data.snapshot import Rows, Snapshot, Table

TRAINED_ROWS_FILE = "experience.safetensors"


Hashes = NDArray[np.int64]
_FIELDS = {  # maps each key in the stored file to its field
    "trained_units": "trained_groups",
    "undated_rows": "undated_rows",
    "undated_labels": "undated_labels",
}
_WITH_SHOPS = {"groups": "by shop"}


def _none() -> Hashes:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class TrainedRows:
    """The rows that a model was trained on, identified by their time or by their groups."""

    trained_until: int
    """The time of the newest row that the model trained on. A split by time needs nothing else."""
    trained_groups: Hashes = field(default_factory=_none)
    undated_rows: Hashes = field(default_factory=_none)
    """The fingerprints of all undated rows in the model's snapshot, trained on or not."""
    undated_labels: Hashes = field(default_factory=_none)
    """For each labelled undated row: its fingerprint, its group id and its intent's checksum."""
    groups_have_shops: bool = True
    """False before version 0.2, whose group ids left out a conversation's shop."""

    @classmethod
    def by_time(cls, table: Table, trained: Rows) -> Self:
        return cls(int(table.times[trained].max()))

    @classmethod
    def by_group(cls, table: Table, trained: Rows) -> Self:
        until = int(table.times[trained].max())
        undated = table.fingerprints[table.undated]
        return cls(until, np.unique(table.group_ids[trained]), undated, _undated_labels(table))

    @classmethod
    def load(cls, bundle: Path, trained_until: int) -> Self:
        path = bundle / TRAINED_ROWS_FILE
        if not path.exists():
            return cls(trained_until)
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(key) for key, name in _FIELDS.items()}
            return cls(trained_until, **arrays, groups_have_shops=file.metadata() == _WITH_SHOPS)

    def save(self, bundle: Path) -> None:
        if len(self.trained_groups):
            arrays = {key: getattr(self, name) for key, name in _FIELDS.items()}
            save_file(arrays, bundle / TRAINED_ROWS_FILE, _WITH_SHOPS)

    def renamed(self, snapshot: Snapshot) -> Self:
        """Count an undated row as unchanged if its intent has merely been renamed or retired."""
        changes, table = snapshot.info.intent_changes, snapshot.examples
        if not (changes and len(self.undated_labels)):
            return self
        prints, groups, labels = self.undated_labels.T
        new, is_retired = renamed_checksums(labels.astype(np.uint32), changes)
        is_renamed, now = new != labels, _undated_labels(table)
        wanted = {*zip(groups[is_renamed].tolist(), new[is_renamed].tolist(), strict=True)}
        same = now[np.array([(group, label) in wanted for _, group, label in now.tolist()], bool)]
        is_bare = table.undated & ~table.labelled & np.isin(table.group_ids, groups[is_retired])
        return replace(
            self,
            undated_rows=np.hstack([self.undated_rows, same[:, 0], table.fingerprints[is_bare]]),
            undated_labels=np.vstack([np.column_stack([prints, groups, new])[~is_retired], same]),
        )

    def untrained(self, table: Table, rows: Rows) -> Rows:
        """Return those of `rows` that the model was not trained on."""
        if not len(self.trained_groups):
            return rows[table.times[rows] > self.trained_until]
        if not self.groups_have_shops:  # so a dated conversation may have another id now
            rows = rows[table.undated[rows] | (table.times[rows] > self.trained_until)]
        return rows[~np.isin(table.group_ids[rows], self.trained_groups)]

    def added(self, table: Table) -> Rows:
        """Return the undated examples that were added or changed since the model was trained."""
        rows = np.flatnonzero(table.undated & table.is_example)
        return rows[~np.isin(table.fingerprints[rows], self.undated_rows)] if len(rows) else rows

    def is_corrected_by(self, table: Table) -> bool:
        """Whether, since training, an undated text was relabelled or an undated intent removed."""
        if not len(self.undated_labels):
            return False
        then, now = self.undated_labels.T, _undated_labels(table).T
        gone, come = then[1, ~np.isin(then[0], now[0])], now[1, ~np.isin(now[0], then[0])]
        intents = checksums(table.column("intent").drop_null().unique())
        return bool(np.isin(gone, come).any() or not np.isin(then[2], intents).all())


def _undated_labels(table: Table) -> Hashes:
    rows = np.flatnonzero(table.undated & table.labelled)
    group_ids = table.column("group_id", rows).to_numpy()
    return np.column_stack(
        [table.fingerprints[rows], group_ids, checksums(table.column("intent", rows))]
    )
