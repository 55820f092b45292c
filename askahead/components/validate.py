from kfp.dsl import Dataset, Input

from askahead.components.base import component


@component
def validate(night: str, snapshot: Input[Dataset]) -> None:
    """Stop the run if the data fails its Great Expectations suite."""
    from askahead.night.steps.validate import run

    run(night, snapshot=snapshot)
