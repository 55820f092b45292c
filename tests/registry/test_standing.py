"""Holds, rejections and overrides, and what the commands say of them."""

import datetime as dt
import json

import pytest
from pydantic import ValidationError

from askahead.errors import Refusal
from askahead.night import pruning
from askahead.night.steps.deploy import release
from askahead.records.pointer import AuditEntry, Pointer, this_user
from askahead.registry import promotion
from askahead.registry.runs import Runs
from askahead.registry.versions import newest_pending
from testkit.releases import Releases


@pytest.fixture
def shop(tmp_path):
    return Releases(tmp_path)


def audit(shop):
    return json.loads(shop.do("status", "--json").stdout)["audit"]


def listed(shop, version):
    versions = json.loads(shop.do("versions", "--json").stdout)
    return next(each for each in versions if each["version"] == version)


def test_a_rollback_never_brings_back_a_version_that_was_rolled_back(shop):
    first, second, third = shop.night(), shop.night(), shop.night()
    shop.do("promote", second)
    for expected in (third, first):
        shop.do("rollback")
        assert shop.store.pointer().version == expected
    assert listed(shop, second)["state"] == "rolled_back"


def test_a_hold_is_said_first_and_promoting_the_live_version_lifts_it(shop):
    first, second, third = shop.night(), shop.night(), shop.night()
    shop.do("rollback", "--reason", "refunds\n\x1b[2Jdoubled")
    waiting = shop.night()
    shop.do("canary start", waiting)
    lines = shop.do("status").stdout.splitlines()
    assert lines[0].startswith(f"Releases are on hold, because {third} was rolled back to {second}")
    assert f"by {this_user()} on " in lines[0]
    assert "Reason: refunds [2Jdoubled." in lines[0]
    assert f"`askahead promote {shop.spec_path} {second} --reason WHY`" in lines[1]

    assert "lifted" in shop.do("promote", second, "--reason", "the export is mended").stdout
    pointer = shop.store.pointer()
    assert (pointer.is_held, pointer.in_canary) == (False, waiting)
    assert pointer.as_of(pointer.audit[-1].at) == pointer
    assert audit(shop)[-1]["reason"] == "the export is mended"
    assert "Nothing changed" in shop.do("promote", second).stdout
    assert shop.store.pointer() == pointer
    assert promotion.rollback(shop.store, None).version == first  # and not the same one again


def test_a_live_version_that_failed_the_gate_lifts_a_hold_with_no_override(shop):
    failed = shop.night(passed=False)
    promotion.promote(shop.store, failed, "it is all we have", override=True)
    shop.night()
    shop.do("rollback")
    assert promotion.promote(shop.store, failed, None).kind == "resume"


@pytest.mark.parametrize("undone", ["rolled back", "rejected"])
def test_nothing_but_an_override_with_a_reason_ships_what_a_person_took_back(shop, undone):
    first, store = shop.night(), shop.store
    version = shop.night(needs_canary=undone == "rejected")
    if undone == "rejected":
        assert "canary is withdrawn" in shop.do("reject", version, "--reason", "rude").stdout
    else:
        shop.do("rollback", "--reason", "rude")
        shop.do("promote", first)
    before = store.pointer()
    assert (before.version, before.canary, before.is_held) == (first, None, False)
    for attempt in (
        lambda: promotion.promote(store, version, "a reason alone"),
        lambda: promotion.promote(store, version, " ", override=True),
        lambda: promotion.start_canary(store, version, 0.1, None),
    ):
        with pytest.raises(Refusal, match=f"was {undone} by .* Reason: rude. .*--override"):
            attempt()
    run = Runs(store).of_version(store.manifest(version))
    release(store, version, run.decision, run.run_id, shop.spec.release)  # as in a retried step
    assert store.pointer() == before

    shop.do("canary start", version, "--override", "--reason", "one more look")
    assert shop.end_canary("promote") is None
    shop.do("canary stop")
    assert listed(shop, version)["needs_override"]
    assert f"Before that, it was {undone}" in listed(shop, version)["explanation"]
    shop.do("promote", version, "--override", "--reason", "it was the export")
    assert (audit(shop)[-1]["action"], shop.do("gate", version).exit_code) == ("override", 0)


def test_a_rejection_is_a_persons_and_leaves_the_canary_and_the_other_candidates_be(tmp_path):
    shop = Releases(tmp_path, release={"approval": "manual"})
    live, tried, older, newer, failed = [shop.night(passed=n < 4) for n in range(5)]
    shop.do("promote", live)
    shop.do("canary start", tried)
    shop.trial()
    assert newest_pending(shop.store, shop.store.pointer()) == newer
    shop.do("reject", newer, "--reason", "call 4111 1111 1111 1111")
    assert "already" in shop.do("reject", newer, "--reason", "again").stdout

    pointer = shop.store.pointer()
    assert (pointer.in_canary, newest_pending(shop.store, pointer)) == (tried, older)
    assert [each["action"] for each in audit(shop)] == ["promote", "canary", "reject"]
    assert "4111" not in pointer.audit[-1].reason
    by_person, by_gate = listed(shop, newer), listed(shop, failed)
    assert by_person["state"] == by_gate["state"] == "rejected"
    assert (by_person["last_change"]["actor"], by_gate["last_change"]) == ("person", None)
    gate = shop.do("gate", newer)
    assert (gate.exit_code, "passed the gate, but was rejected" in gate.stdout) == (1, True)


def test_a_rejection_that_makes_no_sense_changes_nothing(shop):
    replaced, live, failed, trial = shop.night(), shop.night(), shop.night(False), shop.trial()
    before = shop.store.pointer()
    for version, reason, message in [
        (live, "why", "askahead rollback"),
        (replaced, "why", "has been live"),
        (failed, "why", "gate has rejected it"),
        ("nothing", "why", "no version 'nothing'"),
        (trial, "  ", "Say why"),
    ]:
        with pytest.raises(Refusal, match=message):
            promotion.reject(shop.store, version, reason)
    assert shop.store.pointer() == before


def test_the_log_tells_a_person_from_a_night_and_from_the_server(shop):
    first, second = shop.night(), shop.night(needs_canary=True)
    shop.end_canary("promote")
    shop.night(needs_canary=True)
    shop.end_canary("withdraw", "night")
    shop.do("rollback")
    actors = [each["actor"] for each in audit(shop)]
    assert actors == ["night", "night", "server", "night", "night", "person"]
    assert (audit(shop)[-1]["previous"], audit(shop)[-1]["version"]) == (second, first)

    stored = json.loads(shop.store.storage.read("live.json"))
    for entry in stored["audit"]:  # as 0.1.0 wrote them
        del entry["actor"], entry["rejects"]
    actors = [each.actor for each in Pointer.model_validate(stored).audit]
    assert actors == ["night", "night", "canary", "night", "canary", "person"]


def test_the_stored_log_has_only_the_actions_that_a_server_of_the_first_release_reads(shop):
    first, _, trial = shop.night(), shop.night(), shop.trial()
    shop.do("rollback")
    shop.do("promote", first)
    shop.do("reject", trial, "--reason", "no better")
    stored = json.loads(shop.store.storage.read("live.json"))["audit"]
    assert [each["action"] for each in stored[-2:]] == ["promote", "withdraw"]
    with pytest.raises(ValidationError):
        AuditEntry(action="reject", version=trial, previous=first, reason="")


def test_a_trial_goes_live_only_by_hand_and_then_warns_of_the_next_night(shop):
    live, passed, failed = shop.night(), shop.trial(), shop.trial(passed=False)
    assert f"shop {live} passed" in shop.do("gate", "latest").stdout
    shop.do("canary start", passed)
    assert shop.end_canary("promote") is None
    with pytest.raises(Refusal, match="failed the gate"):
        shop.do("promote", failed)
    assert "the next night retrains" in shop.do("promote", passed).stderr
    assert listed(shop, passed)["state"] == "live"


def test_trials_push_no_night_out_of_status(shop):
    night = shop.night()
    trials = [shop.trial() for _ in range(11)]
    runs = json.loads(shop.do("status", "--json").stdout)["runs"]
    assert [run["candidate_version"] for run in runs] == [*trials[:-6:-1], night]


def test_trials_take_no_other_versions_place_and_go_after_two_weeks(tmp_path, monkeypatch):
    shop = Releases(tmp_path, retention={"versions": 1, "runs": 2})
    runs, nights = Runs(shop.store), [shop.night(), shop.night(passed=False)]
    trials = [shop.trial(passed=n % 2 == 0) for n in range(4)]
    for run_id in runs.ids():
        runs.attach(run_id, "kfp.log", b"")
    for _ in range(2):  # nor does a trial count as a night once its files are gone
        pruning.prune(shop.spec, shop.store)
    assert shop.store.pointer().pruned == []
    with_logs = {runs.load(each).candidate_version for each in runs.having(["kfp.log"])}
    assert with_logs == {*nights, *trials[-2:]}

    monkeypatch.setattr(pruning, "_TRIALS_STAY", -dt.timedelta(minutes=1))
    shop.trial()
    assert {*shop.store.pointer().pruned} == {*trials}
    assert listed(shop, trials[0])["explanation"].endswith("Its files have been pruned.")


def test_the_gates_markdown_reads_in_a_terminal(shop):
    printed = shop.do("gate", shop.night()).stdout
    assert ("| > 0 |" in printed, "&" in printed) == (True, False)


def test_a_trial_is_no_longer_offered_once_a_newer_version_is_live(tmp_path):
    shop = Releases(tmp_path)
    shop.night()
    trial, newer = shop.trial(), shop.night()
    told = shop.do("gate", trial).stdout
    assert f"the newer {newer} is live" in told
    assert "askahead promote" not in told


def test_a_canary_that_failed_the_pinned_cases_never_goes_live_by_itself(tmp_path):
    shop = Releases(tmp_path)
    older, live = shop.night(), shop.night()
    shop = Releases(tmp_path, gate={"must_pass": "missing.csv"})
    with pytest.raises(Refusal, match="pinned cases"):
        shop.do("canary start", older)
    shop.do("canary start", older, "--override", "--reason", "only to measure it")
    shop.do("canary start", older, "--share", 0.5)
    assert (shop.end_canary("promote"), shop.store.pointer().version) == (None, live)
    assert "askahead promote" not in shop.do("gate", older).stdout
