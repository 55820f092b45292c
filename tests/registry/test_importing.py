"""`promote --from`, on stores that are made from records."""

import itertools
import json
import shutil

import pytest

from askahead.errors import AskaheadError, Refusal
from askahead.privacy.models import models_in_store
from askahead.records.forgotten import Entry
from askahead.registry.forgotten import ForgottenList
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.runs import Runs
from askahead.storage.folder import Folder
from testkit.releases import Releases
from testkit.shop import day


@pytest.fixture
def staging(tmp_path):
    return Releases(tmp_path / "staging", serving={"database": "hunter2.db"})


@pytest.fixture
def production(tmp_path):
    return Releases(tmp_path / "production")


def bring(production, staging, version, *options):
    return production.do("promote", version, "--from", staging.spec_path, *options)


def contents(releases):
    storage = releases.store.storage
    return {key: storage.read(key) for key in storage.list_keys("")}


@pytest.mark.parametrize(
    "in_bucket",
    ["neither", *(pytest.param(s, marks=pytest.mark.slow) for s in ("staging", "production"))],
)
def test_a_version_comes_with_its_checksums_verdict_and_model_card(tmp_path, in_bucket, request):
    keys = {"staging": {}, "production": {}}
    if in_bucket in keys:
        keys[in_bucket] = {"store": f"s3://{request.getfixturevalue('bucket')}/store"}
    staging, production = (Releases(tmp_path / name, **keys[name]) for name in keys)
    own, version = production.night(), staging.night(score=0.7)
    there, manifest = contents(staging), staging.store.manifest(version)

    assert f"{version} is live" in bring(production, staging, version, "--reason", "ok").stdout
    pointer = production.store.pointer()
    assert "Nothing changed" in bring(production, staging, version).stdout
    assert (production.store.pointer(), contents(staging)) == (pointer, there)
    assert production.store.live().files == manifest.files
    gate = production.do("gate", "latest")
    assert (gate.exit_code, "| candidate | 0.700 |" in gate.stdout) == (0, True)
    assert f"It came from {staging.spec.store}/shop." in gate.stdout.replace("\u2060", "")
    assert b"600 train" in Runs(production.store).read(manifest.run_id, "report.html")
    status = json.loads(production.do("status", "--json").stdout)
    assert [run["candidate_version"] for run in status["runs"]] == [own]  # it was no night here
    assert f"{own} is live" in production.do("rollback").stdout


def test_the_other_stores_settings_leak_nothing_and_never_pass_for_this_ones(staging, production):
    production.night()
    bring(production, staging, staging.night())
    assert not any(b"hunter2" in content for content in contents(production).values())
    neighbour = Releases(production.folder / "other", name="other", store=production.spec.store)
    warnings = []
    _, found = models_in_store(neighbour.task, warnings)
    assert (found.spec.data, warnings) == (production.spec.data, [])


def test_servers_learn_the_renames_that_it_has_or_else_a_warning_names_them(tmp_path, production):
    renamed = {"intents": {"rename": {"refund": "money_back"}}}
    staging, alike = (Releases(tmp_path / name, **renamed) for name in ("staging", "alike"))
    version = staging.night()
    assert bring(alike, staging, version).stderr == ""
    assert IntentRecord(alike.store).read().current.mapping == {"refund": "money_back"}
    assert "other renamed or retired intents" in bring(production, staging, version).stderr
    assert IntentRecord(production.store).read().current.mapping == {}


def test_a_warning_says_that_people_forgotten_here_may_be_in_it(staging, production):
    someone = Entry(salt="salt", digest="digest", shop=None, person="someone")
    ForgottenList(production.spec).update(lambda listed: listed.with_entries([someone]))
    assert "with both specs" in bring(production, staging, staging.night()).stderr


def test_what_was_turned_down_there_needs_an_override_here(staging, production):
    staging.night()
    withdrawn = staging.night(needs_canary=True)
    staging.end_canary("withdraw")
    rolled_back, failed, rejected = staging.night(), staging.night(False), staging.trial()
    staging.do("rollback")
    staging.do("reject", rejected, "--reason", "no better")
    cases = {
        failed: "failed the gate",
        rolled_back: "was rolled back",
        rejected: "was rejected",
        withdrawn: "was withdrawn from a canary",
    }
    for version, problem in cases.items():
        with pytest.raises(Refusal, match=f"{problem} in .*staging.*--override"):
            bring(production, staging, version, "--override")
    assert contents(production) == {}
    for version in cases:
        bring(production, staging, version, "--override", "--reason", "we know better")
    assert [each.kind for each in production.store.pointer().audit] == ["override"] * 4


def test_one_that_learned_from_a_day_since_excluded_there_needs_an_override(staging, production):
    version = staging.night()
    staging.do("exclude", "--from", day(1), "--reason", "the export was wrong")
    with pytest.raises(Refusal, match=f"learned from {day(1)}, since set aside in .*--override"):
        bring(production, staging, version)


def test_what_was_rolled_back_here_is_not_brought_back_by_repeating_the_command(
    staging, production
):
    own, version = production.night(), staging.night()
    bring(production, staging, version)
    production.do("rollback")
    with pytest.raises(Refusal, match="was rolled back by"):
        bring(production, staging, version)
    assert production.store.pointer().version == own


def test_a_version_that_cannot_be_trusted_changes_nothing(staging, production, tmp_path):
    altered, unrecorded, sound = (staging.night() for _ in range(3))
    staging.store.storage.write(f"versions/{altered}/model.onnx", b"other weights")
    staging.store.storage.delete(f"runs/{staging.store.manifest(unrecorded).run_id}.json")
    (namesake := tmp_path / "model.onnx").write_text("another model")
    production.store.add_version(staging.store.manifest(sound), [namesake])
    chat = Releases(tmp_path / "chat", task="interpret", data={"turns": "turns.csv"})
    before = contents(production)
    for source, version, message in [
        (staging, altered, "does not match its checksum"),
        (staging, unrecorded, "has no verdict to bring"),
        (staging, sound, "another version named"),
        (staging, "../shop", "staging.* has no version"),
        (chat, sound, "holds a model for `interpret`"),
        (production, sound, "Leave out `--from`"),
    ]:
        with pytest.raises(AskaheadError, match=message):
            bring(production, source, version)
    assert contents(production) == before


def test_a_kill_at_any_write_leaves_a_whole_version_or_none(staging, tmp_path, monkeypatch):
    staging.night()
    version, write = staging.night(), Folder.write
    staging.do("rollback")
    options = ("--override", "--reason", "we know better")
    own = (original := Releases(tmp_path / "production")).night()
    for last_write in itertools.count():
        production = Releases(shutil.copytree(original.folder, tmp_path / str(last_write)))
        writes = itertools.count()

        def dying(*arguments, writes=writes, last_write=last_write):
            if next(writes) >= last_write:
                raise KeyboardInterrupt
            write(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Folder, "write", dying)
            bring(production, staging, version, *options)
        listed = json.loads(production.do("versions", "--json").stdout)
        if production.store.pointer().version == version:
            break
        states = {each["version"]: (each["state"], each["needs_override"]) for each in listed}
        assert states.pop(own) == ("live", False)
        assert states in ({}, {version: ("pending", True)})
        assert bring(production, staging, version, *options).exit_code == 0
        assert "1 of 1 checks passed" in production.do("gate", version).stdout
    assert last_write > 4
