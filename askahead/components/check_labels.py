from kfp.dsl import Dataset, Input, Output

from askahead.components.base import component


@component
def check_labels(night: str, snapshot: Input[Dataset], checked: Output[Dataset]) -> None:
    """Copy the snapshot without the labels of suspect days."""
    from askahead.night.steps.check_labels import run

    run(night, snapshot=snapshot, checked=checked)
