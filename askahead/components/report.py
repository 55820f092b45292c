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
    """Record the outcome and write the reports, however the other steps ended."""
    from askahead.night.steps.report import run

    run(spec, run_id, job, metrics.metadata, summary, page)
