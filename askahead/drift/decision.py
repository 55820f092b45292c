"""Whether to retrain tonight, and on how large a holdout."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askahead.data.labels import unbiased_labels
from askahead.data.snapshot import Rows, Snapshot
from askahead.data.split import MIN_HOLDOUT_ROWS
from askahead.data.trained_rows import TrainedRows
from askahead.errors import some_of
from askahead.records.drift import Decision, Drift, Rule
from askahead.records.manifest import Manifest
from askahead.spec.base import Spec

_FULL_HOLDOUT = 1_000
_FULL_HOLDOUT_SHARE = 0.02  # of the training window, where that is more
_FIRST_HOLDOUT_SHARE = 0.25
_UNDATED_HOLDOUT_SHARE = 0.15  # less, since these rows never age into training


@dataclass(frozen=True)
class EarlierNight:
    """A night that ran while the same model was live."""

    date: dt.date
    decision: Decision
    rows_checked: int
    candidate_held_back: bool
    shipped: bool
    """And was rolled back."""
    rejected_though_better: bool
    """Whether its candidate failed the gate, but clearly beat the live model."""


@dataclass(frozen=True)
class RetrainContext:
    spec: Spec
    snapshot: Snapshot
    live: Manifest | None
    trained_rows: TrainedRows | None
    """The live model's."""
    drift: Drift | None
    earlier: list[EarlierNight]
    """Newest first."""
    force: bool
    canary: str | None = None
    """The version that is in one."""

    @property
    def date(self) -> dt.date:
        return self.snapshot.info.date

    @property
    def drifted(self) -> list[str]:
        return self.drift.drifted if self.drift else []

    @property
    def attempt(self) -> str:
        return self.spec.fingerprint + self.spec.gate.model_dump_json()

    @property
    def window(self) -> Rows:
        return self.snapshot.window(self.spec.training.window_days, labelled=True)

    def retry_date(self, tried: EarlierNight) -> dt.date:
        return tried.date + dt.timedelta(self.spec.drift.retry_days)

    def new_rows(self, days: int) -> Rows:
        """The labelled rows of the last `days`, and undated ones added since the live model."""
        table, days = self.snapshot.examples, min(days, self.spec.training.window_days)
        recent = self.snapshot.recent(days, labelled=True)
        added = self.trained_rows.added(table) if self.trained_rows else recent[:0]
        return np.concatenate([added[table.labelled[added]], recent])


def decide(night: RetrainContext) -> Decision:
    live = night.live
    window_rows = len(night.window)
    new_rows = len(night.new_rows((night.date - live.date).days)) if live else window_rows

    def decision(
        rule: Rule, reason: str, holdout_rows: int = 0, needs_canary: bool = False
    ) -> Decision:
        return Decision(
            retrain=holdout_rows > 0,
            rule=rule,
            reason=reason,
            live_version=live.version if live else None,
            attempt=night.attempt,
            new_rows=new_rows,
            holdout_rows=holdout_rows,
            needs_canary=needs_canary,
            drifted=night.drifted,
        )

    if live and live.date > night.date:
        return decision("live_is_newer", f"The live model is from a later night, {live.date}.")
    rule, reason = _trigger(night)
    if rule == "quiet":
        return decision(rule, reason)
    if wait := _wait_after_last_candidate(night, new_rows):
        return decision("tried_recently", f"{reason} {wait}")

    least = night.spec.gate.min_rows
    table = night.snapshot.examples
    usable, needed, share = _rows_to_judge_by(night, rule, unbiased_labels(table, night.spec.gate))
    if needs_canary := usable < needed and live is not None:
        usable, needed, share = _rows_to_judge_by(night, rule, table.labelled)
    if usable < needed:
        wait = (
            f"But judging a candidate takes {needed:,} new labelled rows, and there are {usable:,}."
        )
        return decision("too_few_rows", f"{reason} {wait} Waiting for more.")
    full = max(_FULL_HOLDOUT, window_rows * _FULL_HOLDOUT_SHARE)
    if needs_canary and night.canary and not night.force:
        wait = f"But only a canary could judge a candidate, and that of {night.canary} is running."
        return decision("canary_running", f"{reason} {wait}")
    return decision(rule, reason, int(max(least, min(usable * share, full))), needs_canary)


def _trigger(night: RetrainContext) -> tuple[Rule, str]:
    if night.live is None:
        return "no_live_model", "No model was live."
    age = (night.date - night.live.date).days
    if night.force:
        return "forced", "The run was forced."
    if night.live.fingerprint != night.spec.fingerprint:
        return "settings_changed", "The spec's model settings changed."
    if night.drifted:
        return "drift", f"Drift in {some_of(night.drifted)}."
    if night.trained_rows and night.trained_rows.is_corrected_by(night.snapshot.examples):
        return "labels_corrected", "Undated examples were relabelled, or an intent was removed."
    if age >= night.spec.drift.max_model_age_days:
        return "too_old", f"The live model is {age} days old."
    if not night.drift or not night.drift.rows:
        return "quiet", "There are no new rows to check."
    if date := _outdone_on(night):
        return "outdone", f"The rejected candidate of {date} clearly beat the live model."
    return "quiet", "Nothing drifted."


def _outdone_on(night: RetrainContext) -> dt.date | None:
    """That night's drift may have passed since, while the live model is still the worse for it."""
    judged = (each for each in night.earlier if each.candidate_held_back or each.shipped)
    last = max(judged, key=lambda each: each.date, default=None)
    if last and last.rejected_though_better and last.decision.attempt == night.attempt:
        return last.date if night.date >= night.retry_date(last) else None
    return None


def _wait_after_last_candidate(night: RetrainContext, new_rows: int) -> str | None:
    """The same cause and much the same rows would only give the same verdict."""
    last = next((each for each in night.earlier if each.candidate_held_back), None)
    if last is None or night.force:
        return None
    tried, retry_date = last.decision, night.retry_date(last)
    same_cause = tried.attempt == night.attempt and {*night.drifted} <= {*tried.drifted}
    if not same_cause or new_rows >= 2 * max(1, tried.new_rows) or night.date >= retry_date:
        return None
    return (
        f"But the candidate of {last.date} did not ship. The next waits until the new rows have "
        f"doubled ({new_rows:,} of {2 * tried.new_rows:,}), or until {retry_date}."
    )


def _rows_to_judge_by(
    night: RetrainContext, rule: Rule, may_judge: NDArray[np.bool_]
) -> tuple[int, int, float]:
    """The newest rows that may go into the holdout, how many it takes, and the holdout's share."""
    least, window, table = night.spec.gate.min_rows, night.window, night.snapshot.examples
    if night.live is None or night.trained_rows is None:
        mostly_undated = table.undated[window].mean() > 0.5
        share = _UNDATED_HOLDOUT_SHARE if mostly_undated else _FIRST_HOLDOUT_SHARE
        return len(window), 2 * least, share
    unseen = int(may_judge[night.trained_rows.untrained(table, window)].sum())
    unseen = min(unseen, max(0, len(window) - least))  # some must be left to train on
    logged = len(night.snapshot.recent((night.date - night.live.date).days, labelled=True))
    edited = rule != "drift" or table.labelled[night.trained_rows.added(table)].any()
    if table.undated[window].any() and edited and logged < 2 * least:
        # No night will bring more. The live model's holdout serves again, if edits have left half.
        share = min(1, _UNDATED_HOLDOUT_SHARE * len(window) / max(1, unseen))
        return unseen, max(MIN_HOLDOUT_ROWS, least // 2), share
    if not night.drift or not night.drifted:
        return unseen, least, 0.5
    # The candidate must train on some of the rows that drifted, or it learns nothing new.
    drifted = min(unseen, int(may_judge[night.new_rows(_days_of_drift(night, night.drift))].sum()))
    if rule == "drift":
        return drifted, least * 3 // 2, 0.5
    return (drifted if drifted >= least else unseen), least, 0.5


def _days_of_drift(night: RetrainContext, drift: Drift) -> int:
    """Tonight's window, and the nights before it on which the same drift was already seen."""
    first = night.date
    for each in (each for each in night.earlier if each.date < night.date):
        if {*each.decision.drifted} & {*drift.drifted}:
            first = min(first, each.date)
        elif 2 * each.rows_checked >= drift.rows:  # a weekend's few rows prove nothing
            break
    return (night.date - min(first, drift.first_day)).days + 1
