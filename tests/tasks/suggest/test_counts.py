"""The counts themselves: what they hold, and which rows go into them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askahead.common.timeutil import DAY
from askahead.ingest.ingest import ingest
from askahead.tasks.suggest.blend.candidates import CountLookup, Requests
from askahead.tasks.suggest.blend.count_table import HALF_LIVES, CountTable
from askahead.tasks.suggest.blend.keys import Keys
from askahead.tasks.suggest.blend.ledger import Ledger
from askahead.tasks.suggest.counts import write_counts
from testkit.shop import Shop, day

INTENTS = list("abc")
rows = st.tuples(st.integers(0, 9), st.integers(0, 2), st.sets(st.integers(-2, 2)))


def keys_of(sets):
    digests = np.array([key for each in sets for key in sorted(each)], np.int64)
    return Keys(np.cumsum([0, *map(len, sets)]), digests, digests + 2)


@given(st.lists(rows, min_size=1), st.sets(st.integers(-2, 2)))
def test_a_candidates_counts_are_the_decayed_sums_of_its_rows(logged, asked):
    days, labels, sets = zip(*sorted(logged, key=lambda row: row[0]), strict=True)
    table = CountTable.of(INTENTS, np.array(labels), np.array(days) * DAY, keys_of(sets), {})
    counts, no_past = CountLookup(table, ["c", "z"], np.ones(2)), np.zeros((1, 1), np.int64)
    request = Requests(np.array([10 * DAY]), keys_of([asked]), no_past, no_past.astype("f4"))
    columns, inputs, _ = counts.candidates(request, np.full((1, 2), 0.5))

    def expected(intent, key=None):
        found = [d for d, n, keys in logged if INTENTS[n] == intent and key in (None, *keys)]
        return sum((0.5 ** ((max(days) - d) / HALF_LIVES) for d in found), np.zeros(4))

    assert {*counts.intents} == {"c", "z", *(INTENTS[n] for n in labels)}
    keys = [feature - 3 for feature in inputs["feature"][0] if feature]
    assert {*keys} == asked & set().union(*sets)
    for place, column in enumerate(columns[0][inputs["is_intent"][0]]):
        intent = counts.intents[column]
        assert inputs["overall"][0, place] == pytest.approx(expected(intent), rel=1e-5)
        for slot, key in enumerate(keys):
            assert inputs["keyed"][0, place, slot] == pytest.approx(expected(intent, key), rel=1e-5)


def test_amounts_that_are_close_share_a_key_and_ids_do_not():
    def key(cell, kind="auto"):
        return Keys.of_cells([{"f": cell}], {"f": 0}, {"f": kind}).digests.tolist()

    assert key("100.5") == key("101.25") != key("-100.5") != key("10.5")
    assert key("100") != key("101")
    assert key("100", "numeric") == key("101", "numeric") != key("0", "numeric")
    assert key("1.10", "categorical") != key("1.11", "categorical")


@pytest.mark.parametrize(("rows", "counted_day"), [(1, 0), (9, 0), (30, 100)])
def test_stray_labels_after_a_long_silence_do_not_age_the_counts(tmp_path, rows, counted_day):
    shop = Shop(tmp_path / "shop").log_days([0], rows=50).log_days([100], rows=rows)
    write_counts(shop.task.spec, ingest(shop.task, day(100), tmp_path / "s"), tmp_path / "memory")
    newest = pd.Timestamp(CountTable.load(tmp_path / "memory").newest, unit="us")
    assert newest.date() == day(counted_day)


def test_the_stored_counts_name_no_user_and_no_feature_value(tmp_path):
    shop = Shop(tmp_path / "shop")
    shop.log_days([0], rows=50, edit=lambda rows: rows.assign(street="Elm " + rows["user_id"]))
    write_counts(shop.task.spec, ingest(shop.task, day(0), tmp_path / "s"), tmp_path / "memory")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "memory").iterdir())
    assert len(CountTable.load(tmp_path / "memory").digests) > 40
    assert b"elm " not in stored.lower()
    assert b"user-" not in stored


@pytest.mark.parametrize(("most_rows", "counted"), [(50_000, 200), (70, 70)])
def test_a_later_night_finds_the_counts_that_the_memory_had(
    tmp_path, monkeypatch, most_rows, counted
):
    """The counts reach beyond the training window, into files whose features it does not need."""
    for module in ("blend.ledger", "task"):
        monkeypatch.setattr(f"askahead.tasks.suggest.{module}.COUNTED_ROWS", most_rows)
    shop = Shop(tmp_path / "shop").log_days([0, 10, 20, 30, 40, 50, 51, 52], rows=40)
    shop.configure(training={"window_days": 7}, drift={"reference_days": 7})
    task = shop.configure(model={"history_days": 45}).task
    write_counts(task.spec, ingest(task, day(50), tmp_path / "then"), tmp_path / "memory")
    then, later = CountTable.load(tmp_path / "memory"), ingest(task, day(52), tmp_path / "later")

    morning = np.datetime64(day(51))
    found = Ledger.of(task.spec, later.examples, np.array([morning])).before(task.spec, morning)
    np.testing.assert_equal(vars(found), vars(then))
    times = pd.concat(map(shop.rows, range(0, 51, 10)))["timestamp"].sort_values()[-counted:]
    total = (0.5 ** ((times.max() - times) / pd.Timedelta(days=90))).sum()
    assert then.overall[:, -1].sum() == pytest.approx(total)
    tier = Keys.of_cells([{"tier": "basic"}], {"tier": 0}, {}).digests
    basic = pd.concat(map(shop.rows, range(0, 51, 10))).sort_values("timestamp")[-counted:]
    ages = (times.max() - basic["timestamp"][basic["tier"] == "basic"]) / pd.Timedelta(days=90)
    assert then.totals[then.digests == tier, -1].item() == pytest.approx((0.5**ages).sum())
