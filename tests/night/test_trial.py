"""Planning a trial from `--set`, and the view of the store that its steps get."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import askahead
from askahead.errors import Refusal
from askahead.night.steps.detect_drift import nights_since
from askahead.night.trial import plan_trial
from askahead.registry.runs import Runs
from askahead.spec.overrides import parse_assignments, with_values
from askahead.storage.folder import Folder
from askahead.storage.overlay import Overlay
from askahead.tasks.lookup import task_from
from testkit import ROOT
from testkit.releases import Releases
from testkit.shop import Shop, command

WRITTEN = {
    "name": "shop",
    "task": "suggest",
    "data": {"requests": "requests"},
    "model": None,
    "gate": {"floors": {"hr@6": 0.5}},
}


def plan(*assignments, written=WRITTEN):
    return plan_trial(written, ROOT, parse_assignments(assignments))


def test_values_are_yaml_and_the_changes_name_what_the_spec_had():
    spec, trial = plan(
        "model.learning_rate=1e-3",
        "model.hidden_sizes=[64, 32]",
        "training={seed: 0, warm_start: no}",
        "model.half_life_days=null",
        "gate.floors.mrr@6=0.3",
    )
    assert {each.key: (each.in_spec, each.value) for each in trial.changes} == {
        "model.learning_rate": (0.005, 0.001),
        "model.hidden_sizes": ([256], [64, 32]),
        "training.warm_start": (True, False),
        "model.half_life_days": (45, None),
        "gate.floors": ({"hr@6": 0.5}, {"hr@6": 0.5, "mrr@6": 0.3}),
    }
    usual = task_from(trial.undone(spec.model_dump(mode="json"))).spec
    assert usual == task_from(WRITTEN, ROOT).spec
    assert usual.fingerprint == trial.spec_fingerprint != spec.fingerprint


@pytest.mark.parametrize(
    ("in_file", "assignment", "edited"),
    [
        ({}, "model.preset=paper", {"model": {"preset": "paper"}}),
        ({"model": {"preset": "paper"}}, "model.preset=default", {"model": {}}),
        ({}, "training.window_days=30", {"training": {"window_days": 30}}),
    ],
)
def test_a_setting_has_the_effect_of_the_same_edit_to_the_file(in_file, assignment, edited):
    spec, trial = plan(assignment, written=WRITTEN | in_file)
    assert spec == task_from(WRITTEN | edited, ROOT).spec
    assert len(trial.changes) > len(trial.given) == 1


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["model.dropuot=0.1"], "Did you mean 'model.dropout'"),
        (["dropout=0.1"], "Did you mean 'model.dropout'"),
        (["model.epochs=2"], "Did you mean 'training.epochs'"),
        (["Model.Dropout=0.1"], "Did you mean 'model.dropout'"),
        (["gate.floors.hr@7=0.1"], "Did you mean 'hr@"),
        (["model.dropout=2"], "`model.dropout`: Input should be less than 1"),
        (["model.dropout=0,2"], "`model.dropout`: Input should be a valid number"),
        (["model.dropout.rate=0.1"], "`model.dropout`: Input should be a valid number"),
        (["model=paper"], "`model` is a section"),
        (["model={}"], "`model` is a section"),
        (["model.dropout"], "is not KEY=VALUE"),
        (["model.half_life_days="], "write null"),
        (["model.hidden_sizes=[1,"], "Mend the YAML of --set model.hidden_sizes"),
        (["model=&a {x: *a}"], "Mend the YAML"),
        (["model.dropout=0.1", "model.dropout=0.2"], "twice"),
        *(
            ([assignment], f"cannot set `{assignment.partition('=')[0]}`")
            for assignment in (
                *("store=elsewhere", "name=other", "task=interpret", "data.requests=other"),
                *("serving.database=a.db", "privacy.mask=[]", "retention.versions=1"),
                *("release.approval=manual", "intents.retire=[a]", "cluster.registry=a"),
            )
        ),
        (["retention={runs: 1}"], "cannot set `retention.runs`"),
    ],
)
def test_a_setting_that_cannot_be_tried_is_refused_with_the_cause(assignments, message):
    with pytest.raises(Refusal) as refusal:
        plan(*assignments)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("assignment", "eases"),
    [
        ("gate.margin=0.01", False),
        ("gate.floors.hr@6=0.6", False),
        ("gate.floors.mrr@6=0.1", False),
        ("gate.min_rows=100", False),  # as in the spec
        ("model.dropout=0.1", False),
        ("gate.margin=0.5", True),
        ("gate.floors.hr@6=0.4", True),
        ("gate.floors={}", True),
        ("gate.min_rows=10", True),
        ("gate.significance=0.001", True),
        ("gate.slices=[plan]", True),
        ("features.not_leaks=[outcome]", True),
    ],
)
def test_only_a_gate_that_is_surely_as_strict_counts_as_the_specs(assignment, eases):
    assert bool(plan(assignment)[1].easing) == eases


def test_a_refused_trial_leaves_no_record_and_wakes_nobody(tmp_path, monkeypatch):
    shop, announced = Shop(tmp_path), []
    monkeypatch.setattr("askahead.reports.webhook.announce", lambda *said: announced.append(said))
    for options, message in [([], "--set needs --trial"), (["--trial"], "Did you mean")]:
        result = command("run", shop.spec_path, "--set", "dropout=0.1", *options, "--json")
        assert (result.exit_code, message in json.loads(result.stdout)["error"]) == (2, True)
    with pytest.raises(Refusal, match="needs `trial=True`"):
        askahead.load(shop.spec_path).run(settings={"model.dropout": 0.1})
    with pytest.raises(Refusal, match="cannot set `store`"):
        askahead.load(shop.spec_path).run(trial=True, settings={"store": "elsewhere"})
    assert (announced, (tmp_path / "store").exists()) == ([], False)


def test_the_decision_to_retrain_sees_no_trial_among_the_earlier_nights(tmp_path):
    shop = Releases(tmp_path)
    shop.night()
    shop.night(passed=False)
    before = nights_since(shop.store.live(), Runs(shop.store))
    shop.trial(passed=False)
    assert nights_since(shop.store.live(), Runs(shop.store)) == before != []


def test_sections_that_share_a_yaml_anchor_stay_apart():
    shared = {"cpu": 2}
    changed = with_values({"train": shared, "pretrain": shared}, {"train.cpu": 8})
    assert (changed, shared) == ({"train": {"cpu": 8}, "pretrain": {"cpu": 2}}, {"cpu": 2})


KEYS = st.sampled_from(["a.json", "cache/1/x", "cache/2/x", "runs/r.json"])
CONTENTS = st.sampled_from([b"", b"old", b"new"])
ACTIONS = st.tuples(st.sampled_from(["write", "swap", "delete"]), KEYS, CONTENTS, st.booleans())


@given(st.dictionaries(KEYS, CONTENTS), st.lists(ACTIONS, max_size=8))
def test_an_overlay_sees_its_own_changes_and_leaves_only_the_shared_ones(
    tmp_path_factory, stored, actions
):
    base, own = Folder(tmp_path_factory.mktemp("store")), {}
    for key, content in stored.items():
        base.write(key, content)
    overlay = Overlay(base, "trials/1.", ("runs/",))
    for action, key, content, is_current in actions:
        changed, seen = stored if key.startswith("runs/") else own, (stored | own).get(key)
        if action == "delete":
            overlay.delete(key)
            changed.pop(key, None)
        elif action == "write":
            overlay.write(key, content)
            changed[key] = content
        else:
            stale = b"stale" if seen is None else None
            assert overlay.swap(key, seen if is_current else stale, content) == is_current
            changed |= {key: content} if is_current else {}
        assert overlay.read(key) == (stored | own).get(key)
        assert overlay.list_keys("cache/") == sorted(k for k in stored | own if "cache/" in k)
    overlay.discard()
    assert {key: base.read(key) for key in base.list_keys("")} == stored
