"""One run's report: a single HTML file that needs no script and no network."""

import jinja2

from askahead.night.record import RunRecord
from askahead.night.runs import EVIDENTLY_FILE
from askahead.release.findings import title_of
from askahead.spec import Spec

_MAX_CHARTS = 30


def render_run_page(spec: Spec, record: RunRecord) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("askahead.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
        "signed": "{:+.3f}".format,
        "figure": _figure,
        "metric_title": title_of,
    }
    return templates.get_template("run.html").render(
        spec=spec, run=record, evidently_page=EVIDENTLY_FILE, max_charts=_MAX_CHARTS
    )


def _figure(value: float) -> str:
    if value == 0:
        return "0"
    return f"{value:.1e}" if abs(value) < 0.0001 else f"{value:.4f}"
