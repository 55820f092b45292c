"""The commands that use the live model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from askahead.cli.options import AsJson, InputTable, SpecPath
from askahead.cli.terminal import metrics_line
from askahead.errors import Refusal
from askahead.files.sources import covers
from askahead.runners.console import stderr, stdout
from askahead.tasks.lookup import load_task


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
        stdout.print(f"{found.version} on {found.rows:,} rows: {metrics_line(found.metrics)}")
