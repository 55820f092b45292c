from askahead.components.base import component


@component
def settle_canary(night: str) -> None:
    """Promote or withdraw a canary whose result is in, before the live model is checked."""
    from askahead.night.steps.settle_canary import run

    run(night)
