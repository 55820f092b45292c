from kfp.dsl import Dataset, Input

from askahead.components.base import component


@component
def refresh_memory(night: str, snapshot: Input[Dataset]) -> None:
    """Bring the model's memory up to date, whether or not a candidate was trained."""
    from askahead.night.steps.refresh_memory import run

    run(night, snapshot=snapshot)
