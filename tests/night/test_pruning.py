import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askahead.errors import Refusal
from askahead.night.pruning import prune
from askahead.records.manifest import Manifest
from askahead.registry import promotion
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.tasks.lookup import task_from
from testkit.shop import day


class Year:
    def __init__(self, folder, **retention):
        keys = {"store": str(folder), "data": {"requests": "r"}, "retention": retention}
        self.spec = task_from({"name": "x", "task": "suggest"} | keys).spec
        self.store, self.model, self.nights = Store(self.spec), Path(folder, "model.onnx"), 0
        self.model.write_bytes(b"weights")

    def candidate(self, passed=True):
        self.nights += 1
        facts = {"date": day(self.nights), "trained_until": 0, "fingerprint": "", "metrics": {}}
        name = f"{self.nights:03}"
        manifest = Manifest(version=name, run_id=name, passed_gate=passed, **facts)
        self.store.add_version(manifest, [self.model])
        return name

    def whole(self):
        keys = self.store.storage.list_keys("versions/")
        return {key.split("/")[1] for key in keys if key.endswith(".onnx")}


def test_the_store_stops_growing_and_ten_rollbacks_stay_possible(tmp_path):
    year = Year(tmp_path)
    for _ in range(30):
        promotion.promote(year.store, year.candidate(), None)
        year.candidate(passed=False)
        prune(year.spec, year.store)
    assert year.whole() == {f"{n:03}" for n in range(39, 61)} - {"040"}
    assert len(year.store.versions()) == 60
    with pytest.raises(Refusal, match="001 was pruned"), year.store.bundle("001"):
        pass
    for _ in range(10):
        promotion.rollback(year.store, None)
    with pytest.raises(Refusal, match=r"037 was pruned.*retention\.versions"):
        promotion.rollback(year.store, None)


@given(
    st.lists(
        st.sampled_from(
            ["live", "live", "pending", "rejected", "canary", "stop", "rollback", "again"]
        ),
        max_size=25,
    )
)
def test_no_version_goes_that_is_live_pending_in_a_canary_or_next_to_roll_back_to(happenings):
    with tempfile.TemporaryDirectory() as folder:
        year, pending = Year(folder, versions=1), set()
        store = year.store
        for happening in happenings:
            with contextlib.suppress(Refusal):
                match happening:
                    case "live":
                        promotion.promote(store, year.candidate(), None)
                    case "pending":
                        pending.add(year.candidate())
                    case "rejected":
                        year.candidate(passed=False)
                    case "canary":
                        promotion.start_canary(store, year.candidate(), 0.1, None)
                    case "stop":
                        promotion.stop_canary(store, None)
                    case "rollback":
                        promotion.rollback(store, None)
                    case "again":
                        oldest = min(year.whole() - pending, default="none")
                        promotion.promote(store, oldest, "it was better", override=True)
            before, pointer = year.whole(), store.pointer()
            prune(year.spec, store)
            needed = {*pending, pointer.version, pointer.canary and pointer.canary.version}
            assert needed - {None} | before & {*pointer.lineage[-2:]} <= year.whole()
            assert store.pointer().audit == pointer.audit


def test_a_version_is_either_promoted_or_pruned_and_never_both(tmp_path, monkeypatch):
    year = Year(tmp_path, versions=1)
    store, (first, second, _) = year.store, [year.candidate(passed=False) for _ in range(3)]
    mark, move = store.mark_pruned, store.move_pointer

    def promoted_meanwhile(*arguments):
        promotion.promote(Store(year.spec), first, "why not", override=True)
        return mark(*arguments)

    def pruned_meanwhile(*arguments):
        prune(year.spec, Store(year.spec))
        return move(*arguments)

    monkeypatch.setattr(store, "mark_pruned", promoted_meanwhile)
    prune(year.spec, store)
    monkeypatch.setattr(store, "move_pointer", pruned_meanwhile)
    with pytest.raises(Refusal, match="was pruned"):
        promotion.promote(store, second, "why not", override=True)
    assert (store.pointer().version, year.whole()) == (first, {first, "003"})


def test_a_rollback_can_be_undone_and_a_damaged_manifest_stops_no_pruning(tmp_path):
    year = Year(tmp_path, versions=1)
    for _ in range(2):
        promotion.promote(year.store, year.candidate(), None)
    rejected = [year.candidate(passed=False) for _ in range(3)]
    year.store.storage.write(f"versions/{rejected[0]}/manifest.json", b"{")
    promotion.rollback(year.store, None)
    prune(year.spec, year.store)
    assert year.whole() == {"001", "002", rejected[0], rejected[2]}


def test_an_old_run_keeps_its_record_and_a_report_with_no_dead_link(live_shop):
    runs, root = Runs(live_shop.store), live_shop.folder / "store" / "shop"
    (old,) = runs.ids()
    for name in (".0a1b2c3d.live.json", ".4e5f6a7b.live.json", ".notes"):
        (root / name).touch()
        os.utime(root / name, None if "4e5f" in name else (0, 0))
    assert b"expectations.html" in runs.read(old, "report.html")
    new = live_shop.configure(retention={"runs": 1}).log_days([7]).night(7).run_id
    assert runs.attachments(old) == {"report.html", "spec.json"} < runs.attachments(new)
    assert b"expectations.html" not in runs.read(old, "report.html")
    assert runs.load(old).outcome == "promoted"
    assert {path.name for path in root.glob(".*")} == {".4e5f6a7b.live.json", ".lock", ".notes"}
