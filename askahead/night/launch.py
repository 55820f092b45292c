"""Runs one night on KFP's local runner, in a process of its own."""

import datetime as dt
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from askahead.errors import AskaheadError, Refusal
from askahead.night.conclusion import conclude
from askahead.night.context import Night
from askahead.night.progress import Progress
from askahead.night.record import Failure, RunRecord
from askahead.night.runs import LOG_FILE, SPEC_FILE, Runs
from askahead.release.store import Store
from askahead.spec import Spec

INTERRUPTED = Failure(message="The run was interrupted. Run it again.")


def run_night(
    spec: Spec, date: dt.date | None, force: bool, on_progress: Callable[[Progress], None]
) -> RunRecord:
    """A night that fails returns its record too. `date` None is the newest day in the data."""
    store = Store(spec)
    runs = Runs(store)
    night = open_night(spec, store, date, force)
    failure = None

    def watch(progress: Progress) -> None:
        nonlocal failure
        failure = progress.failure or failure
        on_progress(progress)

    with tempfile.TemporaryDirectory(prefix="askahead-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, LOG_FILE)
        try:
            _drive(night, Path(folder, "work"), log, watch)
        except KeyboardInterrupt:
            failure = INTERRUPTED
        with suppress(AskaheadError, OSError):  # a lost log must not hide the night's outcome
            runs.attach(night.run_id, LOG_FILE, log.read_bytes())

    record = runs.load(night.run_id)
    if record.outcome is None:  # KFP does not run the report step when it is killed
        record.failure = record.failure or failure
        conclude(spec, store, record)
    return record


def open_night(spec: Spec, store: Store, date: dt.date | None, force: bool) -> Night:
    """Starts the run's record, and so refuses a store that cannot be written before any work."""
    if date and not dt.date(1900, 1, 1) <= date <= dt.date(9000, 1, 1):
        raise Refusal(f"{date} is before the first row of any log, or after it. Check the year.")
    started = dt.datetime.now(dt.UTC)
    run_id = f"{started:%Y%m%dT%H%M%S.%f}"[:-3] + f"Z-{secrets.token_hex(3)}"
    store.create()
    runs = Runs(store)
    runs.save(RunRecord(run_id=run_id, started=started, date=date))
    runs.attach(run_id, SPEC_FILE, spec.model_dump_json(indent=1).encode())
    return Night(run_id=run_id, spec=spec.model_dump(mode="json"), date=date, force=force)


def _drive(night: Night, work: Path, log: Path, on_progress: Callable[[Progress], None]) -> None:
    night.save(work / "night.json")
    environment = {
        "OMP_WAIT_POLICY": "PASSIVE",  # spinning threads train ten times slower on a busy machine
        **os.environ,
        "TMPDIR": str(work),  # so that a killed step leaves nothing behind
        "PYTHONSAFEPATH": "1",  # a folder named askahead in the working directory is not us
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }
    with (
        log.open("w", encoding="utf-8") as log_file,
        subprocess.Popen(
            [sys.executable, "-m", "askahead.night.kfp_driver", str(work)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=environment,
            start_new_session=True,  # one signal then reaches every step
        ) as driver,
    ):
        try:
            for line in driver.stdout or ():
                if progress := Progress.parse(line):
                    on_progress(progress)
                else:
                    log_file.write(line)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(driver.pid, signal.SIGKILL)
