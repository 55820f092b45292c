"""A person's promotion or canary, of a version in this store or in another.

Nothing is stored until every check has been made. The pointer moves last, so a call that is killed
leaves the live version in place, and can be repeated.
"""

from typing import NamedTuple

from askahead.api.rehearsal import rehearse
from askahead.protocols.task import Task
from askahead.records.pointer import AuditEntry
from askahead.registry import promotion
from askahead.registry.forgotten import ForgottenList
from askahead.registry.importing import check_import, import_version
from askahead.registry.store import Store
from askahead.spec.base import Spec


class Release(NamedTuple):
    entry: AuditEntry | None
    """None if nothing had to change."""
    warnings: list[str]


def promote(
    task: Task, version: str, reason: str | None, *, override: bool, source: Spec | None = None
) -> Release:
    """Make a version live. With `source`, first bring it from that spec's store."""
    home = store = Store(task.spec)
    is_live = store.pointer().version == version
    if is_live and not source:
        return Release(promotion.promote(store, version, reason), [])
    problem = check_import(task.spec, source, version) if source else None
    if source and version not in store.versions():
        home = Store(source)
    else:
        promotion.verify(store, version)
        problem = promotion.problem_with(store, store.pointer(), version) or problem
    if problem and not is_live:
        promotion.require_override(problem, reason, override)
    with rehearse(task, home, version, as_canary=False) as rehearsal:
        if not (problem or is_live) and (problem := rehearsal.problem()):
            promotion.require_override(problem, reason, override)
        if source and home is not store:
            import_version(task.spec, source, version)
        rehearsal.apply()
    entry = promotion.promote(store, version, reason, override=override, problem=problem)
    doubts = rehearsal.warning, _compare_forgotten(task.spec, source) if source else None
    return Release(entry, [*filter(None, doubts)])


def start_canary(
    task: Task, version: str, share: float, reason: str | None, *, override: bool
) -> Release:
    """Start a canary or, if this version is already in one, change its share of the users."""
    store, problem, warning = Store(task.spec), None, None
    if not (pointer := store.pointer()).canary:
        promotion.verify(store, version)
        promotion.check_canary(store, pointer, version, reason, override=override)
        with rehearse(task, store, version, as_canary=True) as rehearsal:
            if problem := rehearsal.problem():
                promotion.require_override(problem, reason, override)
            rehearsal.apply()
        warning = rehearsal.warning
    entry = promotion.start_canary(
        store, version, share, reason, override=override, failed_checks=bool(problem)
    )
    return Release(entry, [warning] if warning else [])


def _compare_forgotten(spec: Spec, source: Spec) -> str | None:
    """Two stores' lists have different salts, so only their lengths can be compared."""
    here, there = ({e.person for e in ForgottenList(s).read().entries} for s in (spec, source))
    if len(here) <= len(there):
        return None
    return (
        f"More people are forgotten here ({len(here):,}) than in {source.store} ({len(there):,}), "
        "so the version may have learned from some of them. Run each `forget` with both specs."
    )
