"""Audits the labels and fills the review queue, for a night and for `review export` alike."""

import functools
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from askahead.common.timeutil import DAY, now
from askahead.common.wording import counted
from askahead.data.intent_tree import UNK
from askahead.data.snapshot import Snapshot
from askahead.database.connection import Database
from askahead.database.recent import RecentRequests
from askahead.database.review import ReviewQueue
from askahead.night.attribution import attribute_examples
from askahead.night.context import StepContext
from askahead.protocols.chat import turn_text
from askahead.protocols.inference import Responder
from askahead.protocols.review import Examples, LiveTraffic, Review, ReviewInputs
from askahead.protocols.task import Task
from askahead.records.review import Reason, ReviewItem
from askahead.records.traffic import LoggedRequest
from askahead.registry.caches import EXAMPLE_VECTORS
from askahead.registry.memories import Memories
from askahead.registry.store import Store

QUEUE_SIZE = 500

_DAYS_OF_TRAFFIC = 14
_MOST_SAMPLED = 2_000
_NEW_ON_A_QUIET_NIGHT, _NO_LIMIT = 3_000, 10**9


@dataclass(frozen=True)
class Reviewing:
    """A checked snapshot's examples, read with the live version."""

    task: Task
    snapshot: Snapshot
    version: str
    bundle: Path
    examples: Examples

    def fill(
        self, queue: ReviewQueue, size: int = QUEUE_SIZE, made_for: str | None = None
    ) -> list[ReviewItem]:
        """Replace the queue, and return its ranked turns in order."""
        until, responder = now(), self._responder()
        sample, flagged = self._logged(queue, responder, random.Random(until), size)
        traffic = LiveTraffic(self.version, responder, sample, flagged)
        items = self.examples.queue(traffic, size, seed=until)
        queue.replace([*items, *self.examples.items()], until, made_for)
        return [each for each in items if each.rank is not None]

    def _responder(self) -> Responder:
        with Memories(Store(self.task.spec)).for_scorers(self.task.memory) as memory:
            return self.task.load_responder(self.bundle, memory, self.task.spec.intents)

    def _logged(
        self, queue: ReviewQueue, responder: Responder, draw: random.Random, size: int
    ) -> tuple[list[ReviewItem], list[ReviewItem]]:
        """A sample of the log's last days, and the turns of those days that stand out."""
        spec, labels = self.task.spec, self.snapshot.examples.column("intent").drop_null()
        recent = RecentRequests.before_newest(queue.database, spec.name, _DAYS_OF_TRAFFIC * DAY)
        sample = recent.drawn(1, draw, most=max(_MOST_SAMPLED, 2 * size))
        intents = [*{*responder.intents, *labels.unique().to_pylist(), UNK, *spec.intents.mapping}]
        mask = functools.cache(lambda text: turn_text(text, spec.masker))

        def items(reason: Reason, requests: list[LoggedRequest]) -> list[ReviewItem]:
            found = [recent.as_item(each, reason, spec).reworded(mask) for each in requests]
            for each in found:
                each.label = each.label and spec.intents.of(each.label)
                each.answer = each.answer and (spec.intents.of(each.answer) or each.answer)
            return [each for each in found if each.turn.text]

        return items("random", sample), [
            *items("waiting", recent.labelled_otherwise(intents)),
            *items("unhappy", recent.unhappy()),
            *items("doubtful", recent.doubtful()),
        ]


@contextmanager
def reviewing(
    task: Task,
    review: Review,
    snapshot: Snapshot,
    version: str,
    *,
    is_quiet: bool = False,
    only: str | None = None,
) -> Iterator[Reviewing]:
    """With `is_quiet`, few new examples are read. With `only`, those of that intent are."""
    store = Store(task.spec)
    with store.bundle(version) as bundle, tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        cache = Path(folder, "cache")
        cache.write_bytes(before := store.storage.read(EXAMPLE_VECTORS) or b"")
        most_new = _NEW_ON_A_QUIET_NIGHT if is_quiet else _NO_LIMIT
        examples = review.examples(ReviewInputs(snapshot, bundle, cache, most_new), only)
        if not only and (after := cache.read_bytes()) != before:
            store.storage.write(EXAMPLE_VECTORS, after)
        yield Reviewing(task, snapshot, version, bundle, examples)


def review_tonight(step: StepContext, review: Review, snapshot: Snapshot) -> str | None:
    """Return a summary, or None if there is no live version as old as the snapshot to read with.

    With no database there is no server, so `review export` is left to fill the queue.
    """
    spec, record, live = step.spec, step.record, step.store.live()
    if not live or live.date > snapshot.info.date:
        return None
    with reviewing(step.task, review, snapshot, live.version, is_quiet=not record.training) as read:
        audit = record.audit = read.examples.audit()
        attribute_examples(step, snapshot)
        summary = counted(audit.suspect_count, "suspect label")
        if spec.has_database:
            with closing(Database(spec.database)) as database:
                queued = read.fill(ReviewQueue(database, spec.name))
            audit.queued = Counter(each.reason for each in queued)
            summary += f"; {counted(len(queued), 'turn')} to review"
    return summary
