"""A day of bad labels never ships, and a model that has learned wrong rows is replaced."""

import pandas as pd
import pytest

from askahead.api.prediction import predict
from testkit.label_faults import in_table, overwritten, shuffled
from testkit.shop import day

pytestmark = pytest.mark.slow

OTHER = in_table(overwritten(0.4, "other"))


@pytest.mark.parametrize("kind", ["live_shop", "live_bot"])
def test_a_suspect_day_starts_no_retrain_and_enters_no_model(kind, request):
    shop = request.getfixturevalue(kind).log_days([7], edit=OTHER).log_days([8])
    night = shop.night(7)
    assert (night.outcome, night.drifted, night.labels.suspect_days) == ("skipped", [], [day(7)])

    shop.log_days([9])
    forced = shop.night(9, force=True)
    learned = shop.store.manifest(forced.candidate_version).days
    assert day(7) not in learned
    assert {day(6), day(8)} <= {*learned}
    with shop.store.bundle(forced.candidate_version) as bundle:
        assert b'"other"' not in (bundle / "tree.json").read_bytes()


def test_a_real_change_of_the_labels_ships_two_nights_later(live_shop):
    live_shop.log_days([7, 8, 9, 10], edit=OTHER)
    nights = [live_shop.night(number) for number in (7, 8, 9, 10)]
    assert [night.outcome for night in nights] == ["skipped", "skipped", "promoted", "skipped"]
    assert {day(7), day(8)} <= {*live_shop.store.live().days}


@pytest.mark.parametrize("remedy", ["correct", "exclude"])
@pytest.mark.parametrize("next_night", [7, 8])
def test_a_model_that_learned_a_bad_day_is_repaired(live_shop, remedy, next_night):
    live_shop.log_days([7], edit=OTHER).log_days([8]).rule("include", 7)
    assert live_shop.night(7).outcome == "promoted"
    assert day(7) in live_shop.store.live().days

    live_shop.log_days([7]) if remedy == "correct" else live_shop.rule("exclude", 7)
    night = live_shop.night(next_night)
    assert (night.decision.rule, night.outcome) == ("repair", "promoted")
    assert str(day(7)) in night.decision.reason
    suggested = predict(live_shop.task, str(live_shop.log(8)), 6).to_pandas()
    assert not (suggested == "other").any(axis=None)
    assert live_shop.night(8).outcome == "skipped"


def test_a_day_that_is_spoilt_after_it_was_learned_leaves_the_model_alone(live_shop):
    night = live_shop.log_days([2], edit=in_table(shuffled)).log_days([7]).night(7)
    assert (night.outcome, night.labels.suspect_days) == ("skipped", [day(2)])


def test_excluding_a_day_gets_a_night_past_a_broken_or_missing_export(live_shop):
    live_shop.log_days([7], edit=lambda rows: rows.assign(request_id="same"))
    assert live_shop.night(7).outcome == "failed"
    for number in (7, 8):
        live_shop.rule("exclude", number)
        night = live_shop.night(number, force=number == 8)
        assert (night.failure, night.labels.excluded) == (None, [day(7)])
    assert day(7) not in live_shop.store.manifest(night.candidate_version).days


@pytest.mark.parametrize("how", ["suspect", "excluded"])
def test_predict_reads_no_past_intent_from_a_day_that_is_set_aside(live_shop, how):
    def predictions():
        return predict(live_shop.task, str(live_shop.folder / "input.parquet"), 3).to_pandas()

    live_shop.log_days([7, 8]).rows(8).to_parquet(live_shop.folder / "input.parquet")
    live_shop.log(8).unlink()
    live_shop.log(7).unlink()
    without = predictions()
    live_shop.log_days([7], edit=in_table(shuffled))
    assert not predictions().equals(without)
    live_shop.night(7) if how == "suspect" else live_shop.rule("exclude", 7)
    pd.testing.assert_frame_equal(predictions(), without)
