"""The commands that show people what the nights found."""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from askahead.cli.options import SpecPath
from askahead.cli.terminal import stdout
from askahead.errors import Refusal
from askahead.night.runs import SITE, Runs
from askahead.release.moves import verify
from askahead.release.store import Store
from askahead.reports.site import HOME, copy_site, write_site
from askahead.reports.templating import render
from askahead.storage import in_bucket
from askahead.tasks import load_task

_MARKER = ".askahead-report"


def report(
    spec_path: SpecPath,
    output: Annotated[
        Path | None, typer.Option(help="A folder for a copy. A bucket's goes to ./NAME-report.")
    ] = None,
    show: Annotated[bool, typer.Option("--open/--no-open", help="In a browser.")] = True,
) -> None:
    """Write the site of all nights, and open it."""
    spec = load_task(spec_path).spec
    output = output or (Path(f"{spec.name}-report") if in_bucket(spec.store) else None)
    if output and not (output / _MARKER).exists() and any(output.glob("*")):
        raise Refusal(f"{output} holds other files. Choose an empty folder with `--output`.")
    store = Store(spec)
    store.create()
    write_site(spec, store, anew=True)
    home = Path(store.storage.locate(SITE + HOME))
    if output:
        copy_site(store, output)
        (output / _MARKER).touch()
        home = output.absolute() / HOME
    print(home)
    if show and stdout.is_terminal:
        webbrowser.open(home.as_uri())


def gate(
    spec_path: SpecPath,
    version: Annotated[str, typer.Argument(metavar="VERSION", help="Or 'latest', the newest.")],
) -> None:
    """Print a version's checks as Markdown, and exit with 1 unless it passed."""
    spec = load_task(spec_path).spec
    runs = Runs(store := Store(spec))
    if version == "latest":
        candidates = (run.candidate_version for run in runs.newest_first())
        version = next(filter(None, candidates), version)
    verify(store, version)
    manifest = store.manifest(version)
    run = runs.load(manifest.run_id) if manifest.run_id in runs.ids() else None
    print(render("gate.md", name=spec.name, version=version, passed=manifest.passed_gate, run=run))
    raise typer.Exit(0 if manifest.passed_gate else 1)
