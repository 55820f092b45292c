from kfp.dsl import Artifact, Dataset, Input, Output

from askahead.components.base import component


@component
def detect_drift(night: str, snapshot: Input[Dataset], decision: Output[Artifact]) -> bool:
    """Ask Evidently what drifted, and return whether to retrain."""
    from askahead.data.snapshot import Snapshot
    from askahead.night.context import running
    from askahead.night.trigger import decide_night

    with running(night, "drift") as step:
        decided = step.record.decision = decide_night(step, Snapshot(snapshot.path))
        decided.save(decision.path)
        step.say(f"{'retrain' if decided.retrain else 'no retrain'}: {decided.reason}")
    return decided.retrain
