"""The link between labels and inputs, which is lost when labels are filed under the wrong rows.

It is measured with naive Bayes, fitted on other days. That takes milliseconds and needs no live
model, so a first night's history can be checked, and no model ever vouches for its own rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from askahead.label_check.sample import Sample

_MOST_INTENTS = 500
_PRIOR_ROWS = 10  # an input that was seen in this many rows is half believed
_SIGNIFICANT = 3  # standard errors
_FADED_PART, _FADED_ROWS = 0.15, 0.05  # of a column's familiar values, and of the day's rows
_USUAL_RANGE = 3.5  # robust standard deviations of the reference days' links
_LOWEST_LIMIT, _HIGHEST_LIMIT = 0.3, 0.85  # as fractions of the usual link


class Link(NamedTuple):
    strength: float
    """The mean score of each row's own label, less that of the day's other labels."""
    error: float
    """The standard error of `strength`."""
    promised: float
    """The strength that the inputs alone promise. It falls if telling values grow rare."""
    rows: int
    if_shifted: float = 0
    """The strength if each label were moved to the next row of its file, or to the one before."""

    @property
    def is_present(self) -> bool:
        return self.strength > _SIGNIFICANT * self.error

    @property
    def is_shifted(self) -> bool:
        """Whether the labels fit neighbouring rows much better. Neighbours are often alike, so a
        shift leaves part of the link, and may pass for an ordinary weak day."""
        return self.if_shifted > max(2 * self.strength, _SIGNIFICANT * self.error)


def faded_columns(day: Sample, reference: Sequence[Sample]) -> tuple[int, ...]:
    """Find the columns that have far fewer familiar values than usual, as after new user ids.

    That weakens the link through no fault of the labels, so they are left out on every day.
    """
    in_all = np.sum([each.input_counts for each in reference], axis=0)

    def familiar(rows: Sample, elsewhere: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.bincount(rows.columns, rows.input_counts * (elsewhere > 0))

    usual = sum(familiar(each, in_all - each.input_counts) for each in reference)
    expected = usual * len(day) / sum(map(len, reference))
    noise = np.maximum(_SIGNIFICANT * np.sqrt(expected), _FADED_ROWS * len(day))
    has_faded = expected - familiar(day, in_all) > np.maximum(noise, _FADED_PART * expected)
    return tuple(np.flatnonzero(has_faded).tolist())


def link_of(day: Sample, reference: Sample, without: tuple[int, ...] = ()) -> Link:
    """Measure how well `day`'s labels follow its inputs in the way that those of `reference` do."""
    known = np.argsort(-reference.counts, kind="stable")[:_MOST_INTENTS]
    known = np.sort(known[(reference.counts[known] > 0) & (day.counts[known] > 0)])
    if len(known) < 2:
        return Link(0, np.inf, 0, 0)
    day = day[np.isin(day.labels, known)]
    scores, shares = _scores(day, reference, known, without), day.counts[known] / len(day)
    # Centred both ways, so that neither a row nor an intent gains by scoring high in general.
    scores -= scores.mean(axis=0)
    scores -= (scores @ shares)[:, None]
    labels = np.searchsorted(known, day.labels)
    own, *moved = (scores[np.arange(len(day)), np.roll(labels, by)] for by in (0, 1, -1))
    by_group = np.bincount(np.unique(day.groups, return_inverse=True)[1], own - own.mean())
    by_chance = (scores**2 @ shares).sum()
    error = np.sqrt(max((by_group**2).sum(), by_chance)) / len(day)
    promised = (special.softmax(scores + np.log(shares), axis=1) * scores).sum(axis=1).mean()
    return Link(
        float(own.mean()), float(error), float(promised), len(day), float(max(map(np.mean, moved)))
    )


def usual_strength(link: Link, others: Sequence[Link]) -> float:
    """The strength that a day should have, given the reference days' links and its own inputs."""
    promised = _median([each.promised for each in others], others)
    usual = _median([each.strength for each in others], others)
    return usual * min(1, link.promised / promised) if promised > 0 else 0


def is_broken(link: Link, others: Sequence[Link]) -> bool:
    """Whether a link is far below those of the reference days, by more than chance allows."""
    if not others or (usual := usual_strength(link, others)) <= 0:
        return False
    typical = _median([each.strength for each in others], others)
    spread = 1.48 * _median([abs(each.strength / typical - 1) for each in others], others)
    limit = np.clip(np.exp(-_USUAL_RANGE * spread), _LOWEST_LIMIT, _HIGHEST_LIMIT)
    return link.is_shifted or link.strength < min(limit * usual, usual - _SIGNIFICANT * link.error)


def _scores(
    day: Sample, reference: Sample, intents: NDArray[np.intp], without: tuple[int, ...]
) -> NDArray[np.float64]:
    """How much likelier each row's inputs make each of `intents`, as a log ratio."""
    rows = np.arange(len(reference))
    shape = len(reference), len(reference.intents)
    labels = sparse.csc_array((np.ones(len(rows), np.float32), (rows, reference.labels)), shape)
    used = np.flatnonzero(
        (day.input_counts * reference.input_counts > 0) & ~np.isin(day.columns, without)
    )
    inputs, together = day.inputs[:, used], reference.inputs[:, used].T @ labels[:, intents]
    priors = _PRIOR_ROWS * reference.counts[intents] / len(reference)
    evidence = (together @ sparse.diags_array(1 / priors)).log1p()
    # Inputs repeat each other, so their evidence does not simply add up.
    damping = np.sqrt(np.maximum(1, np.diff(inputs.indptr)))
    return (inputs @ evidence).toarray() / damping[:, None]


def _median(values: list[float], links: Sequence[Link]) -> float:
    """The median over days, in which each counts by its rows."""
    weights = [max(1, each.rows) for each in links]
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
