"""What people see. Progress goes to stderr, so that stdout holds only the result."""

import io
import math
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from askahead.errors import AskaheadError, explain, is_disk_full
from askahead.night import progress

OUTCOME_STYLES = {
    "promoted": "bold green",
    "skipped": "bold blue",
    "rejected": "bold yellow",
    "pending": "bold magenta",
    "failed": "bold red",
}

_SECONDS_TO_STOP = 10

# Unwrapped, so that a path or a message can be copied and searched for.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """Names from users' files must not reach the terminal as control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def outcome_label(outcome: str) -> Text:
    return Text(outcome, OUTCOME_STYLES.get(outcome, "dim"))


def show_error(message: str) -> None:
    stderr.print(Text("error:", "bold red"), printable(message))


def run_app(app: typer.Typer, name: str) -> None:
    """A failure that explains itself ends in its message, with no traceback."""
    _stop_gently()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cron's locale may be plain ASCII
    try:
        app(prog_name=name)
    except Exception as error:
        if not isinstance(error, AskaheadError) and not is_disk_full(error):
            raise
        explained = explain(error, "The command")
        show_error(str(explained))
        sys.exit(explained.exit_status)


def _stop_gently() -> None:
    """A scheduler's stop is a Ctrl-C. Its echo, or a second press, must not cut the record off."""
    next_heard = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal next_heard
        if time.monotonic() >= next_heard:
            next_heard = time.monotonic() + _SECONDS_TO_STOP
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    for each in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, interrupt)


@contextmanager
def step_lines() -> Iterator[Callable[[progress.Progress], None]]:
    """One line for each step that ends and, on a terminal, a bar for the one that runs."""
    bar = Progress(
        TextColumn("    {task.description:<12}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    )

    def show(event: progress.Progress) -> None:
        step = event.step
        if event.fraction is not None:
            bar.update(bar.task_ids[-1], total=1, completed=event.fraction)
        elif step.status == "running":
            bar.add_task(step.name, total=None)
        else:
            bar.remove_task(bar.task_ids[-1])
            mark = Text("  ✓", "green") if step.status == "done" else Text("  ✗", "red")
            seconds = Text(f"{step.seconds:5.1f}s ", "dim")
            stderr.print(mark, f"{step.name:<12}", seconds, printable(step.summary))

    with bar:
        yield show
