"""Which rows train a candidate, which stop its training, and which judge it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.data.trained_rows import TrainedRows
from askahead.errors import Refusal
from askahead.spec.training import TrainingSettings

_DEV_SHARE = 0.05
_MIN_DEV_ROWS = 10
_MAX_DEV_ROWS = 10_000
MIN_HOLDOUT_ROWS = 10


@dataclass(frozen=True)
class Split:
    train: Rows
    dev: Rows
    holdout: Rows

    def __str__(self) -> str:
        return f"{len(self.train):,} train, {len(self.dev):,} dev, {len(self.holdout):,} holdout"

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return cls(**load_file(path))

    def save(self, path: Path | str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        save_file(vars(self), path)


def split_rows(
    snapshot: Snapshot,
    settings: TrainingSettings,
    holdout_rows: int,
    live: TrainedRows | None,
    may_judge: NDArray[np.bool_] | None = None,
) -> Split:
    """The holdout is the newest rows; among undated ones, those with the highest hash.

    Dev rows are drawn from across the rest. Were they the next newest, they would keep from
    training the very rows that drifted.
    """
    table, rows = snapshot.examples, snapshot.window(settings.window_days, labelled=True)
    dev_rows = int(np.clip((len(rows) - holdout_rows) * _DEV_SHARE, _MIN_DEV_ROWS, _MAX_DEV_ROWS))
    random = np.random.default_rng(settings.seed)
    judging = rows if may_judge is None else rows[may_judge[rows]]
    if table.group_ids is None:
        holdout = judging[-holdout_rows:]
        shuffled = random.permutation(np.setdiff1d(rows, holdout))
        return Split(np.sort(shuffled[dev_rows:]), np.sort(shuffled[:dev_rows]), holdout)

    newest_first = table.group_ids[live.untrained(table, judging) if live else judging][::-1]
    holdout = _set_aside(
        table, table.group_ids, judging, newest_first, holdout_rows, at_most_one_in=3
    )
    rest = rows[~np.isin(table.group_ids[rows], table.group_ids[holdout])]
    # The hash's low bits are independent of the high ones, which chose an undated holdout.
    scrambled = (table.group_ids[rest] ^ random.integers(2**30)) % 2**30
    dev = _set_aside(
        table,
        table.group_ids,
        rest,
        table.group_ids[rest][scrambled.argsort()],
        dev_rows,
        at_most_one_in=2,
    )
    if len(holdout) < MIN_HOLDOUT_ROWS or not len(dev):
        in_chats = table.column("conversation_id", rows).null_count < len(rows)
        raise Refusal(
            f"The {len(rows):,} labelled turns are in {len(np.unique(table.group_ids[rows])):,} "
            f"{'conversations' if in_chats else 'distinct texts'}, too few for the intents to set "
            "some aside for testing. Give each intent several examples"
            + (", and check that `conversation_id` differs between chats." if in_chats else ".")
        )
    return Split(np.setdiff1d(rest, dev), dev, holdout)


def _set_aside(
    table: Table,
    group_ids: NDArray[np.int64],
    rows: Rows,
    offered: Iterable[int],
    count: int,
    at_most_one_in: int,
) -> Rows:
    """Whole units in the order offered, but for those that a rare intent cannot spare."""
    by_unit = np.argsort(group_ids[rows], kind="stable")
    ordered = group_ids[rows][by_unit]
    labels = table.column("intent", rows).dictionary_encode().indices.to_numpy()
    spare = np.bincount(labels) // at_most_one_in
    taken = np.zeros(len(rows), bool)
    for unit in dict.fromkeys(offered):
        members = by_unit[slice(*np.searchsorted(ordered, [unit, unit + 1]))]
        wanted = np.bincount(labels[members], minlength=len(spare))
        if (wanted <= spare).all():
            spare -= wanted
            taken[members] = True
            if (count := count - len(members)) <= 0:
                break
    return rows[taken]
