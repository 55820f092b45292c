from askahead.components.base import component


@component
def report(spec: str, run_id: str, job: str) -> None:
    """Settle the outcome and write the run's page, however the other steps ended."""
    import json

    from askahead.night.conclusion import conclude
    from askahead.night.opening import forget_job, run_of
    from askahead.night.runs import Runs
    from askahead.release.store import Store
    from askahead.tasks import task_from

    # An exit handler can take no artifacts, so this one reads the run's record.
    settings = task_from(json.loads(spec)).spec
    store = Store(settings)
    conclude(settings, store, Runs(store).load(run_of(settings, store, run_id, job)))
    forget_job(store, job)
