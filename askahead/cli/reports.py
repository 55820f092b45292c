"""The commands that report on past runs."""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from askahead.cli.options import SpecPath
from askahead.errors import Refusal
from askahead.registry.promotion import verify
from askahead.registry.runs import SITE, Runs
from askahead.registry.store import Store, is_version_of
from askahead.runners.console import stdout
from askahead.storage.base import in_bucket
from askahead.storage.connect import open_storage
from askahead.tasks.lookup import load_task

_MARKER = ".askahead-report"


def report(
    spec_path: SpecPath,
    output: Annotated[
        Path | None,
        typer.Option(
            help="A folder to copy the report to. For a store in a bucket, ./NAME-report."
        ),
    ] = None,
    show: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the report in a browser.")
    ] = True,
) -> None:
    """Write the HTML report of all runs, and open it."""
    from askahead.reports.site import HOME, copy_attachments, write_site

    spec = load_task(spec_path).spec
    output = output or (Path(f"{spec.name}-report") if in_bucket(spec.store) else None)
    if output and not (output / _MARKER).exists() and any(output.glob("*")):
        raise Refusal(f"{output} holds other files. Choose an empty folder with `--output`.")
    store = Store(spec)
    if not Runs(store).ids():
        raise Refusal(f"No night has run in {store.storage.locate('')}. Run one, or check `store`.")
    site = open_storage(str(output.absolute()) if output else store.storage.locate(SITE))
    if output:
        site.write(_MARKER, b"")
        copy_attachments(spec, store, site)
    write_site(spec, store, site, anew=True)
    home = Path(site.locate(HOME))
    print(home)
    if show and stdout.is_terminal:
        webbrowser.open(home.as_uri())


def gate(
    spec_path: SpecPath,
    version: Annotated[
        str,
        typer.Argument(metavar="VERSION", help="A version, or 'latest' for the newest candidate."),
    ],
) -> None:
    """Print a version's gate checks as Markdown.

    Exits with 1 if the version failed the gate, or was withdrawn or rolled back.
    """
    from askahead.reports.templating import render

    spec = load_task(spec_path).spec
    runs = Runs(store := Store(spec))
    if version == "latest":
        candidates = (_candidate_of(run_id, runs, store) for run_id in reversed(runs.ids()))
        version = next(filter(None, candidates), version)
    verify(store, version)
    manifest = store.manifest(version)
    run = runs.readable(manifest.run_id) if manifest.run_id in runs.ids() else None
    verdict = {"passed": manifest.passed_gate, "taken_back": store.pointer().took_back(version)}
    print(render("gate.md", name=spec.name, version=version, run=run, **verdict))
    raise typer.Exit(0 if verdict["passed"] and not verdict["taken_back"] else 1)


def _candidate_of(run_id: str, runs: Runs, store: Store) -> str | None:
    """Name a run's candidate even if its record is damaged, or an older one would pass for it."""
    if record := runs.readable(run_id):
        return record.candidate_version
    return next((version for version in store.versions() if is_version_of(version, run_id)), None)
