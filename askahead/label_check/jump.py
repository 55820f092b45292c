"""A jump in one intent's share, which a default value written over the labels causes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askahead.label_check.sample import Sample

# The fractions of the other intents' rows that one must have taken: beyond its usual share, and
# beyond its highest.
_LEAST_TAKEN, _LEAST_OVER_HIGHEST = 0.12, 0.08
_FEWEST_ROWS = 10
_SIGNIFICANT, _LIKELY = 3, 2  # standard errors
_ALL_AND_RECENT = slice(None), slice(-5, None)
_SURGE = 1.5  # how many times as common an input must have become
_LEAST_TELLING = 0.1  # the fraction by which an intent's rows have an input more than others do
_LASTING_PART = 1 / 3  # of a jump, which a later day must show
_UNLIKELY_PART = 0.5  # of a day's rows
_PRIOR_ROWS = 10

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Jump(NamedTuple):
    intent: int
    usual: float
    found: float


def jump_in(day: Sample, reference: Sequence[Sample]) -> Jump | None:
    """Find the intent whose share rose most, among those that rose by more than real days vary."""
    counts, days = np.sum([each.counts for each in reference], axis=0), [*reference, day]
    usual, found = counts / counts.sum(), day.counts / len(day)
    # When a large intent fades, as a campaign's does at its end, all others gain without a jump.
    unfaded = [each.labels != np.argmin(found - usual) for each in days]
    everything = [np.ones(len(each), bool) for each in days]
    has_risen = found > usual + _LEAST_TAKEN * (1 - usual)
    risen = np.flatnonzero(has_risen & (day.counts >= _FEWEST_ROWS))
    for intent in sorted(risen.tolist(), key=lambda each: usual[each] - found[each]):
        for among in (everything, _unlikely_rows(intent, days)):
            views = among, [*map(np.logical_and, among, unfaded)]
            if all(_has_jumped(intent, days, rows) for rows in views):
                return Jump(intent, float(usual[intent]), float(found[intent]))
    return None


def shows(jump: Jump, later: Sample, reference: Sequence[Sample]) -> bool:
    """Whether a later day has much of the same jump."""
    days = [*reference, later]
    shares = np.array([each.counts[jump.intent] / len(each) for each in days])
    is_raised = shares[-1] >= jump.usual + _LASTING_PART * (jump.found - jump.usual)
    return bool(
        is_raised and _rise_of_last(shares, np.array([d.group_count for d in days])) > _LIKELY
    )


def explained_rows(jump: Jump, day: Sample, reference: Sample) -> Mask:
    """Mark the groups with an input that has surged, and that goes with the intent that jumped.

    A launch brings both, such as a new feature or new words. A fault in the labels brings neither.
    """
    now, before = day.inputs.mean(axis=0), reference.inputs.mean(axis=0)
    has_surged = (now > _SURGE * before) & (
        _gap(now, day.group_count, before, reference.group_count) > _LIKELY
    )
    is_telling = _telling_inputs(jump.intent, day) | _telling_inputs(jump.intent, reference)
    holders = day.inputs @ (has_surged & is_telling).astype(np.float32) > 0
    return np.isin(day.groups, day.groups[holders])


def _telling_inputs(intent: int, rows: Sample) -> Mask:
    """Mark the inputs that an intent's rows have clearly more often than the other rows."""
    has_intent = rows.labels == intent
    if has_intent.all() or not has_intent.any():
        return np.zeros(len(rows.columns), bool)
    its, others = (rows.inputs[some].mean(axis=0) for some in (has_intent, ~has_intent))
    gap = _gap(its, has_intent.sum(), others, (~has_intent).sum())
    return (its > others + _LEAST_TELLING) & (gap > _SIGNIFICANT)


def _unlikely_rows(intent: int, days: Sequence[Sample]) -> list[Mask]:
    """Mark each day's rows whose inputs, going by the other reference days, least suit an intent.

    A common intent's share varies so much that it hides a jump, but it is rare among these rows.
    """
    totals = [np.array([d.input_counts, d.inputs.T @ (d.labels == intent)]) for d in days[:-1]]
    share = np.clip(np.mean([d.counts[intent] / len(d) for d in days[:-1]]), 1e-3, 1 - 1e-3)
    in_all, masks = np.sum(totals, axis=0), []
    for day, own in zip(days, [*totals, np.zeros_like(in_all)], strict=True):
        seen, together = in_all - own
        odds = (together / share + _PRIOR_ROWS) / ((seen - together) / (1 - share) + _PRIOR_ROWS)
        scores = day.inputs @ np.log(odds)
        masks.append(scores <= np.quantile(scores, _UNLIKELY_PART))
    return masks


def _has_jumped(intent: int, days: Sequence[Sample], among: Sequence[Mask]) -> bool:
    """Whether an intent's share of some of each day's rows is far higher on the last day."""
    parts = [(day.labels[rows], day.groups[rows]) for day, rows in zip(days, among, strict=True)]
    shares = np.array([(labels == intent).sum() / max(1, len(labels)) for labels, _ in parts])
    sizes = np.array([max(1, len(np.unique(groups))) for _, groups in parts])
    highest = (shares - np.sqrt(shares * (1 - shares) / sizes))[:-1].max()
    is_highest = shares[-1] > highest + _LEAST_OVER_HIGHEST * (1 - highest)
    return bool(is_highest and _rise_of_last(shares, sizes) > _SIGNIFICANT)


def _rise_of_last(shares: Floats, sizes: NDArray[np.int64]) -> float:
    """By how many standard errors the last day's share lies above those of the days before it."""
    last, size, shares, sizes = shares[-1], sizes[-1], shares[:-1], sizes[:-1]
    usual = max(np.average(shares[days], weights=sizes[days]) for days in _ALL_AND_RECENT)
    # From one day to the next, so that a real change in the past does not look like noise.
    sampling = 1 / sizes[1:] + 1 / sizes[:-1]
    between_days = np.average(np.diff(_angle(shares)) ** 2 - sampling, weights=1 / sampling) / 2
    variance = 1 / size + 1 / sizes.sum() + max(0, between_days)
    return float((_angle(last) - _angle(usual)) / np.sqrt(variance))


def _gap(first: Floats, first_size: int, second: Floats, second_size: int) -> Floats:
    """By how many standard errors the first shares exceed the second."""
    return (_angle(first) - _angle(second)) / np.sqrt(1 / first_size + 1 / second_size)


def _angle(shares: Floats | float) -> Floats:
    """The arcsine transform, under which a share of n rows varies by 1 / n whatever its size."""
    return 2 * np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
