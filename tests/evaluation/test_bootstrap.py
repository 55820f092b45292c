"""Bootstrap intervals for the difference between two models."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from askahead.data.snapshot import Table
from askahead.evaluation.bootstrap import paired_interval, resampling_groups


def test_the_interval_matches_theory_on_many_rows():
    differences = np.repeat([-1.0, 0, 1], [200, 1500, 300])
    half_width = 1.96 * differences.std() / np.sqrt(2000)
    expected = (0.05 - half_width, 0.05 + half_width)
    assert paired_interval(differences, 0.025, np.arange(len(differences))) == pytest.approx(
        expected, abs=0.002
    )


def test_a_few_rows_prove_nothing_but_a_dozen_can():
    assert paired_interval(np.full(2, -0.5), 0.005, np.arange(2))[1] >= 0
    assert paired_interval(np.full(12, -1.0), 0.005, np.arange(12))[1] < 0


def test_turns_of_one_conversation_count_as_one_piece_of_evidence():
    differences, conversations = np.repeat([-1.0, 0], [20, 180]), np.arange(200) // 10
    assert paired_interval(differences, 0.005, np.arange(len(differences)))[1] < 0
    assert paired_interval(differences, 0.005, conversations)[1] >= 0


def test_many_unequal_users_get_the_plain_bootstraps_interval_in_little_memory():
    random = np.random.default_rng(0)
    users = np.unique(np.minimum(random.zipf(1.2, 20_000), 3_000), return_inverse=True)[1]
    differences = (random.normal(0, 0.1, 3_000)[users] + random.normal(0, 0.2, 20_000)).clip(-1, 1)
    sums, rows = np.bincount(users, differences), np.bincount(users)
    resamples = (random.integers(len(rows), size=len(rows)) for _ in range(8_000))
    plain = np.quantile([sums[each].sum() / rows[each].sum() for each in resamples], [0.025, 0.975])
    tracemalloc.start()
    found, peak = paired_interval(differences, 0.025, users), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(plain, abs=0.04 * (plain[1] - plain[0]))
    assert peak < 30e6


@pytest.mark.parametrize(
    ("columns", "groups"),
    [
        pytest.param({"user_id": [*"aabbccddee"]}, 5, id="users"),
        pytest.param({"user_id": [*"aabbccddee"], "shop_id": [*"xyxxxxxxx", None]}, 7, id="shops"),
        pytest.param({"user_id": [*"aabbccdd", None, None]}, 6, id="some have none"),
        pytest.param({"user_id": ["anonymous"] * 10}, 10, id="one id for all"),
        pytest.param({"group_id": [1, 1, 1, 2, 2, 3, 4, 5, 6, 6]}, 6, id="conversations"),
    ],
)
def test_rows_are_resampled_by_user_within_a_shop(tmp_path, columns, groups):
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    assert len({*resampling_groups(Table(tmp_path / "t.parquet"), np.arange(10))}) == groups
