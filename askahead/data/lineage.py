"""A version's lineage: the dated rows that it learned from, so that a correction is noticed."""

import datetime as dt
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from askahead.data.days import sample_of_days
from askahead.data.digests import (
    Hashes,
    checksums,
    combined,
    copy_numbers,
    feature_hashes,
    renamed_checksums,
    row_keys,
)
from askahead.data.labels import unbiased_labels
from askahead.data.snapshot import Rows, Table
from askahead.data.suspect_labels import SUSPECT_COLUMN
from askahead.spec.intents import IntentChanges
from askahead.spec.release import GateSettings

LINEAGE_FILE = "lineage.safetensors"

_ROWS_A_DAY = 500
# A day counts as changed if this many of its learned rows have, or half of them if that is fewer.
_FEWEST_CHANGED, _TOUCHED_SHARE, _CORRECTED_SHARE = 3, 0.02, 0.1


class WrongDays(NamedTuple):
    corrected: list[dt.date]
    """The days on which rows that the model learned from have since been changed or deleted."""
    suspect: list[dt.date]
    """The days on which the very rows that it learned from are now set aside as suspect."""
    touched: Sequence[dt.date] = ()
    """The days on which only a few have changed, as they do wherever agents relabel tickets."""


@dataclass(frozen=True)
class Lineage:
    """A sample of the rows that a model learned from on each day, as hashes."""

    features: list[str]
    keys: NDArray[np.int64]
    """Each row's date in the high half, and what it is known by in the low half."""
    labels: Hashes
    inputs: Hashes
    is_click: NDArray[np.bool_]
    is_logged: NDArray[np.bool_]
    has_logged_label: NDArray[np.bool_]

    @classmethod
    def of(cls, table: Table, learned: Rows, gate: GateSettings) -> Self:
        dated = learned[~table.undated[learned]]
        rows = np.concatenate([dated[:0], *sample_of_days(table, dated, _ROWS_A_DAY).values()])
        return cls(
            features=table.features,
            keys=_dated_keys(table, rows),
            labels=checksums(table.column("intent", rows)),
            inputs=feature_hashes(table, rows, table.features),
            is_click=~unbiased_labels(table, gate)[rows],
            is_logged=table.is_logged[rows],
            has_logged_label=table.has_logged_label[rows],
        )

    @classmethod
    def load(cls, bundle: Path) -> Self:
        with safe_open(bundle / LINEAGE_FILE, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(json.loads(file.metadata()["features"]), **arrays)

    def save(self, bundle: Path) -> None:
        arrays = dict(vars(self))
        save_file(arrays, bundle / LINEAGE_FILE, {"features": json.dumps(arrays.pop("features"))})

    def including(self, parent: Self) -> Self:
        """Add the days that only the parent's lineage has."""
        kept = ~np.isin(parent.days, self.days)
        arrays = {
            name: np.concatenate([getattr(parent, name)[kept], own])
            for name, own in vars(self).items()
            if name != "features"
        }
        return type(self)(self.features, **arrays)

    def renamed(self, changes: IntentChanges) -> Self:
        """The lineage under the intents' current names, without the rows of retired ones."""
        labels, is_retired = renamed_checksums(self.labels, changes)
        arrays = dict(vars(replace(self, labels=labels)))
        features = arrays.pop("features")
        return type(self)(features, **{name: each[~is_retired] for name, each in arrays.items()})

    @property
    def days(self) -> NDArray[np.int64]:
        """Each row's date, in days since 1970."""
        return self.keys >> 32

    def wrong_days(self, table: Table, features_from: dt.date, gate: GateSettings) -> WrongDays:
        """Compare with tonight's rows, which have their features from `features_from` on.

        Added rows change nothing. Nor do rows that have merely expired, or a click that an agent's
        label has since replaced.
        """
        labels = pc.coalesce(table.column("intent"), table.column(SUSPECT_COLUMN))
        is_given = labels.is_valid().to_numpy(zero_copy_only=False)
        rows = np.flatnonzero(is_given & np.isin(table.days.astype(np.int64), self.days))
        keys = _dated_keys(table, rows)
        now, then = _with(keys, checksums(labels.take(rows))), _with(self.keys, self.labels)

        is_lost, gone = _is_missing(then, now), self.keys[_is_missing(self.keys, keys)]
        clicks = ~unbiased_labels(table, gate)[rows]
        is_lost &= ~(self.is_click & np.isin(self.keys, keys[~clicks]))
        # An exported click shows again once the agent's label over it has left the log.
        has_own_click = np.isin(self.keys, keys[clicks & ~table.has_logged_label[rows]])
        is_lost &= ~(self.has_logged_label & ~self.is_click & has_own_click)
        is_oldest = ~self.is_logged & (
            self.days <= self._first_kept_day(keys[~table.is_logged[rows]])
        )
        may_expire = is_lost & (self.has_logged_label | is_oldest)
        is_lost[may_expire] = _is_missing(self.keys[may_expire], gone)

        same = np.isin(keys, self.keys)
        inputs = _with(keys[same], feature_hashes(table, rows[same], self.features))
        has_inputs = ~self.is_logged & (self.days.astype("M8[D]") >= features_from)
        is_altered = (
            has_inputs & ~np.isin(_with(self.keys, self.inputs), inputs) & ~np.isin(self.keys, gone)
        )

        # What has left a rolling export may live on in the log, with other features or a click.
        is_only_logged = is_oldest & np.isin(self.keys, keys[table.is_logged[rows]])
        is_changed = (is_lost | is_altered) & ~is_only_logged
        changed = self._days_with_many(is_changed, _CORRECTED_SHARE)
        set_aside = self._days_with_many(
            np.isin(then, now) & ~np.isin(then, now[table.labelled[rows]]), _TOUCHED_SHARE
        )
        # Where a day was spoilt after the model had learned it, the model is right as it is.
        suspect = {*np.unique(table.days[is_given & ~table.labelled]).tolist()}
        touched = self._days_with_many(is_changed, _TOUCHED_SHARE) - changed - suspect
        return WrongDays(sorted(changed - suspect), sorted(set_aside - changed), sorted(touched))

    def _first_kept_day(self, exported: NDArray[np.int64]) -> int:
        """Where a rolling export now begins. It may keep a few older rows, such as open tickets."""
        own = self.keys[~self.is_logged]
        days, day_of = np.unique(own >> 32, return_inverse=True)
        is_kept = 2 * np.bincount(day_of, np.isin(own, exported), len(days)) >= np.bincount(day_of)
        return int(days[is_kept].min(initial=2**31))

    def _days_with_many(self, rows: NDArray[np.bool_], share: float) -> set[dt.date]:
        days, day_of, sizes = np.unique(self.days, return_inverse=True, return_counts=True)
        many = np.maximum(np.minimum(_FEWEST_CHANGED, sizes / 2), share * sizes)
        return {*days[np.bincount(day_of, rows, len(days)) >= many].astype("M8[D]").tolist()}


def _dated_keys(table: Table, rows: Rows) -> NDArray[np.int64]:
    return table.days[rows].astype(np.int64) << 32 | row_keys(table, rows)


def _with(keys: NDArray[np.int64], hashes: Hashes) -> NDArray[np.int64]:
    return keys >> 32 << 32 | combined(keys.astype(np.uint32), hashes)


def _is_missing(then: NDArray[np.int64], now: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the items of `then` that `now` lacks. Where it has fewer copies, the rest are marked."""
    now = np.sort(now)
    return copy_numbers(then) >= now.searchsorted(then, "right") - now.searchsorted(then)
