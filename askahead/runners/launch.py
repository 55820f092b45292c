"""Runs one night to its end, on any runner."""

import datetime as dt
from contextlib import suppress
from typing import get_args

from askahead.errors import AskaheadError, Refusal, did_you_mean, explain
from askahead.night.conclusion import close_abandoned, conclude
from askahead.night.opening import open_night
from askahead.night.progress import Progress, Watcher
from askahead.records.quotes import masked_text
from askahead.records.run import Failure, Launcher, RunRecord
from askahead.records.trial import Trial
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.runners.base import Runner, RunnerName, StillRunning, Target
from askahead.spec.base import Spec

INTERRUPTED = Failure(message="The run was interrupted. Run it again.")


def run_night(
    spec: Spec,
    date: dt.date | None,
    force: bool,
    watcher: Watcher,
    where: RunnerName = "local",
    trial: Trial | None = None,
) -> RunRecord:
    """Run the pipeline and return its record, even if it failed.

    A `date` of None means the newest day in the data. For a trial, `spec` has its settings.
    """
    runner = runner_for(where, spec, is_trial=bool(trial))
    store = Store(spec)
    runs = Runs(store)
    with suppress(AskaheadError):  # the report step tries again, and warns
        close_abandoned(spec, store, by_trial=bool(trial))
    launcher = None if where in get_args(Target) else Launcher()
    night = open_night(spec, store, date, force, launcher, trial)
    failure = None

    def watch(progress: Progress) -> None:
        nonlocal failure
        failure = progress.failure or failure
        watcher(progress)

    try:
        runner.execute(night, runs, watch)
    except KeyboardInterrupt:
        failure = INTERRUPTED
    except StillRunning:
        raise
    except (AskaheadError, OSError) as error:
        failure = failure or Failure.of(explain(error, "The run"))

    record = runs.load(night.run_id)
    if record.outcome is None:  # KFP does not run the report step when it is killed
        record.failure = record.failure or failure
        try:
            conclude(spec, store, record)
        except AskaheadError as error:
            if record.outcome != "promoted":
                raise
            record.warning = f"The model is live, but the next run must write its report. {error}"
    if (
        failure
        and record.failure
        and record.failure.message == masked_text(failure.message, store.masker)
    ):
        record.failure = failure  # which, unlike the stored one, names the ids at fault
    return record


def runner_for(name: RunnerName, spec: Spec, *, is_trial: bool = False) -> Runner:
    """Create the named runner. If it cannot run this spec, refuse before any record is written."""
    if name == "local":
        from askahead.runners.local import LocalRunner

        return LocalRunner()
    if name == "docker":
        from askahead.runners.containers import ContainerRunner

        return ContainerRunner(spec)
    if name not in get_args(Target):
        raise Refusal(f"There is no runner '{name}'. {did_you_mean(name, get_args(RunnerName))}")
    from askahead.runners.cluster import ClusterRunner

    return ClusterRunner(spec, name, is_trial=is_trial)
