"""Deletes old versions and working files. Records, reports and manifests always stay."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable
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
from askahead.registry.standing import Role, Standing, standing_of
from askahead.registry.store import Damaged, Store
from askahead.reports.pages import run_page
from askahead.spec.base import Spec

_WORKING_FILES = (EVIDENTLY_FILE, EXPECTATIONS_FILE, LOG_FILE)
_TRIALS_STAY = dt.timedelta(14)  # so that a long search does not lose its best trial overnight


def prune(spec: Spec, store: Store) -> None:
    """Apply the spec's `retention`. If this is interrupted, the next run finishes the work."""
    store.storage.sweep()
    runs, attributions = Runs(store), Attributions(store)
    with_examples = attributions.run_ids()
    for run_id in _old_runs(runs, runs.having(_WORKING_FILES) | with_examples, spec.retention.runs):
        with suppress(Damaged):
            record = runs.load(run_id)
            if run_id in with_examples:
                runs.save(record := without_examples(record, {*examples_in(record)}))
            page = run_page(spec.name, runs, record, without=_WORKING_FILES)
            runs.attach(run_id, REPORT_FILE, page.encode())
        for name in _WORKING_FILES:
            runs.detach(run_id, name)
        attributions.delete(run_id)
    _prune_versions(spec, store, lambda _: True)


def prune_trials(spec: Spec, store: Store) -> None:
    """Prune only the versions of earlier trials. The rest is left to the nights."""
    _prune_versions(spec, store, lambda standing: standing.role == "trial")


def _prune_versions(spec: Spec, store: Store, is_wanted: Callable[[Standing], bool]) -> None:
    pointer = store.pointer()
    if spare := [*filter(is_wanted, _spare_versions(store, pointer, spec.retention.versions))]:
        store.mark_pruned(sorted(each.version for each in spare), pointer)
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


def _old_runs(runs: Runs, unpruned: set[str], kept: int) -> list[str]:
    """Those of `unpruned` that are past retention. Trials take no night's place.

    A trial goes with the nights before it, or once as many newer trials have run.
    """
    ids = list(filter(is_run_id, runs.ids()))  # a stray file takes no run's place
    if not unpruned.intersection(ids[:-kept]):
        return []
    nights, trials = list[str](), list[str]()
    while ids and len(nights) < kept:
        record = runs.readable(run_id := ids.pop())
        (trials if record and record.trial else nights).append(run_id)
    return sorted(unpruned.intersection([*ids, *trials[kept:]]))


def _spare_versions(store: Store, pointer: Pointer, kept: int) -> list[Standing]:
    """List the versions that are neither in use, awaiting approval, nor among the newest kept."""
    needed = {*pointer.lineage[-kept - 1 :], pointer.version}
    for version in filter(None, (pointer.version, pointer.in_canary)):
        needed.add(version)
        with suppress(Damaged):
            if anchor := store.manifest(version).anchor:  # the gate still scores it
                needed.add(anchor.version)
    by_role: dict[Role, list[Standing]] = defaultdict(list)
    for version in {*store.versions()} - needed - {*pointer.pruned}:
        standing = standing_of(store, pointer, version)
        by_role[standing.role].append(standing)
    taken_back = [*by_role["rolled_back"], *by_role["withdrawn"]]
    taken_back.sort(key=lambda each: pointer.audit.index(each.change) if each.change else 0)
    rejected, trials = (sorted(by_role[role], key=_run_of) for role in ("rejected", "trial"))
    recent = f"{dt.datetime.now(dt.UTC) - _TRIALS_STAY:%Y%m%dT%H%M%S}"  # as a run's id begins
    old_trials = [each for each in trials[:-kept] if _run_of(each) < recent]
    return [*by_role["superseded"], *taken_back[:-kept], *rejected[:-kept], *old_trials]


def _run_of(standing: Standing) -> str:
    return standing.manifest.run_id if standing.manifest else ""
