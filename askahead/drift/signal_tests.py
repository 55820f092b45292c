"""Each view's newest window beside its reference, ready to be tested."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from askahead.data.period import Period
from askahead.data.signal import DriftSignal, SignalKind
from askahead.data.values import FeatureBinner
from askahead.drift.baseline import Baseline
from askahead.drift.examples import telling_examples
from askahead.drift.histograms import HISTOGRAMS_PER_SIGNAL, Histogram, histograms
from askahead.drift.profiles import Counts, Profile
from askahead.drift.thresholds import Reference, ReferenceDays, distance
from askahead.protocols.task import Task
from askahead.records.drift import Example
from askahead.spec.drift import DriftSettings

_ALL_BUT_GONE = 0.05  # of a view's presence on the other side
_NEW_VALUES_NAMED = 5
_MIN_UNKNOWN_ROWS = 2  # one may be a slip of the hand
_OTHER_CHANGES = {
    "values": "values shifted",
    "novelty": "more new values",
    "score": "scores lower",
    "lead": "scores below counting",
    "rate": "more frequent",
}


@dataclass(frozen=True)
class DriftTest:
    name: str
    kind: SignalKind
    histogram: Histogram
    reference: Reference
    new_values: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()

    @property
    def before(self) -> Counts:
        return self.reference.counts

    @property
    def after(self) -> Counts:
        return self.histogram.current

    @property
    def excess(self) -> float:
        """The distance over its limit."""
        return distance(self.before, self.after) / self.reference.limit

    @property
    def is_improvement(self) -> bool:
        cell = self.histogram.only_if_rising
        return cell is not None and _share(self.after, cell) < _share(self.before, cell)

    @property
    def change(self) -> str:
        if self.kind == "unknown":
            return "appeared"
        if self.histogram.name != "presence":
            return _OTHER_CHANGES[self.histogram.name]
        before, after = _share(self.before, 1), _share(self.after, 1)
        if after > before:
            return "appeared" if before < _ALL_BUT_GONE * after else "present more often"
        return "vanished" if after < _ALL_BUT_GONE * before else "absent more often"


def signal_tests(
    task: Task, period: Period, watched: Iterable[DriftSignal], baseline: Baseline
) -> Iterator[DriftTest]:
    settings = task.spec.drift
    profiles = {(profile.kind, profile.key): profile for profile in baseline.profiles}
    ignored = task.examples.schema.ignored
    weekdays = {day.weekday() for day in np.unique(period.days_of(period.rows)).tolist()}
    signals = {(signal.kind, signal.key): signal for signal in watched}
    chance = _chance(settings, len(profiles.keys() | signals.keys()))

    for identity in signals | profiles:
        profile, signal = profiles.get(identity), signals.get(identity)
        if identity[0] == "feature" and identity[1] not in ignored:
            # A column that is not there is a feature that no row holds.
            profile = profile or _never_present(signals[identity], baseline)
            cells = signal.cells if signal else pa.nulls(len(period.rows), pa.string())
        elif signal and (profile or signal.kind == "unknown"):
            profile, cells = profile or _never_present(signal, baseline), signal.cells
        else:
            continue
        if not len(cells):
            continue
        if profile.kind == "unknown":
            test = _anything_unknown(profile, cells)
        else:
            test = _strongest(profile, cells, weekdays, settings, chance, baseline.learned_until)
        if signal and signal.texts and test.excess >= 1:
            test = replace(test, examples=telling_examples(profile, cells, signal.texts))
        yield test


def score_test(
    baseline: Baseline,
    date: dt.date,
    rows: int,
    score: float,
    settings: DriftSettings,
    by_counting: float = 0,
) -> DriftTest:
    """The live model's main metric on new labels, against the same on its holdout, or against
    what counting the intents since its training scores on those labels.

    Its holdout may already have come after a change, and then sets too low a mark. A metric
    between 0 and 1 varies no more than a coin with that mean, so it is tested as one.
    """
    after, chance = _as_coin(rows, score), _chance(settings, len(baseline.profiles))

    def against(name: Literal["score", "lead"], before: Counts) -> DriftTest:
        histogram = Histogram(name, ["short of a perfect score", "score"], before[None], after, 0)
        history = ReferenceDays([date], histogram.history, settings.min_effect, chance)
        return DriftTest("(live model)", "quality", histogram, history.reference_for(after, set()))

    then = against("score", _as_coin(baseline.holdout_rows, baseline.holdout_score))
    counting = against("lead", _as_coin(rows, by_counting))
    has_fallen = then.excess >= 1 and not then.is_improvement
    return counting if by_counting > score and counting.excess >= 1 and not has_fallen else then


def _strongest(
    profile: Profile,
    cells: pa.Array,
    weekdays: set[int],
    settings: DriftSettings,
    chance: float,
    learned_until: dt.date | None,
) -> DriftTest:
    tests = []
    for histogram in histograms(profile, profile.tally_of(cells)):
        history = ReferenceDays(
            profile.days, histogram.history, settings.min_effect, chance, learned_until
        )
        reference = history.reference_for(histogram.current, weekdays)
        test = DriftTest(profile.name, profile.kind, histogram, reference)
        tests.append(_worth_a_retrain(test, settings.min_share))
    presence = tests[0]
    if presence.excess >= 1:  # the plainest account, where it holds
        return presence
    worse = [each for each in tests if not each.is_improvement]
    strongest = max(worse, key=lambda each: each.excess, default=presence)
    if strongest.excess >= 1 and strongest.histogram.name == "novelty":
        return replace(strongest, new_values=tuple(profile.unlisted(cells, _NEW_VALUES_NAMED)))
    return strongest


def _anything_unknown(profile: Profile, cells: pa.Array) -> DriftTest:
    (histogram,) = histograms(profile, profile.tally_of(cells))
    before, just_too_few = histogram.history.sum(axis=0), _MIN_UNKNOWN_ROWS - 0.5
    limit = 1.0  # past any distance
    if len(cells) >= _MIN_UNKNOWN_ROWS:
        limit = distance(before, np.array([len(cells) - just_too_few, just_too_few]))
    reference = Reference(before, profile.days[0], limit)
    names = tuple(profile.unlisted(cells, _NEW_VALUES_NAMED))
    return DriftTest(profile.name, profile.kind, histogram, reference, names)


def _worth_a_retrain(test: DriftTest, min_share: float) -> DriftTest:
    """Raises the limit to where `min_share` of the rows would have moved.

    The distance is steep near zero: a feature that is absent from 6% of rows on some days and
    from none on others would pass for drift. What is new or gone counts at any share.
    """
    new_intents = test.kind == "intents" and test.histogram.name == "novelty"
    if new_intents or test.change in ("appeared", "vanished") or test.excess < 1:
        return test
    before, after = test.before, test.after
    moved = np.abs(before / before.sum() - after / after.sum()).sum() / 2
    limit = max(test.reference.limit, distance(before, after) * min_share / moved)
    return replace(test, reference=replace(test.reference, limit=limit))


def _never_present(signal: DriftSignal, baseline: Baseline) -> Profile:
    days, rows = zip(*baseline.rows_by_day.items(), strict=True)
    return Profile(
        kind=signal.kind,
        key=signal.key,
        name=signal.name,
        binner=FeatureBinner(),
        values=[],
        days=list(days),
        rows=list(rows),
        present=[0] * len(days),
        counts=[[0]] * len(days),
    )


def _chance(settings: DriftSettings, signals: int) -> float:
    """Bonferroni: all tests share the night's allowance for a false alarm."""
    return settings.false_alarm_rate / (signals * HISTOGRAMS_PER_SIGNAL + 1)


def _as_coin(rows: int, score: float) -> Counts:
    return np.array([rows - round(rows * score), round(rows * score)])


def _share(counts: Counts, cell: int) -> float:
    return counts[cell] / counts.sum()
