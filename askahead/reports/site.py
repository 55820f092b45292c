"""Writes the report site: the pages on nights, drift, releases and labels that cover all runs."""

import datetime as dt
import functools
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

from askahead.errors import AskaheadError, Refusal
from askahead.records.label_audit import FEW_EXAMPLES
from askahead.records.live_accuracy import LiveAccuracy, live_accuracy
from askahead.records.pointer import Pointer
from askahead.records.quotes import masked, masked_text
from askahead.registry.memories import Memories
from askahead.registry.runs import LIBRARY_PAGES, LOG_FILE, REPORT_FILE, SITE, Runs
from askahead.registry.store import Store
from askahead.registry.versions import stored_version
from askahead.reports import trends
from askahead.reports.days_aside import DaysAside
from askahead.reports.history import HISTORY_FILE, Line, RunHistory
from askahead.reports.pages import about, run_page
from askahead.reports.templating import render
from askahead.spec.base import Spec
from askahead.storage.base import Storage
from askahead.storage.connect import open_storage

HOME = "index.html"

_OVERDUE = dt.timedelta(hours=36)
_WITHHELD = "<!doctype html><title>Not copied</title><p>This page may show private data."


def write_site(
    spec: Spec, store: Store, site: Storage | None = None, *, anew: bool = False
) -> None:
    """Write the site, by default into the store.

    With `anew`, ignore the cached history and rewrite each run's own page too.
    """
    site = site or open_storage(store.storage.locate(SITE))
    runs, pointer, aside = Runs(store), store.shown_pointer(), DaysAside.of(store)
    history, now = RunHistory.refreshed(store, anew=anew), dt.datetime.now(dt.UTC)
    for line in history.lines if anew else ():
        if line.outcome:
            page = run_page(spec.name, runs, runs.load(line.run_id))
            site.write(f"{line.run_id}/{REPORT_FILE}", page.encode())

    def newest(lines: Iterable[Line]) -> dict[str, Any]:
        ids = sorted((line.run_id for line in lines), reverse=True)
        record = next(filter(None, map(runs.readable, ids)), None)
        return about(runs, record, f"{record.run_id}/") if record else {"run": None}

    ended = [line for line in history.lines if line.outcome]
    pages = {
        HOME: newest(history.lines)
        | {
            "memory": Memories(store).current(),
            "months": trends.months(history),
            "savings": trends.savings(history),
            "overdue": bool(history.lines) and now - history.lines[-1].started > _OVERDUE,
        },
        "drift.html": newest(line for line in ended if line.compared_with)
        | {"timeline": trends.timeline(history), "accuracy": trends.accuracy(history)},
        "release.html": newest(line for line in ended if line.candidate_version)
        | {
            "canary": _canary(spec, pointer),
            "made_by": {line.candidate_version: line for line in ended},
        },
    }
    if (audited := newest(line for line in ended if line.has_audit))["run"]:
        pages["review.html"] = audited | {"accuracy": _accuracy(spec), "few_examples": FEW_EXAMPLES}
    shared = {"name": spec.name, "root": "", "now": now, "pointer": pointer, "history": history}
    shared |= {"aside": aside, "stored": functools.partial(stored_version, spec, store, pointer)}
    shared["has_audit"] = "review.html" in pages
    for file, values in pages.items():
        site.write(file, render(file, **shared, **values).encode())
    site.write(HISTORY_FILE, history.to_bytes())
    # Without this, stale pages may overwrite newer ones.
    if (store.shown_pointer(), DaysAside.of(store)) != (pointer, aside):
        write_site(spec, store, site)


def copy_attachments(spec: Spec, store: Store, copy: Storage) -> None:
    """Copy the runs' files, masked. The pages over all nights are left to `write_site`."""
    runs = Runs(store)

    @functools.cache
    def masked_copy_of(run_id: str) -> dict[str, str]:
        """What stands in for the pages of a run that was stored unmasked."""
        with suppress(AskaheadError):
            stored = runs.as_stored(run_id)
            if (shown := masked(stored, runs.masker)).to_bytes() != stored.to_bytes():
                page = {REPORT_FILE: run_page(spec.name, runs, shown)} if shown.outcome else {}
                return dict.fromkeys(LIBRARY_PAGES, _WITHHELD) | page
        return {}

    for key in store.storage.list_keys(SITE):
        folder, _, name = key.removeprefix(SITE).partition("/")
        if not name or ".." in key.split("/") or (content := store.storage.read(key)) is None:
            continue
        if name == LOG_FILE:
            lines = content.decode(errors="replace").splitlines(keepends=True)
            content = "".join(masked_text(line, runs.masker) for line in lines).encode()
        elif stand_in := masked_copy_of(folder).get(name):
            content = stand_in.encode()
        copy.write(f"{folder}/{name}", content)


def _accuracy(spec: Spec) -> list[LiveAccuracy] | str:
    """The estimates from reviewers' labels, or why there are none to be had."""
    if not spec.has_database:
        return []
    from askahead.database.connection import Database
    from askahead.database.review_labels import ReviewLabels

    try:
        with closing(Database(spec.database)) as database:
            return live_accuracy(ReviewLabels(database, spec.name).in_force(), spec.intents)
    except Refusal as error:
        return str(error)


def _canary(spec: Spec, pointer: Pointer) -> dict[str, Any] | None:
    if not (during := pointer.last_with_canary()) or not during.canary:
        return None
    from askahead.database.connection import Database
    from askahead.database.log import Log
    from askahead.registry.canary import measure

    found: dict[str, Any] = {"during": during, "figures": None}
    if not spec.has_database:
        return found | {"trouble": "The server's database is not here."}
    try:
        with closing(Database(spec.database)) as database:
            return found | {
                "figures": measure(Log(database, spec.name), Store(spec), during, during.canary)
            }
    except Refusal as error:
        return found | {"trouble": str(error)}
