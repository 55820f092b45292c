"""The commands that report on past runs."""

import shlex
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from askahead.cli.options import SpecPath
from askahead.errors import Refusal
from askahead.records.audit_sentences import describe_hold
from askahead.registry.promotion import verify
from askahead.registry.runs import SITE, Runs
from askahead.registry.standing import standing_of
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
    if not (Runs(store).ids() or store.pointer().audit):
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
        typer.Argument(
            metavar="VERSION", help="A version, or 'latest' for the last night's candidate."
        ),
    ],
) -> None:
    """Print a version's state and gate checks as Markdown.

    Exits with 1 if the version failed the gate, or was rejected, withdrawn or rolled back.
    """
    from askahead.reports.templating import render

    spec = load_task(spec_path).spec
    runs = Runs(store := Store(spec))
    if version == "latest":
        run_ids = sorted([*runs.ids(), *runs.imported_ids()], reverse=True)
        candidates = (_candidate_of(run_id, runs, store) for run_id in run_ids)
        version = next(filter(None, candidates), version)
    verify(store, version)
    pointer, run = store.shown_pointer(), runs.of_version(store.manifest(version))
    standing, hold = standing_of(store, pointer, version), pointer.hold
    statements = [standing.sentence, *([describe_hold(hold)] if hold else [])]
    print(render("gate.md", name=spec.name, standing=standing, statements=statements, run=run))
    if command := standing.next_command(shlex.quote(str(spec_path))):
        print(f"To ship it, run `{command}`.")
    raise typer.Exit(0 if standing.is_cleared else 1)


def _candidate_of(run_id: str, runs: Runs, store: Store) -> str | None:
    """Name a night's candidate even if its record is damaged, or an older one would pass for it."""
    if record := runs.readable(run_id):
        return None if record.trial and not record.imported_from else record.candidate_version
    version = next((each for each in store.versions() if is_version_of(each, run_id)), None)
    return None if version and store.manifest(version).trial else version
