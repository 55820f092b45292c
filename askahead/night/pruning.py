"""Deletes old versions and working files. Records, reports and manifests always stay."""

from contextlib import closing, suppress

from askahead.common.timeutil import DAY, now
from askahead.records.pointer import Pointer
from askahead.records.quotes import examples_in, without_examples
from askahead.registry.attributions import Attributions
from askahead.registry.runs import (
    EVIDENTLY_FILE,
    EXPECTATIONS_FILE,
    LOG_FILE,
    REPORT_FILE,
    Runs,
    is_run_id,
)
from askahead.registry.store import Damaged, Store
from askahead.reports.pages import run_page
from askahead.spec.base import Spec

_WORKING_FILES = (EVIDENTLY_FILE, EXPECTATIONS_FILE, LOG_FILE)


def prune(spec: Spec, store: Store) -> None:
    """Apply the spec's `retention`. If this is interrupted, the next run finishes the work."""
    store.storage.sweep()
    runs, attributions = Runs(store), Attributions(store)
    ids = list(filter(is_run_id, runs.ids()))  # a stray file takes no run's place
    old, with_examples = {*ids[: -spec.retention.runs]}, attributions.run_ids()
    for run_id in sorted((runs.having(_WORKING_FILES) | with_examples) & old):
        with suppress(Damaged):
            record = runs.load(run_id)
            if run_id in with_examples:
                runs.save(record := without_examples(record, {*examples_in(record)}))
            page = run_page(spec.name, runs, record, without=_WORKING_FILES)
            runs.attach(run_id, REPORT_FILE, page.encode())
        for name in _WORKING_FILES:
            runs.detach(run_id, name)
        attributions.delete(run_id)
    pointer = store.pointer()
    if spare := _spare_versions(store, pointer, spec.retention.versions):
        store.mark_pruned(spare, pointer)
    store.delete_pruned()


def prune_log(spec: Spec, store: Store) -> None:
    """Delete this model's old requests, except those by which a running canary is judged."""
    if spec.retention.log_days is None or not spec.has_database:
        return
    from askahead.database.connection import Database  # slow to import
    from askahead.database.erasure import delete_older

    canary, oldest_kept = store.pointer().canary, now() - spec.retention.log_days * DAY
    with closing(Database(spec.database)) as database:
        if delete_older(database, spec.name, oldest_kept, canary.experiment if canary else None):
            database.empty_journal()


def _spare_versions(store: Store, pointer: Pointer, kept: int) -> list[str]:
    """List the versions that are neither in use, awaiting approval, nor among the newest kept."""
    needed = {*pointer.lineage[-kept - 1 :], pointer.version}
    in_canary = pointer.canary.version if pointer.canary else None
    for version in filter(None, (pointer.version, in_canary)):
        needed.add(version)
        with suppress(Damaged):
            if anchor := store.manifest(version).anchor:  # the gate still scores it
                needed.add(anchor.version)
    others = {*store.versions()} - needed - {*pointer.pruned}
    last_logged = {
        v: n for n, entry in enumerate(pointer.audit) for v in (entry.previous, entry.version)
    }
    taken_back = sorted(filter(pointer.took_back, others), key=last_logged.__getitem__)
    superseded = (others & {*pointer.lineage}) - {*taken_back}
    rejected = []
    for version in others - superseded - {*taken_back}:
        with suppress(Damaged):  # keep anything that might be awaiting approval
            if not (manifest := store.manifest(version)).passed_gate:
                rejected.append((manifest.run_id, version))
    oldest_first = [version for _, version in sorted(rejected)]
    return sorted([*superseded, *taken_back[:-kept], *oldest_first[:-kept]])
