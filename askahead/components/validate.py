from kfp.dsl import Dataset, Input

from askahead.components.base import component


@component
def validate(night: str, snapshot: Input[Dataset]) -> None:
    """Stop the run if the data fails its Great Expectations suite."""
    from askahead.night.context import running

    with running(night, "validate") as step:
        from askahead.data.snapshot import Snapshot
        from askahead.errors import Refusal
        from askahead.registry.runs import EXPECTATIONS_FILE
        from askahead.validation.suite import validate

        def keep(page: str) -> None:
            step.runs.attach(step.night.run_id, EXPECTATIONS_FILE, page.encode())

        checks = step.record.data_checks = validate(step.task, Snapshot(snapshot.path), keep)
        if problem := next((check.problem for check in checks if check.problem), None):
            raise Refusal(problem)
        step.say(f"{len(checks)} checks passed")
