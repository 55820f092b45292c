"""Losses that each lie within the margin do not add up, and the gate does not lock."""

import datetime as dt
import json

import numpy as np
import pytest

from askahead.evaluation.anchor import anchor_of
from askahead.records.evaluation import ANCHOR_CHECK
from askahead.records.manifest import Anchor, Manifest
from askahead.records.pointer import AuditEntry, Pointer
from testkit.gate_simulation import WORLDS, simulate
from testkit.shop import day


def outcomes(world, **options):
    return np.array([simulate(WORLDS[world], seed, **options) for seed in range(10)]).mean(axis=0)


def test_candidates_cannot_walk_the_live_model_downhill():
    assert outcomes("downhill", anchored=False)[1] < -0.3
    assert outcomes("downhill")[1] > -0.06


@pytest.mark.parametrize("world", ["equal", "changing", "harder"])
def test_good_candidates_keep_shipping(world):
    assert outcomes(world)[0] > 0.9 * outcomes(world, anchored=False)[0]


def pointer(*moves, pruned=()):
    audit = [AuditEntry(action=a, version=v, previous=p, reason="") for a, v, p in moves]
    return Pointer(audit=audit, pruned=list(pruned))


@pytest.mark.parametrize(
    ("changes", "history", "days", "expected"),
    [
        pytest.param({}, pointer(), 90, "a", id="in force"),
        pytest.param({}, pointer(), 91, None, id="lapsed"),
        pytest.param({"anchor": None}, pointer(), 1, None, id="an earlier release's version"),
        pytest.param({"passed_gate": False}, pointer(), 1, None, id="shipped by override"),
        pytest.param({}, pointer(pruned="a"), 1, None, id="pruned"),
        pytest.param({}, pointer(("rollback", "z", "a")), 1, None, id="rolled back"),
    ],
)
def test_when_an_anchor_counts(changes, history, days, expected):
    facts = {"version": "b", "date": day(1), "run_id": "r", "trained_until": 0, "fingerprint": ""}
    facts |= {"passed_gate": True, "metrics": {}, "anchor": Anchor(version="a", date=day(0))}
    assert anchor_of(Manifest(**facts | changes), history, day(0) + dt.timedelta(days)) == expected


@pytest.mark.slow
def test_real_nights_are_held_to_the_anchor_which_outlasts_pruning(live_shop):
    first, store = live_shop.store.live().version, live_shop.store
    live_shop.configure(gate={"margin": 0.5, "significance": 1e-6}, retention={"versions": 1})
    for number in (7, 8):
        assert live_shop.log_days([number]).night(number, force=True).outcome == "promoted"
        assert store.live().anchor.version == first
    assert first not in store.pointer().pruned

    def behind_the_anchor(artifacts):
        scores = json.loads((artifacts / "evaluation").read_text())
        scores["against_anchor"]["rival"] += 0.6
        (artifacts / "evaluation").write_text(json.dumps(scores))

    record = live_shop.log_days([9]).night(9, force=True, before={"gate": behind_the_anchor})
    assert [check.name for check in record.verdict.failures] == [f"{ANCHOR_CHECK} {first}"]
    assert f"behind {first}, which was live earlier, so small losses" in record.explanation

    store.storage.write(f"versions/{first}/model.onnx", b"")
    live = store.live().version
    assert live_shop.night(9, force=True).outcome == "promoted"
    assert store.live().anchor.version == live
