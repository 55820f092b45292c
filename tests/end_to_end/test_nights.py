"""What a night decides and ships."""

import shutil

import numpy as np
import pandas as pd
import pytest

from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.night.conclusion import outcome_of
from askahead.records.evaluation import Check, Verdict
from askahead.records.training import TrainingSummary
from testkit.label_faults import in_table, shuffled
from testkit.shop import SALE, SMALL_MODEL, day

pytestmark = pytest.mark.slow

WALLET = {"wallet": "payment_help"}
shuffle_labels = in_table(shuffled)


def failures(record):
    return [check.name for check in record.verdict.failures]


def test_a_quiet_night_trains_nothing(live_shop):
    stored = live_shop.log_days([7]).stored()
    record = live_shop.night(7)
    assert (record.outcome, record.decision.rule, record.training) == ("skipped", "quiet", None)
    assert live_shop.stored() == stored


def test_drift_retrains_on_some_of_its_rows_and_is_judged_on_rows_that_nobody_saw(live_shop):
    first, seen = live_shop.store.live(), {}

    def look(artifacts):
        snapshot, split = Snapshot(artifacts / "snapshot"), Split.load(artifacts / "split")
        seen.update({name: snapshot.examples.times[rows] for name, rows in vars(split).items()})

    record = live_shop.log_days([7, 8], WALLET).night(7, before={"train": look})
    assert (record.outcome, record.decision.rule) == ("promoted", "drift")
    assert {"sale", "wallet"} <= set(record.drifted)
    assert (
        seen["holdout"].min() >= max(seen["train"].max(), seen["dev"].max()) > first.trained_until
    )
    assert (seen["train"] >= pd.Timestamp(day(7)).value // 1000).sum() > 200
    assert live_shop.store.pointer().audit[-1].previous == first.version
    assert live_shop.night(8).decision.rule == "quiet"


def test_a_launch_that_a_model_met_only_in_its_holdout_is_drift(shop):
    shop.log_days([5, 6, 7, 8], SALE | WALLET, rows=300)
    assert shop.night(6).outcome == "promoted"
    record = shop.night(7)
    assert ("wallet" in record.drifted, record.outcome) == (True, "promoted")
    assert shop.night(8).drifted == []


def test_a_first_model_on_shuffled_labels_is_rejected(shop):
    record = shop.log_days(range(7), edit=shuffle_labels).night(6)
    assert (record.outcome, failures(record)) == ("rejected", ["Clearly beats popularity"])
    assert shop.store.live() is None


def with_another_week(shop, edit):
    """Replace the live model's days by later ones. Rewriting them would call for a repair."""
    for number in range(7):
        shop.log(number).unlink()
    return shop.log_days(range(7, 14), edit=edit).rule("include", 7, 14)


@pytest.mark.parametrize("is_repair", [False, True])
def test_a_model_on_shuffled_labels_leaves_the_live_one_untouched(live_shop, is_repair):
    stored, last = live_shop.stored(), 7 if is_repair else 14
    if is_repair:
        live_shop.log_days(range(7), edit=shuffle_labels)
    else:
        with_another_week(live_shop, shuffle_labels)
    live_shop.log_days([last], rows=1000)
    record = live_shop.night(last, force=True)
    assert record.outcome == "rejected"
    assert "Keeps up with the live model" in failures(record)
    assert stored.items() < live_shop.stored().items()


@pytest.mark.parametrize("is_repair", [False, True])
def test_a_model_that_is_better_overall_but_worse_on_a_slice_is_rejected(shop, is_repair):
    def new_world(rows, mislabel):
        abroad = rows["region"] == "abroad"
        intent = rows["intent"].where(abroad, "new_" + rows["intent"])
        return rows.assign(intent=intent.mask(abroad & mislabel, "wrong"))

    # With fresh counts, the live model would follow the new labels too, wrong ones and all.
    shop.configure(gate={"slices": ["Region"]}, model=SMALL_MODEL | {"fresh_counts": False})
    assert shop.night(6).outcome == "promoted"
    if is_repair:
        shop.log_days(range(7), edit=lambda rows: new_world(rows, True))
    else:
        with_another_week(shop, lambda rows: new_world(rows, True))
    last = 7 if is_repair else 14
    shop.log_days([last], rows=1000, edit=lambda rows: new_world(rows, rows.index < 500))
    record = shop.night(last)
    assert record.evaluation.is_repair == is_repair
    assert record.evaluation.against_live[0].low > 0
    assert record.outcome == "rejected"
    assert "Not significantly worse in MRR@6 on Region = abroad" in failures(record)
    assert record.live_version == record.decision.live_version


def test_a_bundle_that_disagrees_with_its_model_is_rejected(shop):
    def disagree(artifacts):
        summary = TrainingSummary.load(artifacts / "training")
        summary.model_copy(update={"export_error": np.nan}).save(artifacts / "training")

    record = shop.night(6, before={"gate": disagree})
    assert failures(record) == ["The bundle agrees with the trained model"]
    assert shop.store.live() is None


def test_no_verdict_is_not_a_pass():
    passing = Check(name="", measure="", value=1, must_be=">", limit=0)
    assert (Verdict(checks=[]).passed, Verdict(checks=[passing]).passed) == (False, True)


def test_after_a_rejection_the_same_drift_waits_for_twice_the_rows(live_shop):
    live_shop.configure(gate={"floors": {"hr@1": 0.99}}).log_days([7], WALLET)
    assert failures(live_shop.night(7)) == ["Reaches the floor for HR@1"]
    live_shop.log_days([8, 9], WALLET, rows=300)
    waiting = live_shop.night(8)
    assert (waiting.outcome, waiting.decision.rule) == ("skipped", "tried_recently")
    assert "800 of 1,000" in waiting.explanation
    assert live_shop.night(9).decision.retrain


def test_drift_on_too_few_rows_waits_until_there_are_enough(live_shop):
    live_shop.log_days([7, 9], WALLET, rows=110).log_days([8], {}, rows=1)
    waiting = live_shop.night(7)
    assert (waiting.outcome, waiting.decision.rule) == ("skipped", "too_few_rows")
    assert "takes 150 new labelled rows, and there are 110" in waiting.explanation
    assert live_shop.night(8).drifted == []
    assert live_shop.night(9).decision.holdout_rows == 110


def test_labels_that_come_a_day_late_are_still_checked(live_shop):
    live_shop.log_days([7], edit=lambda rows: rows.assign(intent="new_" + rows["intent"]))
    live_shop.rule("include", 7).log_days([8], edit=lambda rows: rows.assign(intent=None))
    assert sorted(live_shop.night(8).drifted) == ["(intents)", "(live model)"]


def test_a_model_that_loses_to_counting_has_drifted_though_its_holdout_was_no_better(shop):
    def outage(rows):
        return rows.assign(intent=rows["intent"].mask(rows.index % 2 == 0, "outage"))

    shop.rule("include", 6, 7)
    assert shop.log_days([6, 7], edit=outage, rows=850).night(6).outcome == "promoted"
    changes = {f.name: f.change for f in shop.night(7).drift.findings if f.drifted}
    assert changes["(live model)"] == "scores below counting"


def test_a_long_window_holds_no_day_that_the_live_model_has_seen(live_shop):
    record = live_shop.configure(drift={"window_days": 4}).log_days([7]).night(7)
    assert (record.drift.first_day, record.drift.rows) == (day(7), 500)


def test_slices_follow_the_declared_kind(live_shop):
    live_shop.configure(gate={"slices": ["tags"]}, features={"multi_valued": ["tags"]})
    record = live_shop.log_days([7], edit=lambda rows: rows.assign(tags="a|b")).night(7)
    assert [each.rows_name for each in record.evaluation.against_live[-2:]] == [
        "tags = a",
        "tags = b",
    ]


@pytest.mark.parametrize(
    ("keys", "rule"),
    [
        ({"drift": {"max_model_age_days": 1}}, "too_old"),
        ({"model": SMALL_MODEL | {"preset": "paper"}}, "settings_changed"),
    ],
)
def test_other_reasons_to_retrain(live_shop, keys, rule):
    record = live_shop.configure(**keys).log_days([7]).night(7)
    assert record.decision.rule == rule
    assert record.candidate_version


def test_a_night_that_is_run_again_or_late_changes_nothing(live_shop):
    stored = live_shop.stored()
    assert live_shop.night(6).outcome == "skipped"
    assert live_shop.night(5, force=True).decision.rule == "live_is_newer"
    assert live_shop.stored() == stored


def test_a_candidate_does_not_displace_a_model_that_went_live_meanwhile(shop):
    record = shop.night(5, before={"deploy": lambda _: shop.night(6)})
    assert record.outcome == "pending"
    assert shop.store.live().date == day(6)


def test_a_run_that_died_after_moving_the_pointer_counts_as_promoted(live_shop):
    record = live_shop.night(6).model_copy(update={"decision": None, "outcome": None})
    pointer = live_shop.store.pointer()
    assert outcome_of(record, pointer) is None
    record.run_id = pointer.audit[0].run_id
    assert outcome_of(record, pointer) == "promoted"


def test_a_run_works_from_its_snapshot(shop):
    def remove_everything(_):
        shutil.rmtree(shop.folder / "requests")
        shop.configure(gate={"floors": {"hr@1": 0.99}})

    assert shop.night(6, before={"validate": remove_everything}).outcome == "promoted"


def test_a_bot_with_no_features_and_no_events_learns_its_users_habits(shop):
    shop.configure(data={"requests": "requests"})
    shop.log_days(range(8), edit=lambda rows: rows[["user_id", "timestamp", "intent"]])
    assert (shop.night(6).outcome, shop.night(7).outcome) == ("promoted", "skipped")


def test_a_silent_event_feed_is_drift(live_shop):
    live_shop.log_days([7]).log(7, "events").unlink()
    findings = live_shop.night(7).drift.findings
    assert ("(events)", "vanished") in [(f.name, f.change) for f in findings if f.drifted]


def test_a_quiet_weekend_is_skipped(shop):
    for weekend in (5, 6):
        shop.log(weekend).unlink()
    shop.log_days(range(7, 12))
    assert (shop.night(11).outcome, shop.night(12).outcome) == ("promoted", "skipped")


def test_drift_in_labels_that_lag_a_day_is_retrained_on_at_once(live_shop):
    live_shop.log_days([7], WALLET).log_days(
        [8], WALLET, edit=lambda rows: rows.assign(intent=None)
    )
    record = live_shop.night(8)
    assert "(intents)" in record.drifted
    assert (record.decision.rule, record.outcome) == ("drift", "promoted")
