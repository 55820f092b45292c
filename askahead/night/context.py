"""What a component knows of its night, and how it writes into the night's record."""

import datetime as dt
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from askahead.common.document import Document
from askahead.errors import AskaheadError, explain
from askahead.night.progress import Progress
from askahead.records.run import Failure, Step
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.tasks.lookup import task_from


class Night(Document):
    """What every step is told. It carries the whole spec, so a later edit changes nothing."""

    run_id: str
    spec: dict[str, Any]
    date: dt.date | None
    """None is the newest day in the data."""
    force: bool


class StepContext:
    def __init__(self, night_json: str, name: str) -> None:
        self.night = Night.model_validate_json(night_json)
        self.task = task_from(self.night.spec)
        self.spec = self.task.spec
        self.store = Store(self.spec)
        self.runs = Runs(self.store)
        self.record = self.runs.load(self.night.run_id)
        self.entry = Step(name=name)
        self._percent = -1

    def say(self, summary: str) -> None:
        """The step's line in the terminal and in the report."""
        self.entry.summary = summary

    def advance(self, done: int, total: int) -> None:
        if (percent := 100 * done // total) > self._percent:
            self._percent = percent
            Progress(step=self.entry, fraction=done / total).announce()

    def publish(self) -> None:
        # Announced first: if the store is what failed, this is the only way out.
        Progress(step=self.entry, failure=self.record.failure).announce()
        self.runs.save(self.record)


@contextmanager
def running(night_json: str, name: str) -> Iterator[StepContext]:
    """KFP tells the report only that a step failed, so the step records the cause itself."""
    started = time.perf_counter()
    step = StepContext(night_json, name)
    # A cluster repeats a step that failed or was pre-empted, and the last try is what counts.
    step.record.steps = [*(each for each in step.record.steps if each.name != name), step.entry]
    step.record.failure = None
    step.publish()
    try:
        yield step
        step.entry.status = "done"
    except Exception as error:
        step.entry.status = "failed"
        step.record.failure = Failure.of(explain(error, f"The {name} step"))
        if isinstance(error, AskaheadError):
            raise error from None  # its cause may quote a credential, and would be logged
        raise
    finally:
        step.entry.seconds = time.perf_counter() - started
        step.publish()
