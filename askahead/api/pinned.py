"""Checks a stored version on the pinned cases, before a person sends traffic to it."""

import tempfile
from pathlib import Path

from askahead.common.wording import counted
from askahead.errors import Refusal
from askahead.evaluation.pinned import check_cases
from askahead.ingest.pinned import read_pinned
from askahead.ingest.queries import read_past
from askahead.protocols.task import Task
from askahead.records.gate_sentences import describe_cases
from askahead.registry.memories import Memories
from askahead.registry.store import Store

_MOST_DESCRIBED = 10


def refuse_if_cases_fail(task: Task, version: str) -> None:
    """Raise if the version would get a case wrong with the memory that servers have now."""
    if not task.spec.gate.must_pass:
        return
    memories = Memories(store := Store(task.spec))
    manifest = store.manifest(version)
    with (
        store.bundle(version) as bundle,
        memories.as_served() as memory,
        tempfile.TemporaryDirectory(prefix="askahead-") as folder,
    ):
        cases = read_pinned(task, (memories.current() or manifest).date, Path(folder)).cases
        past = read_past(task, cases, Path(folder), uses_memory=manifest.uses_memory)
        found = check_cases(task, cases, past, bundle, memory)
    if found.failures:
        raise Refusal(
            f"{version} would get {counted(len(found.failures), 'pinned case')} wrong. "
            f"{' '.join(describe_cases(found, _MOST_DESCRIBED))} "
            "To ship it all the same, add `--override --reason WHY`."
        )
