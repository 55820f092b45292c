from kfp.dsl import Dataset, Output

from askahead.components.base import component


@component
def ingest(night: str, snapshot: Output[Dataset]) -> None:
    """Copy the spec's data, up to the end of the run's date, into typed Parquet."""
    from pathlib import Path

    from askahead.ingest.file_index import FileIndex
    from askahead.ingest.ingest import ingest
    from askahead.night.context import running

    with running(night, "ingest") as step:
        file_index = FileIndex.kept_in(step.store.storage, step.spec)
        info = ingest(step.task, step.night.date, Path(snapshot.path), file_index).info
        file_index.keep(step.store.storage)
        step.record.date = info.date
        tables = ", ".join(f"{rows:,} {table}" for table, rows in info.rows.items())
        repeats = f"; left out {info.duplicates:,} delivered twice" if info.duplicates else ""
        step.say(f"{tables} up to {info.date}{repeats}")
