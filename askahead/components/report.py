from kfp.dsl import HTML, Markdown, Metrics, Output

from askahead.components.base import component


@component
def report(
    spec: str,
    run_id: str,
    job: str,
    metrics: Output[Metrics],
    summary: Output[Markdown],
    page: Output[HTML],
) -> None:
    """Settle the outcome and write the reports, however the other steps ended."""
    import json
    from pathlib import Path

    from askahead.night.conclusion import conclude
    from askahead.night.opening import forget_job, record_of
    from askahead.registry.runs import Runs
    from askahead.registry.store import Store
    from askahead.reports.pages import run_figures, run_page, run_summary
    from askahead.tasks.lookup import task_from

    # An exit handler can take no artifacts, so this one reads the run's record.
    settings = task_from(json.loads(spec)).spec
    runs = Runs(store := Store(settings))
    record = record_of(settings, store, run_id, job)
    conclude(settings, store, record)

    metrics.metadata.update(run_figures(record))
    Path(summary.path).write_text(run_summary(settings.name, record), encoding="utf-8")
    Path(page.path).write_text(run_page(settings.name, runs, record, alone=True), encoding="utf-8")
    forget_job(store, job)
