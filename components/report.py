from askahead.components.base import component


@component
def report(night: str) -> None:
    """Settle the outcome and write the run's page, however the other steps ended."""
    from askahead.night.conclusion import conclude
    from askahead.night.context import StepContext

    # An exit handler can take no artifacts, so this one reads the run's record.
    step = StepContext(night, "report")
    conclude(step.spec, step.store, step.record)
