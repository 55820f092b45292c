from askahead.components.base import component


@component
def settle_canary(night: str) -> None:
    """End a canary that its users' feedback has settled, before tonight's model is compared."""
    from askahead.night.steps.settle_canary import run

    run(night)
