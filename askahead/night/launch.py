"""Runs one night to its end, on any runner."""

import datetime as dt

from askahead.errors import AskaheadError
from askahead.night.conclusion import conclude
from askahead.night.opening import open_night
from askahead.night.progress import Progress, Watcher
from askahead.night.record import Failure, RunRecord
from askahead.night.runs import Runs
from askahead.release.store import Store
from askahead.runners import RunnerName, StillRunning, runner_for
from askahead.spec import Spec

INTERRUPTED = Failure(message="The run was interrupted. Run it again.")


def run_night(
    spec: Spec, date: dt.date | None, force: bool, watcher: Watcher, where: RunnerName = "local"
) -> RunRecord:
    """A night that fails returns its record too. `date` None is the newest day in the data."""
    runner = runner_for(where, spec)
    store = Store(spec)
    runs = Runs(store)
    night = open_night(spec, store, date, force)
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
    except AskaheadError as error:
        failure = Failure(message=str(error), exit_status=error.exit_status)

    record = runs.load(night.run_id)
    if record.outcome is None:  # KFP does not run the report step when it is killed
        record.failure = record.failure or failure
        conclude(spec, store, record)
    return record
