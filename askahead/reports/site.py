"""Writes the report site: the pages on nights, drift, releases, trials and labels."""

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
from askahead.registry.versions import StoredVersion
from askahead.reports import trends
from askahead.reports.archive import FOLDERS, drift_pages, write_archive
from askahead.reports.history import HISTORY_FILE, Line
from askahead.reports.pages import about, run_page
from askahead.reports.score_history import score_history
from askahead.reports.state import SiteState
from askahead.reports.trials import trial_table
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

    With `anew`, ignore the cached history and rewrite every page of every run and version.
    """
    site = site or open_storage(store.storage.locate(SITE))
    state = SiteState.of(spec, store, anew=anew)
    written = state.history.pages
    while True:
        written = state.history.pages = write_archive(state, site, written)
        for file, values in _overviews(state).items():
            site.write(file, state.render(file, **values).encode())
        site.write(HISTORY_FILE, state.history.to_bytes())
        if not state.is_outdated:  # or these pages may have overwritten newer ones
            return
        state = SiteState.of(spec, store)


def update_site(spec: Spec, store: Store) -> str | None:
    """Write the site after a change to the pointer. If that fails, return a warning."""
    try:
        write_site(spec, store)
    except AskaheadError as error:  # the change itself has been made
        return f"The report site is out of date. {error}"
    return None


def _overviews(state: SiteState) -> dict[str, dict[str, Any]]:
    """The template variables of each page at the site's top."""
    spec, runs, history, pointer = state.spec, state.runs, state.history, state.pointer

    def newest(lines: Iterable[Line]) -> dict[str, Any]:
        records = (runs.readable(line.run_id) for line in reversed([*lines]))
        return about(runs, next(filter(None, records), None))

    nights, checked = history.nights, drift_pages(state)
    scores = score_history(history, pointer, state.versions)
    pages: dict[str, dict[str, Any]] = {
        HOME: newest(nights)
        | {
            "memory": Memories(runs.store).current(),
            "months": trends.months(history),
            "savings": trends.savings(history),
            "overdue": bool(nights) and dt.datetime.now(dt.UTC) - nights[-1].started > _OVERDUE,
        },
        "drift.html": newest(line for line, _ in checked)
        | {
            "checked": checked,
            "scores": scores,
            "timeline": trends.timeline(history),
            "accuracy": trends.accuracy(history),
        },
        "release.html": _release(state) | {"canary": _canary(spec, pointer), "scores": scores},
        "trials.html": {"table": trial_table(history, runs)},
    }
    if (audited := newest(line for line in state.ended if line.has_audit))["run"]:
        pages["review.html"] = audited | {"accuracy": _accuracy(spec), "few_examples": FEW_EXAMPLES}
    return pages


def _release(state: SiteState) -> dict[str, Any]:
    """The version to decide on: the newest that a night trained, or that was brought here."""
    candidates = {line.run_id: line.candidate_version for line in state.ended}
    for each in state.versions.values():
        if each.manifest and each.manifest.origin:
            candidates[each.manifest.run_id] = each.version
    newest_first = (candidates[run_id] for run_id in sorted(candidates, reverse=True))
    version = next(filter(None, newest_first), state.pointer.version)
    stored = state.versions[version] if version else None
    run = state.runs.of_version(stored.manifest) if stored and stored.manifest else None
    listed = sorted(state.versions.values(), key=_age, reverse=True)
    return about(state.runs, run) | {"stored": stored, "newest_versions": listed}


def _age(stored: StoredVersion) -> tuple[dt.date, str]:
    return stored.manifest.order if stored.manifest else (dt.date.min, stored.version)


def copy_attachments(spec: Spec, store: Store, copy: Storage) -> None:
    """Copy the runs' files, masked. The other pages are left to `write_site`."""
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
        is_attachment = name and f"{folder}/" not in FOLDERS and ".." not in key.split("/")
        if not is_attachment or (content := store.storage.read(key)) is None:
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
