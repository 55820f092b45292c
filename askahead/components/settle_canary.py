from askahead.components.base import component


@component
def settle_canary(night: str) -> None:
    """End a canary that its users' feedback has settled, before tonight's model is compared."""
    import tempfile

    from askahead.night.context import StepContext, running

    if not StepContext(night, "canary").store.pointer().canary:
        return
    with running(night, "canary") as step, tempfile.TemporaryDirectory() as scratch:
        from askahead.database.connection import Database
        from askahead.database.log import Log
        from askahead.registry.canary import resolve_canary

        # With no log there is no feedback, and the canary still ends when its time is up.
        place = step.spec.database if step.spec.has_database else f"{scratch}/empty.db"
        move = resolve_canary(step.task, step.store, Log(Database(place), step.spec.name))
        step.say(f"{move.action} {move.version}: {move.reason}" if move else "it goes on")
