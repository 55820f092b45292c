"""The step that stops a night whose data fails a check."""

from pathlib import Path

from askahead.data.snapshot import Snapshot
from askahead.errors import Refusal
from askahead.night.context import StepContext, pipeline_step
from askahead.registry.runs import EXPECTATIONS_FILE


@pipeline_step("validate")
def run(step: StepContext, snapshot: Path) -> None:
    # Great Expectations takes seconds to import, which should show as this step's time.
    from askahead.reports.expectations_page import expectations_page
    from askahead.validation.suite import validate

    checks, outcomes = validate(step.task, Snapshot(snapshot))
    step.record.data_checks = checks
    step.runs.attach(step.night.run_id, EXPECTATIONS_FILE, expectations_page(outcomes).encode())
    if problem := next((check.problem for check in checks if check.problem), None):
        raise Refusal(problem)
    step.say(f"{len(checks)} checks passed")
