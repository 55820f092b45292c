"""Splits labelled rows into a training set, a dev set for early stopping, and a holdout.

A row that is later than the holdout's first, and is not held out, is in none of the three. Only
`_rare_and_new` and `_is_sorted_by_intent` find exceptions, for a candidate that would lack intents.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from askahead.data.digests import lots
from askahead.data.snapshot import Rows, Table
from askahead.data.trained_rows import TrainedRows
from askahead.data.values import positions_in
from askahead.errors import Refusal

_DEV_SHARE = 0.05
_MIN_DEV_ROWS = 10
_MAX_DEV_ROWS = 10_000
MIN_HOLDOUT_ROWS = 10
_ROWS_TO_LEARN_FROM = 8  # an intent with fewer does not shrink the holdout
_SMALLEST_SHARE = 0.25  # of the planned holdout
_END_OF_TIME = np.iinfo(np.int64).max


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
    min_rows: int
    is_first: bool
    """Whether the candidate meets no live model."""
    seed: int


class SplitStrategy(NamedTuple):
    """How a task's rows are split, and how later nights recognize those that were trained on.

    Dev rows are always drawn from across the window. If they were the newest after the holdout,
    the very rows that drifted would be kept from training.
    """

    split: Callable[[SplitRequest], Split]
    remember: Callable[[Table, Rows], TrainedRows]


def _newest_rows(request: SplitRequest) -> Split:
    holdout = request.eligible[-request.holdout_size :]
    earlier = _no_later_than(request.table, np.setdiff1d(request.rows, holdout), holdout)
    if len(earlier) < 2 * _MIN_DEV_ROWS:
        raise Refusal(
            f"Only {len(earlier):,} labelled rows are older than the holdout, too few to train "
            "on. Run again when there are more, or raise `training.window_days`."
        )
    # The same rows are dev rows night after night, so that a warm start has not trained on them.
    rest, dev_size = (
        earlier[lots(request.table, earlier, request.seed).argsort()],
        _dev_size(earlier),
    )
    return Split(np.sort(rest[dev_size:]), np.sort(rest[:dev_size]), holdout)


def _newest_groups(request: SplitRequest) -> Split:
    table, rows, groups = request.table, request.rows, request.table.group_ids

    def apart(some: Rows, others: Rows) -> Rows:
        return some[~np.isin(groups[some], groups[others])]

    holdout = _groups_from(request, _cut(request))
    rest = _no_later_than(table, apart(rows, holdout), holdout)
    if request.is_first and _is_sorted_by_intent(table, rest, holdout):
        holdout = _set_aside(table, rows, _shuffled(request, rows), request.holdout_size, 3)
        rest = apart(rows, holdout)
    new = _rare_and_new(table, rows, rest)
    holdout, for_dev = apart(holdout, new), apart(rest, new)
    dev = _set_aside(table, for_dev, _shuffled(request, for_dev), _dev_size(rest), at_most_one_in=2)
    if len(holdout) < MIN_HOLDOUT_ROWS or not len(dev):
        in_chats = table.column("conversation_id", rows).null_count < len(rows)
        raise Refusal(
            f"The {len(rows):,} labelled turns are in {len(np.unique(groups[rows])):,} "
            f"{'conversations' if in_chats else 'distinct texts'}, too few for the intents to set "
            "some aside for testing. Give each intent several examples"
            + (", and check that `conversation_id` differs between chats." if in_chats else ".")
        )
    return Split(np.union1d(np.setdiff1d(rest, dev), new), dev, holdout)


BY_TIME = SplitStrategy(_newest_rows, TrainedRows.by_time)
"""The holdout is the newest rows."""
BY_GROUP = SplitStrategy(_newest_groups, TrainedRows.by_group)
"""The holdout is the newest groups; among undated ones, those with the highest hash."""


def holdout_start(table: Table, holdout: Rows) -> int:
    """The time of the holdout's first dated row, or the end of time."""
    return int(table.times[holdout[~table.undated[holdout]]].min(initial=_END_OF_TIME))


def _no_later_than(table: Table, rows: Rows, holdout: Rows) -> Rows:
    return rows[table.undated[rows] | (table.times[rows] <= holdout_start(table, holdout))]


def _dev_size(rows: Rows) -> int:
    return int(np.clip(len(rows) * _DEV_SHARE, _MIN_DEV_ROWS, _MAX_DEV_ROWS))


def _cut(request: SplitRequest) -> int:
    """Choose the time from which dated rows may be held out.

    The holdout shrinks, within limits, so that the candidate sees half of a new intent's rows.
    """
    table, rows, eligible = request.table, request.rows, request.eligible
    labels = _label_codes(table, rows)
    counts = np.bincount(labels)
    middles = rows[np.argsort(labels, kind="stable")][counts.cumsum() - counts // 2 - 1]
    last_needed = middles[counts >= _ROWS_TO_LEARN_FROM].max(initial=0)
    undated = int(table.undated[eligible].sum())
    least = max(request.min_rows, int(request.holdout_size * _SMALLEST_SHARE)) - undated
    later = eligible[undated:] > last_needed
    count = min(request.holdout_size, max(int(later.sum()), least))
    return holdout_start(table, eligible[max(0, len(eligible) - count) :])


def _groups_from(request: SplitRequest, cut: int) -> Rows:
    """Hold out the groups that begin after `cut`, and then others until there are enough rows."""
    table, rows, groups = request.table, request.rows, request.table.group_ids
    is_earlier = table.undated | (table.times <= cut)
    offered = request.eligible[(table.undated | (table.times >= cut))[request.eligible]]
    is_later = ~np.isin(groups[offered], groups[rows[is_earlier[rows]]])
    later, others = offered[is_later], offered[~is_later]
    rest = rows[~np.isin(groups[rows], groups[later])]
    wanted = request.holdout_size - len(later)
    return np.union1d(later, _set_aside(table, rest, groups[others][::-1], wanted, 3, others))


def _rare_and_new(table: Table, rows: Rows, earlier: Rows) -> Rows:
    """Find the rows of rare intents that have no earlier row.

    They are trained on and never judged, so the candidate knows the intent but scores no higher.
    """
    labels = _label_codes(table, rows)
    is_new = ~np.isin(labels, labels[rows.searchsorted(earlier)])
    return rows[is_new & (np.bincount(labels)[labels] < _ROWS_TO_LEARN_FROM)]


def _is_sorted_by_intent(table: Table, rest: Rows, holdout: Rows) -> bool:
    """Whether most held-out rows have an intent that no other row has.

    Such times say when each intent was written, and no model could be judged by them.
    """
    known = table.column("intent", rest).unique().tolist()
    return 2 * int((positions_in(known, table.column("intent", holdout)) < 0).sum()) > len(holdout)


def _shuffled(request: SplitRequest, rows: Rows) -> NDArray[np.int64]:
    """Return the groups of these rows in a seeded order."""
    groups = request.table.group_ids[rows]
    # The hash's low bits are independent of the high ones, which chose an undated holdout.
    scrambled = (groups ^ np.random.default_rng(request.seed).integers(2**30)) % 2**30
    return groups[scrambled.argsort()]


def _label_codes(table: Table, rows: Rows) -> NDArray[np.int32]:
    return np.asarray(table.column("intent", rows).dictionary_encode().indices.to_numpy())


def _set_aside(
    table: Table,
    rows: Rows,
    offered: Iterable[int],
    count: int,
    at_most_one_in: int,
    only: Rows | None = None,
) -> Rows:
    """Take whole groups in the order offered, until they give `count` rows, or `count` of `only`.

    A group is skipped if it would take over one in `at_most_one_in` of any intent's rows.
    """
    by_group = np.argsort(table.group_ids[rows], kind="stable")
    ordered, labels = table.group_ids[rows][by_group], _label_codes(table, rows)
    spare = np.bincount(labels) // at_most_one_in
    counts, taken = np.isin(rows, rows if only is None else only), np.zeros(len(rows), bool)
    for group in dict.fromkeys(offered):
        if count <= 0:
            break
        members = by_group[slice(*np.searchsorted(ordered, [group, group + 1]))]
        wanted = np.bincount(labels[members], minlength=len(spare))
        if (wanted <= spare).all():
            spare -= wanted
            taken[members] = True
            count -= int(counts[members].sum())
    return rows[taken & counts]
