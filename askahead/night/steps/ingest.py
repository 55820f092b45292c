"""The step that copies the night's data into a snapshot."""

from pathlib import Path

from askahead.common.wording import counted
from askahead.ingest.file_index import FileIndex
from askahead.ingest.ingest import ingest
from askahead.night.context import StepContext, pipeline_step


@pipeline_step("ingest")
def run(step: StepContext, snapshot: Path) -> None:
    file_index = FileIndex.kept_in(step.store.storage, step.spec)
    info = ingest(step.task, step.night.date, snapshot, file_index).info
    file_index.keep(step.store.storage)
    step.record.date = info.date
    tables = ", ".join(f"{rows:,} {table}" for table, rows in info.rows.items())
    repeats = (
        f"; left out {counted(info.duplicates, 'row')} delivered twice" if info.duplicates else ""
    )
    step.say(f"{tables} up to {info.date}{repeats}")
