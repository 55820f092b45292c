from askahead.components.base import component
from kfp.dsl import Dataset, Input


@component
def validate(night: str, snapshot: Input[Dataset]) -> None:
    """Stop the run if the data fails its Great Expectations suite."""
    from askahead.night.context import running

    with running(night, "validate") as step:
        from askahead.data.snapshot import Snapshot
        from askahead.data.validation import validate
        from askahead.errors import Refusal

        checks = step.record.data_checks = validate(step.task, Snapshot(snapshot.path))
        if problem := next((check.problem for check in checks if check.problem), None):
            raise Refusal(problem)
        step.say(f"{len(checks)} checks passed")
