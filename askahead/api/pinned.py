"""Checks a stored version on the pinned cases, before a person sends traffic to it."""

import tempfile
from pathlib import Path

from askahead.common.wording import counted
from askahead.errors import Refusal
from askahead.evaluation.pinned import check_cases
from askahead.ingest.pinned import read_pinned
from askahead.ingest.queries import read_past
from askahead.protocols.task import Task
from askahead.records.evaluation import PinnedCases
from askahead.records.gate_sentences import describe_cases
from askahead.registry.memories import Memories
from askahead.registry.promotion import verify
from askahead.registry.store import Store

_MOST_DESCRIBED = 10


def failing_cases(task: Task, version: str) -> str | None:
    """Say which cases the version would get wrong with the memory that servers have now, if any.

    Cases that cannot be scored speak against it too, so that an override can still ship it.
    """
    store = Store(task.spec)
    if version == store.pointer().version:
        return None
    verify(store, version)
    try:
        found = _check(task, store, version)
    except Refusal as error:
        return f"{version} cannot be checked on the pinned cases. {error}"
    if not found.failures:
        return None
    wrong = f"{version} would get {counted(len(found.failures), 'pinned case')} wrong."
    return " ".join([wrong, *describe_cases(found, _MOST_DESCRIBED)])


def _check(task: Task, store: Store, version: str) -> PinnedCases:
    memories, manifest = Memories(store), store.manifest(version)
    with (
        store.bundle(version) as bundle,
        memories.as_served() as memory,
        tempfile.TemporaryDirectory(prefix="askahead-") as folder,
    ):
        cases = read_pinned(task, (memories.current() or manifest).date, Path(folder)).cases
        past = read_past(task, cases, Path(folder), uses_memory=manifest.uses_memory)
        return check_cases(task, cases, past, bundle, memory)
