"""Promotions, overrides and rollbacks."""

import json

import pytest

from askahead.errors import AskaheadError
from askahead.registry import promotion
from testkit.server import add_version
from testkit.shop import askahead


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


@pytest.mark.slow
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
