"""Checks a stored version on the pinned cases, before a person sends traffic to it."""

import datetime as dt
import tempfile
from pathlib import Path

from askahead.common.wording import counted
from askahead.errors import Refusal
from askahead.evaluation.pinned import check_cases
from askahead.ingest.pinned import read_pinned
from askahead.ingest.queries import read_past
from askahead.protocols.task import Task
from askahead.records.gate_sentences import describe_cases
from askahead.records.manifest import Manifest

_MOST_DESCRIBED = 10


def failing_cases(
    task: Task, manifest: Manifest, bundle: Path, memory: Path, date: dt.date
) -> str | None:
    """Say which cases a version would get wrong with the memory of `date`, if any.

    Cases that cannot be scored speak against it too, so that an override can still ship it.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
            cases = read_pinned(task, date, Path(folder)).cases
            past = read_past(task, cases, Path(folder), uses_memory=manifest.uses_memory)
            found = check_cases(task, cases, past, bundle, memory)
    except Refusal as error:
        return f"{manifest.version} cannot be checked on the pinned cases. {error}"
    if not found.failures:
        return None
    wrong = f"{manifest.version} would get {counted(len(found.failures), 'pinned case')} wrong."
    return " ".join([wrong, *describe_cases(found, _MOST_DESCRIBED)])
