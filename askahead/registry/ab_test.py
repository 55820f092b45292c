"""A/B test statistics, with always-valid intervals that hold however often they are checked."""

import hashlib
from typing import NamedTuple

import numpy as np

from askahead.common.document import Document
from askahead.records.traffic import UserTotals

METRICS = {  # each rate's numerator and denominator
    "click_through": ("clicks", "requests"),
    "accuracy": ("right", "labelled"),
    "satisfaction": ("satisfied", "rated"),
}

_FALSE_ALARM_RATE = 0.05 / len(METRICS)  # for each metric, over the whole test
_MIN_USERS = 30  # in each arm; with fewer, the variance is unreliable
_TIGHTEST_AT = 2_000  # the intervals are tuned for this many requests in the smaller arm


class Lead(Document):
    """One metric's rate in each arm of a canary."""

    live: float | None
    candidate: float | None
    low: float | None = None
    high: float | None = None
    """`low` and `high` bound the candidate's rate minus the live one's, given enough users."""
    out_of: tuple[int, int] = (0, 0)
    """The number of requests that each rate counts: the live arm's, and the candidate's."""


class Experiment(Document):
    """The results of a canary. `requests` and `users` are keyed by arm."""

    requests: dict[str, int]
    users: dict[str, int]
    metrics: dict[str, Lead]


class _Rate(NamedTuple):
    value: float | None
    variance: float
    users: int
    trials: int


def in_canary(experiment: str, subject: str, share: float) -> bool:
    """Whether a user is sent to the canary.

    Each experiment draws its own users, and raising the share keeps those who are already in.
    """
    digest = hashlib.sha256(f"{experiment}/{subject}".encode()).digest()
    return int.from_bytes(digest[:8]) < share * 2**64


def compare_arms(live: list[UserTotals], candidate: list[UserTotals]) -> Experiment:
    arms = {"live": live, "candidate": candidate}
    return Experiment(
        requests={name: sum(s.requests * s.how_many for s in arm) for name, arm in arms.items()},
        users={name: sum(s.how_many for s in arm) for name, arm in arms.items()},
        metrics={
            name: _lead(_rate(live, *parts), _rate(candidate, *parts))
            for name, parts in METRICS.items()
        },
    )


def _rate(arm: list[UserTotals], counted: str, out_of: str) -> _Rate:
    """Compute one arm's rate. Users are randomised, not requests, hence the delta method."""
    columns = [(getattr(each, counted), getattr(each, out_of), each.how_many) for each in arm]
    hits, trials, weights = np.array(columns, float).reshape(-1, 3).T
    if not (total := weights @ trials):
        return _Rate(None, 0, 0, 0)
    value = weights @ hits / total
    # Add a pseudo-count, or an arm with no miss so far would have no variance.
    variance = (weights @ (hits - value * trials) ** 2 + 1) / total**2
    return _Rate(value, variance, int(weights @ (trials > 0)), int(total))


def _lead(live: _Rate, candidate: _Rate) -> Lead:
    lead = Lead(live=live.value, candidate=candidate.value, out_of=(live.trials, candidate.trials))
    if live.value is None or candidate.value is None:
        return lead
    smaller, larger = sorted([live, candidate], key=lambda rate: rate.trials)
    if min(live.users, candidate.users) >= _MIN_USERS:
        # A small arm's variance is often too low by chance, so the large arm's sets a floor.
        variance = max(smaller.variance, larger.variance * larger.trials / smaller.trials)
        half_width = np.sqrt(variance + larger.variance) * _standard_errors(smaller.trials)
        lead.low, lead.high = (candidate.value - live.value + sign * half_width for sign in (-1, 1))
    return lead


def _standard_errors(trials: int) -> float:
    """Return the interval's half-width in standard errors, by Robbins's normal mixture.

    A random walk ever crosses this bound with probability `_FALSE_ALARM_RATE`.
    """
    log_term = -2 * np.log(_FALSE_ALARM_RATE)
    spread = trials * (log_term + np.log(1 + log_term)) / _TIGHTEST_AT
    return float(np.sqrt((1 + 1 / spread) * (log_term + np.log(1 + spread))))
