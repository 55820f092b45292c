"""A/B figures whose intervals hold however often someone looks."""

import hashlib
from typing import NamedTuple

import numpy as np

from askahead.common.document import Document
from askahead.records.traffic import UserTotals

METRICS = {  # what is counted, and out of what
    "click_through": ("clicks", "requests"),
    "accuracy": ("right", "labelled"),
    "satisfaction": ("satisfied", "rated"),
}

_CHANCE = 0.05 / len(METRICS)  # that equal arms ever look different in one metric
_MIN_SUBJECTS = 30  # in each arm; on fewer, a variance is a guess
_TIGHTEST_AT = 2_000  # requests in the smaller arm


class Lead(Document):
    live: float | None
    candidate: float | None
    low: float | None = None
    high: float | None = None
    """`low` and `high` bound the candidate's lead, once both arms have enough users."""


class Experiment(Document):
    requests: dict[str, int]
    users: dict[str, int]
    metrics: dict[str, Lead]


class _Rate(NamedTuple):
    value: float | None
    variance: float
    subjects: int
    trials: int


def in_canary(experiment: str, subject: str, share: float) -> bool:
    """Each experiment draws its own users, and a larger share keeps those of a smaller."""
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
    """Users are what is drawn, and not their requests, so the variance is the delta method's."""
    columns = [(getattr(each, counted), getattr(each, out_of), each.how_many) for each in arm]
    hits, trials, weights = np.array(columns, float).reshape(-1, 3).T
    if not (total := weights @ trials):
        return _Rate(None, 0, 0, 0)
    value = weights @ hits / total
    # One imagined surprise, or an arm with no miss so far would look certain.
    variance = (weights @ (hits - value * trials) ** 2 + 1) / total**2
    return _Rate(value, variance, int(weights @ (trials > 0)), int(total))


def _lead(live: _Rate, candidate: _Rate) -> Lead:
    lead = Lead(live=live.value, candidate=candidate.value)
    if live.value is None or candidate.value is None:
        return lead
    smaller, larger = sorted([live, candidate], key=lambda rate: rate.trials)
    if min(live.subjects, candidate.subjects) >= _MIN_SUBJECTS:
        # A small arm's own variance is often too low by luck; the large one's is a check on it.
        variance = max(smaller.variance, larger.variance * larger.trials / smaller.trials)
        reach = np.sqrt(variance + larger.variance) * _standard_errors(smaller.trials)
        lead.low, lead.high = (candidate.value - live.value + sign * reach for sign in (-1, 1))
    return lead


def _standard_errors(trials: int) -> float:
    """Robbins's normal mixture: a bound that a random walk crosses, ever, with chance `_CHANCE`."""
    surprise = -2 * np.log(_CHANCE)
    spread = trials * (surprise + np.log(1 + surprise)) / _TIGHTEST_AT
    return float(np.sqrt((1 + 1 / spread) * (surprise + np.log(1 + spread))))
