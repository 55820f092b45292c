"""The pages of which there are many: each run's report, model cards, and earlier nights' drift.

Each is written again only when something that it says has changed.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from askahead.common.version import __version__
from askahead.records.pointer import AuditEntry
from askahead.records.quotes import examples_in, without_examples
from askahead.records.traffic import digest_of
from askahead.registry.runs import REPORT_FILE
from askahead.registry.standing import Standing
from askahead.registry.versions import StoredVersion
from askahead.reports.history import Line
from askahead.reports.pages import about, run_page
from askahead.reports.state import SiteState
from askahead.storage.base import Storage

FOLDERS = ("versions/", "drift/")
"""Nothing but this module writes into these folders of the site."""


@dataclass(frozen=True)
class _Page:
    path: str
    says: Sequence[object]
    """Whatever the page says that can change after it is written."""
    render: Callable[[], str | None]


def write_archive(state: SiteState, site: Storage, written: dict[str, str]) -> dict[str, str]:
    """Write the pages whose digest is not the one in `written`, and return every page's digest."""
    pages = [*_reports(state), *_cards(state), *_earlier_drift(state)]
    digests = {page.path: digest_of([__version__, *map(str, page.says)]) for page in pages}
    present = {*site.list_keys("")}

    def write(page: _Page) -> None:
        is_current = page.path in present and written.get(page.path) == digests[page.path]
        if not is_current and (content := page.render()):
            site.write(page.path, content.encode())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, pages))
    for path in present - digests.keys():
        if path.startswith(FOLDERS):  # it may quote examples that its run no longer has
            site.delete(path)
    return digests


def drift_pages(state: SiteState) -> list[tuple[Line, str]]:
    """Each night that checked for drift, with its page, oldest first.

    A night whose examples are pruned has only the findings in its report.
    """
    # A damaged record may be a night's, and then takes one of the places.
    places = max(1, state.spec.retention.runs - len(state.history.damaged))
    kept = {line.run_id for line in state.history.nights[-places:]}
    checked = [line for line in state.ended if line.compared_with]

    def page(line: Line) -> str:
        if line is checked[-1]:
            return "drift.html"
        has_own = line.run_id in kept
        return f"drift/{line.run_id}.html" if has_own else f"{line.run_id}/{REPORT_FILE}#drift"

    return [(line, page(line)) for line in checked]


def _reports(state: SiteState) -> Iterator[_Page]:
    def render(run_id: str) -> str | None:
        if (run := state.runs.find(run_id)) and run.outcome:
            return run_page(state.spec.name, state.runs, run, state.pointer)
        return None

    # A version's run may be older than the history, or be another store's.
    made: dict[str, str | None] = {
        each.manifest.run_id: version for version, each in state.versions.items() if each.manifest
    }
    made |= {line.run_id: line.candidate_version for line in state.history.lines}
    unfinished = {line.run_id for line in state.history.lines if not line.outcome}
    for run_id in made.keys() - unfinished:
        says = _said_of(state.versions[version].standing) if (version := made[run_id]) else []
        yield _Page(f"{run_id}/{REPORT_FILE}", says, functools.partial(render, run_id))


def _cards(state: SiteState) -> Iterator[_Page]:
    def render(stored: StoredVersion, changes: list[AuditEntry]) -> str:
        run = state.runs.of_version(stored.manifest) if stored.manifest else None
        # A card outlasts its run's examples and working files, so it shows neither.
        run = without_examples(run, {*examples_in(run)}) if run else None
        values = about(state.runs, run, "../")
        values["links"] = {t: f for t, f in values["links"].items() if f.endswith(REPORT_FILE)}
        return state.render("card.html", "../", stored=stored, changes=changes, **values)

    ended = {line.candidate_version for line in state.history.lines if line.outcome}
    for version, stored in state.versions.items():
        changes = [
            entry
            for entry in state.pointer.audit
            if version == entry.version or (entry.makes_live and version == entry.previous)
        ]
        says = [*_said_of(stored.standing), state.aside.warning_about(stored), len(changes)]
        says += [version in ended, state.has_audit]
        yield _Page(f"versions/{version}.html", says, functools.partial(render, stored, changes))


def _earlier_drift(state: SiteState) -> Iterator[_Page]:
    def render(run_id: str, **steps: tuple[Line, str] | None) -> str | None:
        if not (run := state.runs.readable(run_id)):
            return None
        return state.render("earlier_drift.html", "../", **about(state.runs, run, "../"), **steps)

    pages = drift_pages(state)
    for earlier, (line, path), later in zip([None, *pages], pages, pages[1:], strict=False):
        if path.startswith("drift/"):
            says = [earlier and earlier[1], later[1], state.has_audit]
            steps = {"earlier": earlier, "later": later}
            yield _Page(path, says, functools.partial(render, line.run_id, **steps))


def _said_of(standing: Standing) -> list[object]:
    return [standing.sentence, standing.next_command()]
