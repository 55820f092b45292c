"""What the site is written from: the store as it was at one moment."""

import datetime as dt
import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

from askahead.records.pointer import Pointer
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.registry.versions import StoredVersion, stored_version
from askahead.reports.days_aside import DaysAside
from askahead.reports.history import Line, RunHistory
from askahead.reports.templating import render
from askahead.spec.base import Spec


@dataclass(frozen=True)
class SiteState:
    spec: Spec
    runs: Runs
    pointer: Pointer
    aside: DaysAside
    history: RunHistory
    versions: dict[str, StoredVersion]
    """Every version that is stored, or that the pointer or a run names."""

    @classmethod
    def of(cls, spec: Spec, store: Store, *, anew: bool = False) -> Self:
        """Read the store. With `anew`, ignore the cached history."""
        pointer, aside = store.shown_pointer(), DaysAside.of(store)
        history = RunHistory.refreshed(store, anew=anew)
        named = {*store.versions(), pointer.version, *(entry.version for entry in pointer.audit)}
        named |= {line.candidate_version for line in history.lines}
        read = functools.partial(stored_version, spec, store, pointer)
        with ThreadPoolExecutor(8) as pool:
            versions = {each.version: each for each in pool.map(read, sorted(filter(None, named)))}
        return cls(spec, Runs(store), pointer, aside, history, versions)

    @property
    def is_outdated(self) -> bool:
        """Whether the pointer or the days set aside have changed since, or a run has ended."""
        store, lines = self.runs.store, self.history.lines
        if (store.shown_pointer(), DaysAside.of(store)) != (self.pointer, self.aside):
            return True
        newest = lines[-1].run_id if lines else ""
        undecided = [line.run_id for line in lines if not line.outcome]
        undecided += [run_id for run_id in self.runs.ids() if run_id > newest]
        return any((run := self.runs.find(run_id)) and run.outcome for run_id in undecided)

    @functools.cached_property
    def ended(self) -> list[Line]:
        """The nights that have an outcome, oldest first."""
        return [line for line in self.history.nights if line.outcome]

    @functools.cached_property
    def has_audit(self) -> bool:
        return any(line.has_audit for line in self.ended)

    def render(self, template: str, root: str = "", **values: Any) -> str:
        """Render a page. `root` is the path from it to the site's top."""
        shared = {name: getattr(self, name) for name in ("pointer", "aside", "history", "versions")}
        shared |= {"name": self.spec.name, "has_audit": self.has_audit}
        return render(template, root=root, now=dt.datetime.now(dt.UTC), **shared, **values)
