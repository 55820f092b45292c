from kfp.dsl import Dataset, Output

from askahead.components.base import component


@component
def ingest(night: str, snapshot: Output[Dataset]) -> None:
    """Copy the spec's data, up to the end of the run's date, into typed Parquet."""
    from askahead.night.steps.ingest import run

    run(night, snapshot=snapshot)
