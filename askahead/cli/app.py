"""The entry point."""

from typing import Annotated

import typer

from askahead import __version__
from askahead.cli import live, nights
from askahead.cli.terminal import run_app

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (nights.demo, nights.run, nights.backfill, live.status, live.predict, live.evaluate):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"askahead {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Keep a customer-service bot's intent models fresh."""


def main() -> None:
    run_app(app, "askahead")
