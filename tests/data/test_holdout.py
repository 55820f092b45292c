"""The size of a candidate's holdout, and when there are too few rows for one."""

import pytest

from askahead.data.holdout import HoldoutPlan, RowCounts, Shortage, Supply, plan_holdout
from askahead.data.split import BY_TIME
from askahead.ingest.ingest import ingest
from testkit.shop import Shop, day

MIN_ROWS = 100
CAUSES = {
    "drift": {"drifted": True, "for_drift": True},
    "forced during drift": {"drifted": True, "for_drift": False},
    "forced": {"drifted": False, "for_drift": False},
}


def plan(rows, cause="forced", live="v1", min_rows=MIN_ROWS):
    return plan_holdout(rows, min_rows, live, **CAUSES[cause])


def counts(window, untrained, since_drift=0, **more):
    """None of the labels are clicks."""
    supply = Supply(untrained, since_drift)
    return RowCounts(window, unbiased=supply, with_clicks=supply, **more)


def sized(expected, live="v1"):
    return expected if isinstance(expected, Shortage) else HoldoutPlan(expected, live)


@pytest.mark.parametrize(
    ("window", "undated", "expected"),
    [
        pytest.param(199, 0, Shortage(199, 200), id="it takes twice the minimum"),
        pytest.param(200, 0, 100, id="never under the minimum"),
        pytest.param(2_000, 0, 500, id="a quarter"),
        pytest.param(2_000, 1_000, 500, id="half undated is still a quarter"),
        pytest.param(2_000, 1_001, 300, id="mostly undated takes 15 percent"),
        pytest.param(20_000, 0, 1_000, id="a thousand is enough"),
        pytest.param(500_000, 0, 10_000, id="or 2 percent of a large window"),
    ],
)
def test_a_first_model(window, undated, expected):
    assert plan(RowCounts(window, undated), live=None) == sized(expected, live=None)


@pytest.mark.parametrize(
    ("cause", "rows", "expected"),
    [
        # With no drift, it takes half of the rows that the live model has not trained on.
        ("forced", counts(5_000, 99), Shortage(99, 100)),
        ("forced", counts(5_000, 100), 100),
        ("forced", counts(5_000, 600), 300),
        ("forced", counts(5_000, 4_000), 1_000),
        ("forced", counts(100_000, 50_000), 2_000),
        # The minimum is left over to train on.
        ("forced", counts(199, 199), Shortage(99, 100)),
        ("forced", counts(50, 50), Shortage(0, 100)),
        ("forced", counts(500, 500), 200),
        # After drift only the rows since then count, and some are left to train on.
        ("drift", counts(5_000, 900, 149), Shortage(149, 150)),
        ("drift", counts(5_000, 900, 150), 100),
        ("drift", counts(5_000, 900, 500), 250),
        ("drift", counts(5_000, 300, 500), 150),
        # A run with another cause prefers those rows, but does not wait for them.
        ("forced during drift", counts(5_000, 900, 500), 250),
        ("forced during drift", counts(5_000, 900, 100), 100),
        ("forced during drift", counts(5_000, 900, 99), 450),
        ("forced during drift", counts(5_000, 99, 99), Shortage(99, 100)),
    ],
)
def test_dated_rows(cause, rows, expected):
    assert plan(rows, cause) == sized(expected)


@pytest.mark.parametrize(
    ("cause", "untrained", "more", "expected"),
    [
        # No night will bring more rows, so half of the minimum will do.
        ("forced", 49, {}, Shortage(49, 50)),
        ("forced", 50, {}, 100),
        # It takes all untrained rows, up to 15 percent of the window.
        ("forced", 240, {}, 240),
        ("forced", 1_200, {}, 300),
        # Drift counts as an edit only if undated rows were added.
        ("drift", 240, {"added": 1}, 240),
        ("drift", 240, {}, Shortage(0, 150)),
        # Beside enough dated rows, the rules for those apply.
        ("forced", 240, {"logged": 199}, 240),
        ("forced", 240, {"logged": 200}, 120),
    ],
)
def test_undated_rows(cause, untrained, more, expected):
    assert plan(counts(2_000, untrained, undated=1_500, **more), cause) == sized(expected)


def test_undated_rows_have_a_floor_whatever_the_spec_says():
    assert plan(counts(40, 9, undated=40), min_rows=10) == Shortage(9, 10)


@pytest.mark.parametrize(
    ("unbiased", "with_clicks", "expected"),
    [
        (150, 900, HoldoutPlan(100, "v1")),
        (149, 900, HoldoutPlan(450, "v1", needs_canary=True)),
        (20, 149, Shortage(149, 150)),
    ],
)
def test_clicks_are_taken_only_for_want_of_other_labels(unbiased, with_clicks, expected):
    rows = RowCounts(5_000, unbiased=Supply(900, unbiased), with_clicks=Supply(900, with_clicks))
    assert plan(rows, "drift") == expected


@pytest.mark.parametrize(
    ("affordable", "expected"),
    [
        (900, HoldoutPlan(450, "v1")),
        (100, HoldoutPlan(100, "v1")),
        (99, HoldoutPlan(450, "v1", needs_canary=True)),
    ],
)
def test_a_holdout_that_would_cost_days_of_clicks_shrinks_or_gives_way(affordable, expected):
    assert plan(counts(5_000, 900, 900, affordable=affordable), "drift") == expected


def test_the_live_model_is_no_rival_on_clicks():
    assert [HoldoutPlan(100, "v1", clicks).rival for clicks in (False, True)] == ["v1", None]


@pytest.mark.parametrize(
    ("training", "expected"),
    [({}, 150), ({"fill_window_to": 120}, 120), ({"window_days": 90}, 50)],
    ids=["as far as there are rows", "no further than it must", "not if the spec has a window"],
)
def test_a_thin_window_is_filled_up_with_the_newest_older_rows(tmp_path, training, expected):
    shop = Shop(tmp_path).log_days([0, 100, 200], rows=50).configure(training=training)
    spec, snapshot = shop.task.spec, ingest(shop.task, day(200), tmp_path / "snapshot")
    split = HoldoutPlan(20, None).split(snapshot, spec, BY_TIME, None)
    rows = sorted([*split.train, *split.dev, *split.holdout])
    assert rows == list(range(150 - expected, 150))
    assert RowCounts.of(snapshot, spec).window == expected
    assert snapshot.examples.feature("tier").null_count == 0
