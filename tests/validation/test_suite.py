import numpy as np
import pandas as pd
import pytest

from askahead.ingest.ingest import ingest
from askahead.validation.expected_rows import rows_were_due
from askahead.validation.suite import validate
from testkit.shop import day


def problems(shop, number=6):
    snapshot = ingest(shop.task, day(number), shop.folder / "snapshot")
    return " ".join(
        check.problem for check in validate(shop.task, snapshot).checks if check.problem
    )


def test_unlabelled_rows_null_columns_ids_and_a_rare_telling_feature_pass(shop):
    def untidy(rows):
        return rows.assign(
            intent=rows["intent"].where(rows.index % 3 > 0),
            user_id=rows["user_id"].where(rows.index % 7 > 0),
            nothing=None,
            session=rows["request_id"],
            error_code=rows["intent"].where(rows.index % 10 == 0),
        )

    assert problems(shop.log_days(range(7), edit=untidy)) == ""


def test_an_empty_day_on_which_rows_were_due(shop):
    assert "no rows on 2026-03-09, though rows were due" in problems(shop, 7)


def test_too_few_labelled_rows(shop):
    shop.log_days(range(7), edit=lambda r: r.assign(intent=r["intent"].where(r.index < 10)))
    assert "has 70 rows with an intent" in problems(shop)


def test_a_single_intent(shop):
    shop.log_days(range(7), edit=lambda rows: rows.assign(intent="help"))
    assert "has 1 distinct values" in problems(shop)


def test_rows_that_differ_under_one_id(shop):
    shop.log_days([6], edit=lambda rows: pd.concat([rows, rows[:1].assign(tier="other")]))
    assert "share a request_id with a row that differs: 20260308-0" in problems(shop)


def test_an_id_is_no_intent(shop):
    shop.log_days(range(7), edit=lambda rows: rows.assign(intent=rows["request_id"]))
    assert "has 3,500 distinct values" in problems(shop)


def test_a_declared_column_may_be_gone_but_not_misspelt(shop):
    assert problems(shop.configure(features={"ignore": ["retired", "sale2", "tier"]})) == ""
    assert "Did you mean 'channel'?" in problems(shop.configure(features={"ignore": ["chanel"]}))


def test_a_misspelt_slice(shop):
    assert "Did you mean 'tier'?" in problems(shop.configure(gate={"slices": ["teir"]}))


@pytest.mark.parametrize("days", [range(7), [6]], ids=["all along", "since today"])
def test_a_leak_stops_the_run_until_the_spec_deals_with_it(shop, days):
    def leak(rows):
        return rows.assign(Queue=np.where(rows.index % 100, "q-" + rows["intent"], "general"))

    shop.log_days(days, edit=leak)
    assert "'Queue' all but determines the intent" in problems(shop)
    for remedy in ("ignore", "not_leaks"):
        assert problems(shop.configure(features={remedy: ["Queue"]})) == ""


@pytest.mark.parametrize(
    ("weekend_rows", "last", "date", "due"),
    [
        (0, 18, 18, False),
        (0, 18, 19, False),
        (0, 18, 20, False),
        (0, 18, 21, True),
        (0, 17, 18, True),
        (2, 18, 19, False),
        (50, 18, 19, True),
        (0, 18, 4001, True),
        (0, 4, 5, False),
        (0, 2, 3, True),
    ],
)
def test_rows_are_due_where_that_weekday_usually_has_them(weekend_rows, last, date, due):
    counts = {day(n): 300 if n % 7 < 5 else weekend_rows for n in range(last + 1)}
    assert rows_were_due({d: rows for d, rows in counts.items() if rows}, day(date)) == due
