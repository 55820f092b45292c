from askahead.components.base import component


@component
def settle_canary(night: str) -> None:
    """End a canary that its users' feedback has settled, before tonight's model is compared."""
    from askahead.night.context import StepContext, running

    step = StepContext(night, "canary")
    if not (step.spec.has_database and step.store.pointer().canary):
        return
    with running(night, "canary") as step:
        from askahead.database.connection import Database
        from askahead.database.log import Log
        from askahead.release.canary import settle

        move = settle(step.task, step.store, Log(Database(step.spec.database), step.spec.name))
        step.say(f"{move.action} {move.version}: {move.reason}" if move else "it goes on")
