"""The commands that look at the live model, or use it."""

import itertools
import json
from pathlib import Path
from typing import Annotated

import typer

from askahead.cli.options import AsJson, InputTable, SpecPath
from askahead.cli.terminal import outcome_lines
from askahead.errors import Refusal
from askahead.files.sources import covers
from askahead.records.evaluation import title_of
from askahead.registry.runs import REPORT_FILE, Runs
from askahead.registry.store import Store
from askahead.runners.console import stderr, stdout
from askahead.tasks.lookup import load_task

_RUNS_SHOWN = 10


def status(spec_path: SpecPath, as_json: AsJson = False) -> None:
    """Show the live version and the last runs."""
    from askahead.night.conclusion import finalize_run, outcome_of

    spec = load_task(spec_path).spec
    store = Store(spec)
    pointer, runs = store.shown_pointer(), Runs(store)
    live = store.manifest(pointer.version) if pointer.version else None
    records = list(itertools.islice(runs.newest_first(), _RUNS_SHOWN))
    reports = [runs.locate(r.run_id, REPORT_FILE) if r.outcome else None for r in records]
    for record in records:
        if record.is_abandoned or (not record.outcome and outcome_of(record, pointer)):
            finalize_run(record, pointer)

    if as_json:
        fields = {"run_id", "date", "outcome", "candidate_version"}
        listed = [
            record.model_dump(mode="json", include=fields)
            | {"drifted": record.drifted, "explanation": record.explanation, "report": report}
            for record, report in zip(records, reports, strict=True)
        ]
        summary = {
            "name": spec.name,
            "live_version": pointer.version,
            "live_metrics": live.metrics if live else None,
            "canary": pointer.canary.model_dump(mode="json") if pointer.canary else None,
            "runs": listed,
            "audit": [entry.model_dump(mode="json") for entry in pointer.audit],
        }
        print(json.dumps(summary))
        return

    if live:
        stdout.print(
            f"{spec.name}: {live.version} is live. On its holdout: {_figures(live.metrics)}"
        )
    else:
        stdout.print(f"{spec.name}: no model is live. Train one with `askahead run`.")
    if canary := pointer.canary:
        stdout.print(f"{canary.version} is in a canary, serving {canary.share:.0%} of users.")
    if pointer.is_held:
        stdout.print("After the rollback, no candidate goes live until you run `askahead promote`.")
    for record in records:
        # Only the newest run is told in full, so that ten of them fit on a screen.
        sentences = record.sentences() if record is records[0] else record.sentences(most=1)
        outcome, candidate = record.outcome or "unfinished", record.candidate_version
        stdout.print(outcome_lines(record.date, outcome, sentences, candidate, indent=2))
    if report := next(filter(None, reports), None):
        stdout.print(f"Last report: {report}")


def predict(
    spec_path: SpecPath,
    table: InputTable,
    output: Annotated[Path, typer.Option(help="A .parquet, .csv, .tsv or .jsonl file to write.")],
    top_k: Annotated[int, typer.Option(min=1, help="The number of intents for each row.")] = 6,
) -> None:
    """Predict the top intents for each row of a table, with the live model."""
    from askahead.api import prediction
    from askahead.files.writing import check_output, write_table

    task = load_task(spec_path)
    check_output(output)
    for source in (table, *(at for each in task.sources for at in each.locations)):
        if covers(source, output):
            raise Refusal(f"{output} would overwrite or join {source}. Choose another `--output`.")
    predictions = prediction.predict(task, table, top_k)
    write_table(predictions, output)
    stderr.print(f"Wrote {len(predictions):,} rows to {output}")


def evaluate(spec_path: SpecPath, table: InputTable, as_json: AsJson = False) -> None:
    """Show the live model's metrics on a labelled table."""
    from askahead.api.prediction import evaluate_live

    found = evaluate_live(load_task(spec_path), table)
    if as_json:
        print(json.dumps({"live_version": found.version, "rows": found.rows, **found.metrics}))
    else:
        stdout.print(f"{found.version} on {found.rows:,} rows: {_figures(found.metrics)}")


def _figures(metrics: dict[str, float]) -> str:
    return ", ".join(f"{title_of(name)} {value:.4f}" for name, value in metrics.items())
