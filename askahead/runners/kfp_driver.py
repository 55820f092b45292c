"""The process that executes the compiled pipeline: the one place where the library meets KFP."""

import os
import shlex
import shutil
import signal
import sys
import threading
from pathlib import Path

from kfp import local
from kfp.local import subprocess_task_handler

from askahead.pipelines.nightly import nightly


def with_our_python(command: list[str], executable: str) -> list[str]:
    """Puts the interpreter into the launching script alone, quoted.

    KFP's own version also rewrites "python3" in parameter values, such as the path of the
    user's data, and breaks where the interpreter's path has a space.
    """
    shell, flags, script, *arguments = command
    return [shell, flags, script.replace("python3", shlex.quote(executable)), *arguments]


def _stop_when_orphaned(work: Path) -> None:
    """The launcher holds stdin open, so its end means that the launcher was killed."""

    def leave(*_: object) -> None:
        shutil.rmtree(work, ignore_errors=True)
        os._exit(1)

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.killpg(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, leave)
    threading.Thread(target=watch, daemon=True).start()


def main(work: Path) -> None:
    _stop_when_orphaned(work)
    subprocess_task_handler.replace_python_executable = with_our_python
    local.init(
        local.SubprocessRunner(use_venv=False),
        pipeline_root=str(work / "artifacts"),
        raise_on_error=False,
    )
    nightly(night=(work / "night.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
