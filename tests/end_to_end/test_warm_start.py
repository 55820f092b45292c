"""A retrain goes on from the live model, unless that would inherit something wrong."""

import numpy as np
import pytest

from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.registry.runs import Runs
from askahead.tasks.suggest.encoder import ENCODER_FILE, FeatureEncoder
from testkit.shop import command, day

pytestmark = pytest.mark.slow

WALLET = {"wallet": "payment_help"}


@pytest.fixture(autouse=True)
def _from_few_rows(monkeypatch):
    monkeypatch.setattr("askahead.tasks.suggest.warm_start.FEWEST_ROWS", 2_000)


def parts_of(shop, version):
    with shop.store.bundle(version) as bundle:
        return FeatureEncoder.load(bundle / ENCODER_FILE), IntentTree.load(bundle / TREE_FILE)


def with_a_new_intent(rows):
    return rows.assign(intent=rows["intent"].mask(rows["wallet"].notna(), "wallet_help"))


def test_a_warm_start_keeps_ids_learns_what_is_new_and_inherits_the_lineage(live_shop):
    parent = live_shop.store.live()
    live_shop.log(0).unlink()
    night = live_shop.log_days([7], WALLET, edit=with_a_new_intent).night(7)
    child = live_shop.store.live()
    assert (night.outcome, child.ancestors, child.afresh_on) == (
        "promoted",
        [parent.version],
        day(6),
    )

    (before, old_tree), (after, tree) = (parts_of(live_shop, v.version) for v in (parent, child))
    for listed in ("intents", "events", "vocabularies"):
        assert getattr(after, listed)[: len(getattr(before, listed))] == getattr(before, listed)
    assert "wallet_help" in after.intents[len(before.intents) :]
    assert after.instances_of({"wallet": "enrolled"})["wallet"]
    assert after.instances_of({"tier": "plus"}) == before.instances_of({"tier": "plus"})
    assert tree.levels[-1][: len(before.intents)] == old_tree.levels[-1]

    assert {day(0), day(7)} <= {*child.days}
    repair = live_shop.rule("exclude", 0).log_days([8], WALLET, edit=with_a_new_intent).night(8)
    repaired = live_shop.store.manifest(repair.candidate_version)
    assert (repair.decision.rule, repaired.ancestors, day(0) in repaired.days) == (
        "repair",
        [],
        False,
    )


def test_a_warm_start_begins_where_its_parent_ended(live_shop):
    first = live_shop.store.live().version
    trained = next(
        each for each in Runs(live_shop.store).newest_first() if each.candidate_version == first
    ).training
    warm = live_shop.log_days([7]).night(7, force=True).training
    assert warm.fit.epochs[0].train_loss < np.mean([e.train_loss for e in trained.fit.epochs[:2]])


@pytest.mark.parametrize("cause", ["forget", "a change of unit", "few rows"])
def test_a_retrain_starts_afresh_after(live_shop, cause):
    def in_cents(rows):
        return rows.assign(basket_value=rows["basket_value"] * 100)

    if cause == "forget":
        assert command("forget", live_shop.spec_path, "--user", "user-7").exit_code == 0
        live_shop.log_days([7])
    elif cause == "few rows":
        for number in range(4):
            live_shop.log(number).unlink()
        live_shop.log_days([7], rows=200)
    else:
        live_shop.log_days([7], rows=3_000, edit=in_cents)
    candidate = live_shop.store.manifest(live_shop.night(7, force=True).candidate_version)
    assert (candidate.ancestors, candidate.afresh_on) == ([], day(7))
