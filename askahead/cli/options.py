"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from askahead.runners.base import RunnerName

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The YAML spec.")]
InputTable = Annotated[str, typer.Argument(metavar="INPUT", help="A table of requests or turns.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Where = Annotated[RunnerName, typer.Option("--runner", help="Where the steps run.")]
