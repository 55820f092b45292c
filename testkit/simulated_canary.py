"""Simulated canary traffic, looked at once a day.

Users come back, some far more often than others, and each has their own click rate.
"""

from collections.abc import Iterator

import numpy as np

from askahead.records.traffic import UserTotals
from askahead.registry.ab_test import Experiment, compare_arms

USERS = 50_000
REQUESTS_A_DAY = 10_000


def daily_looks(
    lift: float, random: np.random.Generator, days: int, share: float = 0.1
) -> Iterator[Experiment]:
    """Half of the live model's requests get a click; `lift` is relative."""
    activity, in_canary = random.gamma(0.5, size=USERS), random.random(USERS) < share
    clicking = random.beta(4, 4, USERS) * (1 + lift * in_canary)
    totals = np.zeros((USERS, 6), np.int64)
    for _ in range(days):
        users = random.choice(USERS, REQUESTS_A_DAY, p=activity / activity.sum())
        click, first, rates, content = random.random((4, REQUESTS_A_DAY))
        clicked, rated = click < clicking[users], rates < 0.2
        outcome = [users >= 0, clicked, clicked, clicked & (first < 0.5), rated]
        np.add.at(totals, users, np.column_stack([*outcome, rated & (content < clicking[users])]))
        seen = totals[:, 0] > 0
        yield compare_arms(_alike(totals[seen & ~in_canary]), _alike(totals[seen & in_canary]))


def _alike(totals: np.ndarray) -> list[UserTotals]:
    keys = np.ravel_multi_index(totals.T, totals.max(axis=0) + 1)
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    return [UserTotals(*row) for row in np.column_stack([totals[firsts], counts]).tolist()]


def first_call(looks: Iterator[Experiment]) -> tuple[int, str] | None:
    """The first day on which any metric's interval leaves out zero, and on which side."""
    for day, look in enumerate(looks, start=1):
        for lead in look.metrics.values():
            if lead.low is not None and (lead.low > 0 or lead.high < 0):
                return day, "better" if lead.low > 0 else "worse"
    return None
