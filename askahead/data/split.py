"""Splits labelled rows into a training set, a dev set for early stopping, and a holdout."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from askahead.data.snapshot import Rows, Table
from askahead.data.trained_rows import TrainedRows
from askahead.errors import Refusal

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


@dataclass(frozen=True)
class SplitRequest:
    """The inputs to a split."""

    table: Table
    rows: Rows
    """The labelled rows of the training window, which are to be split."""
    eligible: Rows
    """The rows that may go into the holdout."""
    holdout_size: int
    live: TrainedRows | None
    """The rows that the live model was trained on, or None if there is no live model."""
    seed: int

    @property
    def dev_size(self) -> int:
        share = (len(self.rows) - self.holdout_size) * _DEV_SHARE
        return int(np.clip(share, _MIN_DEV_ROWS, _MAX_DEV_ROWS))


class SplitStrategy(NamedTuple):
    """How a task's rows are split, and how later nights recognize those that were trained on.

    Dev rows are always drawn from across the window. If they were the newest after the holdout,
    the very rows that drifted would be kept from training.
    """

    split: Callable[[SplitRequest], Split]
    remember: Callable[[Table, Rows], TrainedRows]


def _newest_rows(request: SplitRequest) -> Split:
    holdout = request.eligible[-request.holdout_size :]
    rest = np.random.default_rng(request.seed).permutation(np.setdiff1d(request.rows, holdout))
    return Split(np.sort(rest[request.dev_size :]), np.sort(rest[: request.dev_size]), holdout)


def _newest_groups(request: SplitRequest) -> Split:
    table, rows, eligible = request.table, request.rows, request.eligible
    groups = table.group_ids
    untrained = request.live.untrained(table, eligible) if request.live else eligible
    newest_first = groups[untrained][::-1]
    holdout = _set_aside(table, eligible, newest_first, request.holdout_size, at_most_one_in=3)
    rest = rows[~np.isin(groups[rows], groups[holdout])]
    # The hash's low bits are independent of the high ones, which chose an undated holdout.
    scrambled = (groups[rest] ^ np.random.default_rng(request.seed).integers(2**30)) % 2**30
    shuffled = groups[rest][scrambled.argsort()]
    dev = _set_aside(table, rest, shuffled, request.dev_size, at_most_one_in=2)
    if len(holdout) < MIN_HOLDOUT_ROWS or not len(dev):
        in_chats = table.column("conversation_id", rows).null_count < len(rows)
        raise Refusal(
            f"The {len(rows):,} labelled turns are in {len(np.unique(groups[rows])):,} "
            f"{'conversations' if in_chats else 'distinct texts'}, too few for the intents to set "
            "some aside for testing. Give each intent several examples"
            + (", and check that `conversation_id` differs between chats." if in_chats else ".")
        )
    return Split(np.setdiff1d(rest, dev), dev, holdout)


BY_TIME = SplitStrategy(_newest_rows, TrainedRows.by_time)
"""The holdout is the newest rows."""
BY_GROUP = SplitStrategy(_newest_groups, TrainedRows.by_group)
"""The holdout is the newest whole groups; among undated ones, those with the highest hash."""


def _set_aside(
    table: Table,
    rows: Rows,
    offered: Iterable[int],
    count: int,
    at_most_one_in: int,
) -> Rows:
    """Take whole groups in the order offered, until they hold `count` rows.

    A group is skipped if it would take over one in `at_most_one_in` of any intent's rows.
    """
    by_group = np.argsort(table.group_ids[rows], kind="stable")
    ordered = table.group_ids[rows][by_group]
    labels = table.column("intent", rows).dictionary_encode().indices.to_numpy()
    spare = np.bincount(labels) // at_most_one_in
    taken = np.zeros(len(rows), bool)
    for group in dict.fromkeys(offered):
        members = by_group[slice(*np.searchsorted(ordered, [group, group + 1]))]
        wanted = np.bincount(labels[members], minlength=len(spare))
        if (wanted <= spare).all():
            spare -= wanted
            taken[members] = True
            if (count := count - len(members)) <= 0:
                break
    return rows[taken]
