"""Arguments that several commands share."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from askahead.errors import Refusal
from askahead.night.opening import parse_date
from askahead.runners.base import RunnerName

MOST_DAYS = 3_660

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.")]
InputTable = Annotated[str, typer.Argument(metavar="INPUT", help="A table of requests or turns.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Where = Annotated[RunnerName, typer.Option("--runner", help="Where the steps run.")]
FirstDate = Annotated[str, typer.Option("--from", help="The first date, YYYY-MM-DD.")]


def parse_range(first: str, last: str, unit: str) -> tuple[dt.date, dt.date]:
    """Parse `--from` and `--to`. `unit` is the word for the dates between them."""
    start, end = parse_date(first, "--from"), parse_date(last, "--to")
    count = (end - start).days + 1
    if count < 1:
        raise Refusal(f"--from {start} is after --to {end}. Swap them.")
    if count > MOST_DAYS:
        raise Refusal(f"That is {count:,} {unit}; the limit is {MOST_DAYS:,}. Narrow it.")
    return start, end
