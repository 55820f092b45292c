from kfp.dsl import Artifact, Dataset, Input, Output

from askahead.components.base import component


@component
def detect_drift(night: str, snapshot: Input[Dataset], decision: Output[Artifact]) -> bool:
    """Ask Evidently what drifted, and return whether to retrain."""
    from askahead.night.steps.detect_drift import run

    return run(night, snapshot=snapshot, decision=decision)
