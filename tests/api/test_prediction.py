import numpy as np
import pandas as pd
import pytest

from askahead.api.prediction import evaluate, predict
from askahead.errors import Refusal
from askahead.tasks.interpret.inference.interpreter import Interpreter


def predicted(shop, rows, top_k=6):
    rows.to_parquet(shop.folder / "input.parquet")
    return predict(shop.task, str(shop.folder / "input.parquet"), top_k).to_pandas()


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, atol=1e-6)


@pytest.fixture
def shop(live_shop):
    return live_shop.log_days([7, 8])


def test_one_row_for_each_row_in_the_inputs_order(shop):
    rows = shop.rows(7).sample(40, random_state=0, replace=True).drop(columns="intent")
    result = predicted(shop, rows, top_k=2)
    ids = ["request_id", "user_id", "timestamp"]
    assert list(result) == [*ids, "intent_1", "intent_2", "score_1", "score_2"]
    assert list(result["request_id"]) == list(rows["request_id"])
    assert (result["score_1"] >= result["score_2"]).all()


def test_deleting_a_rows_own_record_and_all_that_follows_changes_no_score(shop):
    row = shop.rows(7)[250:251]
    events = pd.read_parquet(shop.log(7, "events"))
    at_that_instant = row[["user_id", "timestamp"]].assign(event="view_refund")
    pd.concat([events, at_that_instant]).to_parquet(shop.log(7, "events"))
    before = predicted(shop, row, top_k=100)

    for table in ("requests", "events"):
        shop.log(8, table).unlink()
        rows = pd.read_parquet(shop.log(7, table))
        rows[rows["timestamp"] < row["timestamp"].item()].to_parquet(shop.log(7, table))
    assert_same(predicted(shop, row.drop(columns="intent"), top_k=100), before)


def test_a_rows_own_record_is_not_history_in_another_format(shop):
    rows = shop.rows(8)[:20].drop_duplicates("user_id")
    rows["timestamp"] = rows["timestamp"].dt.tz_localize(None) + pd.Timedelta(999, "ns")
    shop.log(8).unlink()
    before = predicted(shop, rows)
    rows.to_csv(shop.log(8).with_suffix(".csv"))
    assert_same(predicted(shop, rows), before)


def test_an_event_with_a_bare_date_counts_from_the_next_day(shop):
    rows = pd.DataFrame({"user_id": "new", "timestamp": ["2026-03-09 15:00", "2026-03-10"]})
    before = predicted(shop, rows)
    (shop.folder / "events/dates.csv").write_text(
        "user_id,timestamp,event\nnew,2026-03-09,view_refund"
    )
    assert list(predicted(shop, rows)["score_1"] == before["score_1"]) == [True, False]


@pytest.mark.parametrize("table", ["requests", "events"])
def test_what_came_before_does_count(shop, table):
    rows = shop.rows(8)[:20]
    before = predicted(shop, rows)
    shop.log(7, table).unlink()
    assert not np.allclose(predicted(shop, rows)["score_1"], before["score_1"], atol=1e-4)


def test_column_order_unseen_features_and_other_rows_change_nothing(shop):
    rows = shop.rows(7)
    plain = predicted(shop, rows)
    assert_same(predicted(shop, rows[rows.columns[::-1]].assign(never_seen="x")), plain)
    assert_same(predicted(shop, rows[:1]), plain[:1])


def test_an_unseen_value_is_the_same_as_an_absent_or_retired_one(shop):
    rows = shop.rows(7)[:20]
    retired = predicted(shop, rows.drop(columns="tier"))
    assert_same(predicted(shop, rows.assign(tier="unheard of")), retired)
    assert_same(predicted(shop, rows.assign(tier=None)), retired)
    assert not predicted(shop, rows).equals(retired)


def test_a_stranger_with_no_features_gets_probabilities(shop):
    rows = pd.DataFrame({"user_id": ["stranger", None], "timestamp": "2026-03-09"})
    assert predicted(shop, rows, 1000).filter(like="score").sum(axis=1).tolist() == pytest.approx(
        [1, 1]
    )


def test_evaluate_agrees_with_predict(shop):
    rows = shop.rows(7)
    hits = predicted(shop, rows).filter(like="intent_").eq(rows["intent"], axis=0)
    metrics = evaluate(shop.task, str(shop.log(7))).metrics
    assert metrics["hr@1"] == hits["intent_1"].mean()
    assert metrics["hr@6"] == hits.any(axis=1).mean()


def test_evaluate_needs_labels(shop):
    shop.rows(7).assign(intent=None).to_csv(shop.folder / "blank.csv")
    with pytest.raises(Refusal, match=r"No row of .* has an intent"):
        evaluate(shop.task, str(shop.folder / "blank.csv"))


def test_a_large_table_is_scored_in_parts_with_the_same_result(shop, monkeypatch):
    shop.rows(7).replace({"intent": {"order_status": "brand new"}}).to_parquet(shop.log(7))
    rows = pd.concat([shop.rows(7)[:30], shop.rows(8)[:30]])
    whole = predicted(shop, rows, top_k=100)
    monkeypatch.setattr("askahead.tasks.suggest.scorers._ROWS_ENCODED_AT_ONCE", 25)
    assert_same(predicted(shop, rows, top_k=100), whole)


def test_turns_are_scored_in_small_batches_and_keep_their_context(live_bot, monkeypatch):
    turns, sizes, logits = live_bot.rows(6), [], Interpreter.logits
    whole = live_bot.predict(turns, top_k=1)
    for name, size in {"ROWS_READ_AT_ONCE": 50, "BATCH_SIZE": 7, "_SCORES_AT_ONCE": 1}.items():
        monkeypatch.setattr(f"askahead.tasks.interpret.inference.scorers.{name}", size)
    monkeypatch.setattr(
        Interpreter, "logits", lambda *a: sizes.append(len(found := logits(*a))) or found
    )
    pd.testing.assert_frame_equal(live_bot.predict(turns, top_k=1), whole, atol=1e-4)
    assert max(sizes) == 7
