"""Keeps the store from growing with every night. Records, reports and manifests always stay."""

from askahead.night.runs import EVIDENTLY_FILE, EXPECTATIONS_FILE, LOG_FILE, REPORT_FILE, Runs
from askahead.release.pointer import Pointer
from askahead.release.store import Store
from askahead.reports.pages import run_page
from askahead.spec import Spec

_WORKING_FILES = (EVIDENTLY_FILE, EXPECTATIONS_FILE, LOG_FILE)


def prune(spec: Spec, store: Store) -> None:
    """Whatever a kill or a race leaves undone, the next night does."""
    store.storage.sweep()
    runs = Runs(store)
    for run_id in sorted(runs.having(_WORKING_FILES) & {*runs.ids()[: -spec.retention.runs]}):
        page = run_page(spec.name, runs, runs.load(run_id), without=_WORKING_FILES)
        runs.attach(run_id, REPORT_FILE, page.encode())
        for name in _WORKING_FILES:
            runs.detach(run_id, name)
    pointer = store.pointer()
    if spare := _spare_versions(store, pointer, spec.retention.versions):
        store.mark_pruned(spare, pointer)
    store.delete_pruned()


def _spare_versions(store: Store, pointer: Pointer, kept: int) -> list[str]:
    needed = {*pointer.lineage[-kept - 1 :], pointer.version}
    needed |= {pointer.canary.version} if pointer.canary else set()
    others = {*store.versions()} - needed - {*pointer.pruned}
    superseded = {version for version in pointer.lineage if not pointer.took_back(version)}
    manifests = sorted(map(store.manifest, others - superseded), key=lambda each: each.run_id)
    # The rest passed the gate, and wait for a person.
    failed = [m.version for m in manifests if not m.passed_gate or pointer.took_back(m.version)]
    return sorted([*others & superseded, *failed[:-kept]])
