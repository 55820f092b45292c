"""Assigning users to a canary's arms, and comparing the arms."""

from collections import Counter

import numpy as np
import pytest

from askahead.registry.ab_test import in_canary
from testkit.simulated_canary import daily_looks, first_call


def test_shares_are_as_asked_and_a_larger_one_keeps_its_users():
    tenth, half = (
        {n for n in range(5_000) if in_canary("x", str(n), share)} for share in (0.1, 0.5)
    )
    assert tenth < half
    assert (len(tenth), len(half)) == pytest.approx((500, 2_500), abs=90)


@pytest.mark.slow
def test_daily_looks_find_a_5_percent_lift_and_seldom_tell_equals_apart():
    def verdicts(lift, trials, share):
        looks = (
            daily_looks(lift, np.random.default_rng(seed), 14, share) for seed in range(trials)
        )
        return Counter((first_call(each) or (0, "alike"))[1] for each in looks)

    assert verdicts(0.05, 10, 0.5)["better"] >= 9
    assert verdicts(0, 40, 0.1)["alike"] >= 38
