"""Runs and schedules nights on Kubeflow or Vertex."""

import datetime as dt
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from askahead.errors import AskaheadError, Refusal
from askahead.night.context import Night
from askahead.night.progress import Progress, Watcher
from askahead.records.run import Step
from askahead.registry.runs import Runs
from askahead.runners.arguments import Arguments
from askahead.runners.base import StillRunning, Target
from askahead.runners.compiling import write_pipeline
from askahead.runners.placement import for_cluster
from askahead.runners.service import Job, Service, Unavailable
from askahead.spec.base import Spec

POLL_SECONDS = 5.0

_MAX_FAILED_POLLS = 60


class ClusterRunner:
    def __init__(self, spec: Spec, target: Target, *, is_trial: bool = False) -> None:
        """A trial waits for no other run, and no night waits for it."""
        self._spec, self._target = for_cluster(spec), target
        self._service = (service_for if is_trial else _idle_service)(self._spec, target)
        self._is_trial = is_trial

    def execute(self, night: Night, runs: Runs, watcher: Watcher) -> None:
        arguments = Arguments.of(night).model_copy(update={"spec": self._spec.model_dump_json()})
        with _compiled(self._spec, self._target, arguments) as pipeline:
            job = self._service.submit(pipeline, is_trial=self._is_trial)
        try:
            job = self._follow(job, night, runs, watcher)
        except KeyboardInterrupt:
            try:
                self._service.cancel(job)
            except AskaheadError as error:
                raise _lost_contact(job, error) from error
            raise
        except AskaheadError as error:
            raise _lost_contact(job, error) from error
        if job.error:
            raise AskaheadError(f"The job {job.id} failed: {job.error}. See its steps' logs.")

    def _follow(self, job: Job, night: Night, runs: Runs, watcher: Watcher) -> Job:
        """Poll a job until it ends, and show each step that the run's record says is finished."""
        shown: set[str] = set()
        failed_polls = 0
        while not job.ended:
            time.sleep(POLL_SECONDS)
            try:
                job, failed_polls = self._service.refresh(job), 0
            except Unavailable:
                if (failed_polls := failed_polls + 1) > _MAX_FAILED_POLLS:
                    raise
            with suppress(Refusal):  # the store may be back for the next poll
                for step in runs.load(night.run_id).steps:
                    if step.name not in shown and (step.status == "done" or job.ended):
                        shown.add(step.name)
                        watcher(Progress(step=Step(name=step.name)))
                        watcher(Progress(step=step))
        return job


def schedule(spec: Spec, target: Target, at: dt.time) -> tuple[str, bool]:
    """Schedule the nightly run. Return the schedule's id, and whether it replaced another.

    Neither service lets a schedule's pipeline be edited. The old schedule is deleted only once the
    new one exists, so that a failure never leaves the model without one.
    """
    spec = for_cluster(spec)
    service = _idle_service(spec, target)
    earlier = service.schedules()
    arguments = Arguments(spec=spec.model_dump_json(), due_at=f"{at:%H:%M}")
    with _compiled(spec, target, arguments) as pipeline:
        made = service.add_schedule(pipeline, at, spec.timezone)
    for old in earlier:
        try:
            service.delete_schedule(old)
        except AskaheadError as error:
            raise AskaheadError(
                f"{made} is scheduled, but so is {old} still. {error} Then schedule again."
            ) from error
    return made, bool(earlier)


def _idle_service(spec: Spec, target: Target) -> Service:
    """Connect to the service, and refuse if a night of this spec is in progress."""
    service = service_for(spec, target)
    for job in (job for job in service.active_jobs() if not job.is_trial):
        raise Refusal(f"A night of {spec.name} is running as {job.id}. Wait for it, or stop it.")
    return service


@contextmanager
def _compiled(spec: Spec, target: Target, arguments: Arguments) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        write_pipeline(spec, target, arguments, file := Path(folder, "pipeline.yaml"))
        yield file


def _lost_contact(job: Job, error: AskaheadError) -> StillRunning:
    return StillRunning(
        f"{error} The job {job.id} goes on: `askahead status` will show how it ends."
    )


def service_for(spec: Spec, target: Target) -> Service:
    if target == "kubeflow":
        from askahead.runners.kubeflow import Kubeflow

        return Kubeflow(spec)
    try:
        from askahead.runners.vertex import Vertex
    except ImportError as error:
        raise Refusal("Vertex needs its SDK. In the clone: pip install '.[vertex]'") from error
    return Vertex(spec)
