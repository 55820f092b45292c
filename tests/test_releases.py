"""Promotions, rollbacks, and the canary's test."""

import datetime as dt
import json
from collections import Counter

import numpy as np
import pytest

from askahead.errors import AskaheadError, Refusal
from askahead.registry import promotion
from askahead.registry.ab_test import Lead, in_canary
from askahead.registry.canary import conclusion
from benchmarks.canary import daily_looks, first_call
from tests.server import add_version, eventually, post, query_for, records, scramble
from tests.shop import SALE, askahead, day

SUGGEST = "/v1/models/shop/suggest"


def test_a_person_promotes_overrides_and_rolls_back_and_all_is_audited(live_shop):
    spec, first = live_shop.spec_path, live_shop.store.live().version
    good, bad = add_version(live_shop, "good"), add_version(live_shop, "bad", passed=False)
    assert askahead("promote", spec, good).returncode == 0
    refused = askahead("promote", spec, bad, "--override")
    assert (refused.returncode, "--reason" in refused.stderr) == (2, True)
    askahead("promote", spec, bad, "--override", "--reason", "the holdout is mislabelled")
    askahead("rollback", spec, "--reason", "it was not")
    promotion.rollback(live_shop.store, None)
    status = json.loads(askahead("status", spec, "--json").stdout)
    assert [(move["action"], move["version"], move["reason"]) for move in status["audit"][1:]] == [
        ("promote", good, ""),
        ("override", bad, "the holdout is mislabelled"),
        ("rollback", good, "it was not"),
        ("rollback", first, ""),
    ]
    assert status["live_version"] == first


def test_a_move_that_cannot_be_made_changes_nothing(live_shop):
    store = live_shop.store
    add_version(live_shop, "bad", passed=False)
    store.storage.write(f"versions/{add_version(live_shop, 'altered')}/model.onnx", b"")
    before = live_shop.stored()
    for attempt, message in [
        (lambda: promotion.rollback(store, None), "No earlier version"),
        (lambda: promotion.promote(store, "../bda", None), "no version '../bda'"),
        (lambda: promotion.promote(store, "bad", "a reason alone"), "failed the gate"),
        (lambda: promotion.promote(store, "altered", None), "does not match its checksum"),
        (lambda: promotion.start_canary(store, "bad", 0.1, None), "failed the gate"),
        (lambda: promotion.start_canary(store, store.live().version, 0.1, None), "beside another"),
        (lambda: promotion.stop_canary(store, None), "No canary"),
    ]:
        with pytest.raises(AskaheadError, match=message):
            attempt()
    assert live_shop.stored() == before


def test_manual_approval_holds_even_a_first_model_and_does_not_retrain_meanwhile(shop):
    record = shop.configure(release={"approval": "manual"}).night(6)
    assert (record.outcome, record.live_version) == ("pending", None)
    assert shop.log_days([7]).night(7).decision.rule == "tried_recently"
    promotion.promote(shop.store, record.candidate_version, None)
    assert shop.night(7).decision.rule == "quiet"


def test_after_a_rollback_a_passing_candidate_waits_for_a_person(live_shop):
    promotion.promote(live_shop.store, add_version(live_shop, "regretted"), None)
    promotion.rollback(live_shop.store, None)
    record = live_shop.log_days([7], {"wallet": "payment_help"}).night(7)
    assert (record.outcome, "after a rollback" in record.explanation) == ("pending", True)
    promotion.promote(live_shop.store, record.candidate_version, None)
    assert not live_shop.store.pointer().is_held


def test_a_canary_keeps_its_users_and_is_withdrawn_when_clearly_worse(live_shop, serve):
    client, live = serve(live_shop), live_shop.store.live().version
    askahead(
        "canary",
        "start",
        live_shop.spec_path,
        add_version(live_shop, "worse", scramble),
        "--share=0.3",
    )
    eventually(
        lambda: any(post(client, SUGGEST, user_id=n)["version"] == "worse" for n in range(30))
    )
    first, again = (
        [post(client, SUGGEST, user_id=n)["version"] for n in range(25)] for _ in range(2)
    )
    assert first == again
    assert {post(client, SUGGEST)["version"] for _ in range(20)} == {live}
    for row in records(live_shop._bot.day(day(7), 400, SALE)[0]):
        reply = post(client, SUGGEST, **query_for(row))
        clicked = row["intent"] in [each["intent"] for each in reply["intents"]]
        feedback = {"satisfied": clicked, "intent": row["intent"] if clicked else None}
        post(client, "/v1/feedback", request_id=reply["request_id"], **feedback)
    eventually(lambda: not live_shop.store.pointer().canary)
    pointer = live_shop.store.pointer()
    assert (pointer.version, pointer.audit[-1].action) == (live, "withdraw")
    report = json.loads(askahead("canary", "report", live_shop.spec_path, "--json").stdout)
    assert (report["running"], report["candidate"]) == (False, "worse")
    assert report["metrics"]["satisfaction"]["high"] < 0 < report["metrics"]["accuracy"]["live"]


def test_the_night_ends_a_canary_that_has_run_its_time(live_shop):
    promotion.start_canary(live_shop.store, add_version(live_shop, "untried"), 0.1, None)
    assert live_shop.night(6).steps[0].summary == "it goes on"
    record = live_shop.configure(release={"canary_days": 1e-9}).night(6)
    assert "not shown to be as good" in record.steps[0].summary
    assert live_shop.store.pointer().canary is None


def test_shares_are_as_asked_and_a_larger_one_keeps_its_users():
    tenth, half = (
        {n for n in range(5_000) if in_canary("x", str(n), share)} for share in (0.1, 0.5)
    )
    assert tenth < half
    assert (len(tenth), len(half)) == pytest.approx((500, 2_500), abs=90)


def test_daily_looks_find_a_5_percent_lift_and_seldom_tell_equals_apart():
    def verdicts(lift, trials, share):
        looks = (
            daily_looks(lift, np.random.default_rng(seed), 14, share) for seed in range(trials)
        )
        return Counter((first_call(each) or (0, "alike"))[1] for each in looks)

    assert verdicts(0.05, 10, 0.5)["better"] >= 9
    assert verdicts(0, 40, 0.1)["alike"] >= 38


def test_an_equal_candidate_goes_live_only_when_its_time_is_up(live_shop):
    *_, look = daily_looks(0, np.random.default_rng(0), days=14, share=0.5)
    assert conclusion(live_shop.task.spec, "click_through", look, dt.timedelta(13)) is None
    assert conclusion(live_shop.task.spec, "click_through", look, dt.timedelta(14))[0] == "promote"
    look.metrics["satisfaction"] = Lead(live=0.9, candidate=0.5)
    assert conclusion(live_shop.task.spec, "click_through", look, dt.timedelta(14))[0] == "withdraw"


@pytest.mark.parametrize(
    ("database", "message"),
    [("postgresql://me:hunter2@db/x", "PGPASSWORD"), ("mysql://db/x", "use a postgresql")],
)
def test_a_database_url_with_a_password_is_refused_without_repeating_it(shop, database, message):
    with pytest.raises(Refusal, match=message) as refusal:
        assert shop.configure(serving={"database": database}).task
    assert "hunter2" not in str(refusal.value)
