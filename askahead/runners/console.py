"""Shows a run's progress. It goes to stderr, so that stdout holds only the result."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from askahead.night import progress

# Unwrapped, so that a path or a message can be copied and searched for.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    """Replace control codes, which names from users' files must not send to the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


@contextmanager
def step_lines() -> Iterator[Callable[[progress.Progress], None]]:
    """Yield a callback that prints a line for each finished step and, on a terminal, a bar."""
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
