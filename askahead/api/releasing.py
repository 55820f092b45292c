"""A person's promotion, of a version in this store or in another."""

from typing import NamedTuple

from askahead.errors import AskaheadError
from askahead.protocols.task import Task
from askahead.records.manifest import Manifest
from askahead.records.pointer import AuditEntry
from askahead.registry import promotion
from askahead.registry.forgotten import ForgottenList
from askahead.registry.importing import import_version
from askahead.registry.memories import Memories
from askahead.registry.runs import REPORT_FILE, Runs
from askahead.registry.store import Store
from askahead.reports.pages import run_page
from askahead.spec.base import Spec


class Promotion(NamedTuple):
    entry: AuditEntry | None
    """None if nothing had to change."""
    warnings: list[str]


def promote(
    task: Task, version: str, reason: str | None, *, override: bool, source: Spec | None = None
) -> Promotion:
    """Make a version live. With `source`, first bring it from that spec's store.

    The pointer moves last, so a call that is killed changes nothing for users, and can be repeated.
    """
    store, problem, warnings = Store(task.spec), None, []
    if source:
        problem = import_version(task.spec, source, version, reason, override=override)
        manifest, runs = store.manifest(version), Runs(store)
        if (run := runs.of_version(manifest)) and run.imported_from:
            runs.attach(run.run_id, REPORT_FILE, run_page(task.spec.name, runs, run).encode())
        doubts = _provide_memory(task, store, manifest), _compare_forgotten(task.spec, source)
        warnings = [*filter(None, doubts)]
    problem = problem or _failing_cases(task, version)
    entry = promotion.promote(store, version, reason, override=override, problem=problem)
    return Promotion(entry, warnings)


def start_canary(
    task: Task, version: str, share: float, reason: str | None, *, override: bool
) -> None:
    store = Store(task.spec)
    problem = None if store.pointer().canary else _failing_cases(task, version)
    promotion.start_canary(store, version, share, reason, override=override, problem=problem)


def _failing_cases(task: Task, version: str) -> str | None:
    if not task.spec.gate.must_pass:
        return None
    from askahead.api.pinned import failing_cases  # slow to import

    return failing_cases(task, version)


def _provide_memory(task: Task, store: Store, manifest: Manifest) -> str | None:
    """Bring the memory up to the version's date, from this spec's data. Return any warning.

    The other store's memory is never copied: it holds that store's users, and rows that may be
    excluded or forgotten here.
    """
    memories, date, run_id = Memories(store), manifest.date, manifest.run_id
    current = memories.current()
    if not (manifest.uses_memory and task.memory) or (current and current.date >= date):
        return None
    from askahead.night.rebuilding import rebuild_memory  # slow to import

    try:
        with (
            memories.as_served() as old,
            rebuild_memory(task, task.memory, date, run_id, old if current else None) as folder,
        ):
            memories.add(date, run_id, folder)
    except AskaheadError as error:
        state = (
            f"keeps the memory of {current.date}" if current else "has no memory, and does worse"
        )
        return (
            f"{manifest.version} {state}, since none could be written from this spec's data up to "
            f"{date}: {error} The next night writes one, and so does this command if you repeat it."
        )
    return None


def _compare_forgotten(spec: Spec, source: Spec) -> str | None:
    """Two stores' lists have different salts, so only their lengths can be compared."""
    here, there = ({e.person for e in ForgottenList(s).read().entries} for s in (spec, source))
    if len(here) <= len(there):
        return None
    return (
        f"More people are forgotten here ({len(here):,}) than in {source.store} ({len(there):,}), "
        "so the version may have learned from some of them. Run each `forget` with both specs."
    )
