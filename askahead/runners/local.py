"""Executes the pipeline on KFP's local runner, in a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from askahead.common.masking import Masker
from askahead.errors import AskaheadError, redacted
from askahead.night.context import Night
from askahead.night.progress import Progress, Watcher
from askahead.records.quotes import masked_text
from askahead.registry.runs import LOG_FILE, Runs
from askahead.runners.arguments import Arguments
from askahead.runners.workspace import workspace

ARGUMENTS_FILE = "arguments.json"


class LocalRunner:
    steps_as = "processes"

    def execute(self, night: Night, runs: Runs, watcher: Watcher) -> None:
        with workspace() as work:
            log = work.with_name(LOG_FILE)
            Arguments.of(night).save(work / ARGUMENTS_FILE)
            try:
                self._drive(work, log, watcher, runs.masker)
            finally:
                with suppress(AskaheadError, OSError):  # a lost log must not hide the outcome
                    runs.attach(night.run_id, LOG_FILE, log.read_bytes())

    def _drive(self, work: Path, log: Path, watcher: Watcher, masker: Masker) -> None:
        environment = {
            "OMP_WAIT_POLICY": "PASSIVE",  # spinning threads train ten times slower when it is busy
            **os.environ,
            "TMPDIR": str(work),  # so that a killed step leaves nothing behind
            "PYTHONSAFEPATH": "1",  # never import askahead from the working directory
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
        }
        with (
            log.open("w", encoding="utf-8") as log_file,
            subprocess.Popen(
                [sys.executable, "-m", "askahead.runners.kfp_driver", work, self.steps_as],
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
                        watcher(progress)
                    else:
                        log_file.write(masked_text(redacted(line), masker))
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(driver.pid, signal.SIGKILL)
