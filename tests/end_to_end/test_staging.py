"""A version that staging trained, through its life in production."""

import json

import pytest

from askahead.errors import Refusal
from askahead.records.quotes import examples_in
from askahead.registry.memories import Memories
from askahead.registry.runs import Runs
from testkit.server import post, served
from testkit.shop import Shop, command, day
from testkit.traffic import SUGGEST

pytestmark = pytest.mark.slow

LAUNCH = {"wallet": "payment_help"}


def production_beside(staging, **keys):
    """Another store, with its own name, that reads the same export."""
    path = staging.spec_path.with_name("production.yaml")
    path.write_text(staging.spec_path.read_text())
    shop = Shop.of(path)
    return shop.configure(store="production", **keys)


def test_it_serves_as_in_staging_and_later_nights_build_on_it(live_shop):
    production, version = production_beside(live_shop), live_shop.store.live().version
    brought = command("promote", production.spec_path, version, "--from", live_shop.spec_path)
    assert (brought.stdout, brought.stderr) == (f"{version} is live.\n", "")
    user, answers = live_shop.rows(6)["user_id"].iloc[-1], []
    for shop in (live_shop, production):
        with served(shop) as client:
            asked = {"user_id": user, "features": {"tier": "plus"}, "timestamp": f"{day(7)}T09:00"}
            answers.append(post(client, SUGGEST, **asked))
    assert answers[1]["memory"] == Memories(production.store).current().name
    assert answers[0]["intents"] == answers[1]["intents"]

    live_shop.log_days([7]).log_days([8], LAUNCH)
    quiet, drifted = production.night(7), production.night(8)
    assert (quiet.decision.rule, quiet.warning) == ("quiet", None)
    assert Memories(production.store).current().date == day(8)
    assert (drifted.decision.rule, drifted.outcome) == ("drift", "promoted")
    assert (drifted.decision.live_version, bool(drifted.evaluation.against_live)) == (version, True)

    assert f"{version} is live" in command("rollback", production.spec_path).stdout
    assert f"shop/{version}" in command("forget", production.spec_path, "--user", user).stdout
    status = json.loads(command("status", production.spec_path, "--json").stdout)
    assert [run["date"] for run in status["runs"]] == [str(day(8)), str(day(7))]
    assert not [*examples_in(Runs(production.store).of_version(production.store.live()))]


def test_one_that_fails_productions_pinned_cases_leaves_no_trace_there(live_shop):
    cases, version = live_shop.folder / "pins.csv", live_shop.store.live().version
    cases.write_text("sale,intent\nenrolled,coupon_problem\nenrolled,speak to a human\n")
    production = production_beside(live_shop, gate={"must_pass": "pins.csv"})
    bring = ("promote", production.spec_path, version, "--from", live_shop.spec_path)
    with pytest.raises(Refusal, match=r"1 pinned case wrong\. Row 2 .*--override"):
        command(*bring)
    assert production.store.storage.list_keys("") == []

    cases.write_text("sale,intent\nenrolled,coupon_problem\n")
    command(*bring)
    assert [each.kind for each in production.store.pointer().audit] == ["promote"]


def test_with_no_data_at_hand_it_goes_live_and_says_that_it_lacks_a_memory(live_shop):
    production = production_beside(live_shop, data={"requests": "elsewhere"})
    version = live_shop.store.live().version
    brought = command("promote", production.spec_path, version, "--from", live_shop.spec_path)
    assert "has no memory" in brought.stderr
    assert production.store.pointer().version == version

    production.configure(data={"requests": "requests", "events": "events"})
    command("promote", production.spec_path, version, "--from", live_shop.spec_path)
    assert Memories(production.store).current().date == day(6)
