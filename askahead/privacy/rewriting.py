"""Rewrites a model's records, audit log and reports in place. It is safe to kill and to repeat."""

from collections.abc import Callable, Iterator

from askahead.records.quotes import examples_in, without_examples
from askahead.records.run import RunRecord
from askahead.registry.runs import LIBRARY_PAGES, LOG_FILE, REPORT_FILE, SITE, Runs
from askahead.registry.store import Damaged, Store
from askahead.reports.history import HISTORY_FILE
from askahead.reports.pages import run_page
from askahead.reports.site import write_site
from askahead.spec.base import Spec


def stored_records(store: Store, warnings: list[str]) -> Iterator[RunRecord]:
    """Each record exactly as it is stored."""
    runs = Runs(store)
    warnings += [f"{runs.describe_damage(key)} It was left as it is." for key in runs.strays()]
    for run_id in (*runs.ids(), *runs.imported_ids()):
        try:
            yield runs.as_stored(run_id)
        except Damaged as error:
            warnings.append(f"{error} It was left as it is.")


def rewrite_run(spec: Spec, store: Store, old: RunRecord, new: RunRecord) -> None:
    """The record is written last, so that a repeat finds whatever a kill has left undone."""
    runs = Runs(store)
    if _without_any_example(old) != _without_any_example(new):
        for name in LIBRARY_PAGES:  # they show the same values, and cannot be edited
            runs.detach(new.run_id, name)
    if new.outcome:
        runs.attach(new.run_id, REPORT_FILE, run_page(spec.name, runs, new).encode())
    runs.save(new)


def rewrite_log(store: Store, run_id: str, edit: Callable[[str], str]) -> None:
    runs = Runs(store)
    old = (runs.read(run_id, LOG_FILE) or b"").decode(errors="replace")
    if (new := "".join(map(edit, old.splitlines(keepends=True)))) != old:
        runs.attach(run_id, LOG_FILE, new.encode())


def rewrite_site(spec: Spec, store: Store) -> None:
    """Write every page from the records alone."""
    store.storage.sweep()
    if Runs(store).ids() or store.pointer().audit:
        store.storage.delete(SITE + HISTORY_FILE)
        write_site(spec, store, anew=True)


def _without_any_example(record: RunRecord) -> bytes:
    return without_examples(record, {*examples_in(record)}).to_bytes()
