"""The step that promotes or withdraws a canary, once its users' feedback is conclusive."""

import tempfile
from contextlib import closing

from askahead.night.context import StepContext, pipeline_step


def run(night: str) -> None:
    """Resolve the canary. If none is running, or in a trial, the step leaves no line."""
    step = StepContext(night, "canary")
    if not step.record.trial and step.store.pointer().canary:
        _settle(night)


@pipeline_step("canary")
def _settle(step: StepContext) -> None:
    from askahead.database.connection import Database  # slow to import, and seldom needed
    from askahead.database.log import Log
    from askahead.registry.canary import resolve_canary
    from askahead.reports.site import update_site

    spec = step.spec
    with tempfile.TemporaryDirectory() as scratch:
        # With no log there is no feedback, and the canary still ends when its time is up.
        location = spec.database if spec.has_database else f"{scratch}/empty.db"
        with closing(Database(location)) as database:
            log = Log(database, spec.name)
            entry = resolve_canary(spec, step.task.scorecard.online, step.store, log, "night")
    if entry:
        ending = "went live" if entry.action == "promote" else "was withdrawn"
        step.say(f"{entry.version} {ending}. {entry.reason}")
        update_site(spec, step.store)  # the report step may be hours away
    else:
        step.say("still running")
