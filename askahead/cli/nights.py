"""The commands that run the pipeline."""

import datetime as dt
import json
import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from askahead.cli.options import AsJson, FirstDate, SpecPath, Where, parse_range
from askahead.cli.terminal import outcome_lines, show_error, show_warning
from askahead.errors import AskaheadError, Refusal, some_of
from askahead.night.opening import YESTERDAY, night_date
from askahead.night.trial import plan_trial
from askahead.records.run import RunRecord
from askahead.records.trial import Trial
from askahead.registry.runs import SITE, Runs
from askahead.registry.standing import standing_of
from askahead.registry.store import Store
from askahead.runners.base import RunnerName, StillRunning
from askahead.runners.console import stderr, stdout, step_lines
from askahead.runners.result import NightResult
from askahead.spec.base import Spec
from askahead.spec.overrides import parse_assignments
from askahead.spec.yaml_loader import read_spec_file
from askahead.tasks.lookup import load_task


def run(
    spec_path: SpecPath,
    date: Annotated[
        str,
        typer.Option(help="The last day of data to use: YYYY-MM-DD, or 'latest' for the newest."),
    ] = YESTERDAY,
    force: Annotated[
        bool, typer.Option("--force", help="Retrain even if nothing drifted.")
    ] = False,
    is_trial: Annotated[
        bool,
        typer.Option("--trial", help="Train and judge a candidate that never goes live by itself."),
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting for the trial, such as model.dropout=0.2. It may be repeated.",
        ),
    ] = None,
    runner: Where = "local",
    as_json: AsJson = False,
) -> None:
    """Run the pipeline once: check for drift, retrain if needed, and deploy if the gate passes."""
    spec = trial = None
    try:
        spec = load_task(spec_path).spec
        if is_trial:
            settings = parse_assignments(assignments or [])
            spec, trial = plan_trial(read_spec_file(spec_path), spec_path.parent, settings)
        elif assignments:
            raise Refusal("--set needs --trial. To change what nights train, edit the spec.")
        day = night_date(date, spec)
        result = _night(spec, spec_path, day, force, runner, quiet=as_json, trial=trial)
    except AskaheadError as error:
        is_night = not (is_trial or assignments)
        result = _refused(error, spec_path.name, spec, None, is_night=is_night)
    if as_json:
        print(json.dumps(result.public()))
    raise typer.Exit(result.exit_status)


def backfill(
    spec_path: SpecPath,
    first: FirstDate,
    last: Annotated[str, typer.Option("--to", help="The last date, YYYY-MM-DD.")],
    runner: Where = "local",
    as_json: AsJson = False,
) -> None:
    """Run the pipeline for each date in a range, in order. A failed run does not stop the next."""
    start, end = parse_range(first, last, "nights")
    dates = (start + dt.timedelta(n) for n in range((end - start).days + 1))
    results = _replay(spec_path, dates, runner, quiet=as_json)
    if as_json:
        print(json.dumps([result.public() for result in results]))
    raise typer.Exit(max(result.exit_status for result in results))


def demo(
    folder: Annotated[
        Path, typer.Option("--dir", help="Where to put the data, the spec and the store.")
    ] = Path("askahead-demo"),
) -> None:
    """Run several nights of a simulated bot, offline."""
    from askahead.demo.scenario import STORIES, set_up
    from askahead.reports import webhook
    from askahead.reports.site import HOME
    from askahead.runners.launch import INTERRUPTED

    set_up(folder)
    os.environ.pop(webhook.URL_VARIABLE, None)  # nobody should be woken by a simulated night
    results: list[NightResult] = []
    for name, story in STORIES.items():
        if not results or results[-1].error != INTERRUPTED.message:
            results += _replay(folder / name, story, "local", quiet=False, notes=story)
    stdout.print(
        f"\nThe data is simulated. Its specs are in {folder.absolute()}: {some_of(STORIES)}"
    )
    site = Store(load_task(folder / next(iter(STORIES))).spec).storage.locate(SITE + HOME)
    stdout.print(f"Open {site}")
    raise typer.Exit(max(result.exit_status for result in results))


def _replay(
    spec_path: Path,
    dates: Iterable[dt.date],
    runner: RunnerName,
    *,
    quiet: bool,
    notes: dict[dt.date, str] | None = None,
) -> list[NightResult]:
    from askahead.runners.launch import INTERRUPTED

    spec, results = load_task(spec_path).spec, []
    for date in dates:
        note = (notes or {}).get(date, "")
        try:
            results.append(_night(spec, spec_path, date, False, runner, quiet=quiet, note=note))
        except AskaheadError as error:  # the store is out of reach, for later nights too
            return [*results, _refused(error, spec.name, spec, date)]
        if results[-1].error == INTERRUPTED.message:
            break
    return results


def _night(
    spec: Spec,
    spec_path: Path,
    date: dt.date | None,
    force: bool,
    runner: RunnerName,
    *,
    quiet: bool,
    note: str = "",
    trial: Trial | None = None,
) -> NightResult:
    from askahead.runners.launch import run_night

    stderr.print(Text(f"{spec.name}, {date or 'latest day'}", "bold"), Text(note, "dim"))
    with step_lines() as show:
        record = run_night(spec, date, force, show, runner, trial)
    result = NightResult.of(record, Runs(Store(spec)))
    stderr.print(Text("  ✓", "green"), f"{'report':<20}", result.report)
    if record.warning:
        show_warning(record.warning)
    sentences = record.sentences(spec=(path := shlex.quote(str(spec_path))))
    if trial:
        sentences += _what_next(record, Store(spec), path)
    if record.failure:
        show_error(sentences.pop(0))
    console = stderr if quiet else stdout  # with --json, stdout holds only the JSON
    if sentences or not quiet:
        console.print(outcome_lines(record.date, record.outcome or "", sentences))
    return result


def _what_next(record: RunRecord, store: Store, spec_path: str) -> Iterator[str]:
    if not (version := record.candidate_version):
        return
    yield f"It is stored as {version}, and nothing else has changed."
    if live := record.live_version:
        yield f"To compare them: askahead compare {spec_path} {live} {version}"
    if command := standing_of(store, store.pointer(), version).next_command(spec_path):
        yield f"To ship it: {command}"


def _refused(
    error: AskaheadError,
    name: str,
    spec: Spec | None,
    date: dt.date | None,
    *,
    is_night: bool = True,
) -> NightResult:
    """Report a run that failed before it had a record, to the webhook too if it is unattended."""
    from askahead.reports import webhook

    show_error(str(error))
    if is_night and not isinstance(error, StillRunning) and not stderr.is_terminal:
        webhook.announce(f"{name}: failed.", str(error))
    return NightResult.refused(error, spec, date)
