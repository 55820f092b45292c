"""Ranks the turns afresh, and writes those most worth a label into a file."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from askahead.api.stored_models import live_version
from askahead.common.wording import nearest_name, quoted
from askahead.data.intent_tree import UNK
from askahead.data.snapshot import Snapshot
from askahead.data.suspect_labels import set_labels_aside
from askahead.database.connection import Database
from askahead.database.review import ReviewQueue
from askahead.errors import Refusal
from askahead.files.review_sheet import MAX_ROWS, check_output, write_turns
from askahead.files.sources import covers
from askahead.ingest.ingest import ingest
from askahead.night.intent_changes import live_intents
from askahead.night.review_queue import QUEUE_SIZE, reviewing
from askahead.protocols.review import Review
from askahead.protocols.task import Task
from askahead.records.review import same_name
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store

DEFAULT_ROWS, MOST_ROWS = 100, 2_000
LEASE_DAYS = 7
FILE_HOLDER = "file of "


def review_of(task: Task) -> Review:
    if not task.review:
        raise Refusal(
            f"'{task.spec.name}' is a {task.spec.task} model, and only `interpret` has a review "
            "queue: nobody can tell from a request what its user went on to ask. Send labels to "
            "/v1/feedback, or correct them in your tables."
        )
    return task.review


def export_turns(
    task: Task, output: Path, rows: int | None, reviewer: str, intent: str | None = None
) -> Counter[str]:
    """Write the queue's first turns, or one intent's examples. Returns their number by reason.

    They are leased to the reviewer, so that nobody else is given them meanwhile.
    """
    spec, review = task.spec, review_of(task)
    _check(task, output, rows, intent)
    version, rows = live_version(task), rows or (MAX_ROWS if intent else DEFAULT_ROWS)
    holder, seconds = FILE_HOLDER + reviewer, LEASE_DAYS * 86_400
    with newest_snapshot(task) as snapshot, closing(Database(spec.database)) as database:
        queue, intents = ReviewQueue(database, spec.name), intents_in(snapshot)
        only = intent and _known(spec.intents.of(intent) or intent, intents)
        with reviewing(task, review, snapshot, version, only=only) as current:
            if only:
                queue.add(items := current.examples.items(with_reviewed=True))
            else:
                items = current.fill(queue, QUEUE_SIZE + rows, made_for=holder)
        with queue.leasing(items, holder, rows, seconds) as leased:
            write_turns(leased, sorted({*intents, UNK}), output)
    return Counter(item.reason for item in leased)


@contextmanager
def newest_snapshot(task: Task) -> Iterator[Snapshot]:
    """The data as tonight would find it, without the labels that are set aside."""
    store = Store(task.spec)
    with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        known = live_intents(store)
        path = ingest(task, None, Path(folder), live_intents=known).examples.path
        set_labels_aside(path, [each.day for each in SetAside(store).suspect_days()])
        yield Snapshot(folder)


def intents_in(snapshot: Snapshot) -> list[str]:
    return snapshot.examples.column("intent").drop_null().unique().to_pylist()


def _check(task: Task, output: Path, rows: int | None, intent: str | None) -> None:
    check_output(output)
    most = MAX_ROWS if intent else MOST_ROWS
    if rows is not None and not 1 <= rows <= most:
        raise Refusal(f"--rows must be from 1 to {most:,}.")
    for key, location in task.spec.inputs:
        if covers(location, output):
            raise Refusal(f"Nights would read {output} as part of `{key}`. Choose another place.")


def _known(name: str, intents: list[str]) -> str:
    if found := same_name(name, intents):
        return found
    raise Refusal(f"No example has the intent {quoted(name)}. {nearest_name(name, intents)}")
