"""One run as a page, as Markdown or as figures."""

import json
from collections.abc import Container
from typing import Any

import yaml

from askahead.records.run import RunRecord
from askahead.registry.runs import EVIDENTLY_FILE, EXPECTATIONS_FILE, REPORT_FILE, SPEC_FILE, Runs
from askahead.reports.templating import render

_ELSEWHERE = {
    EVIDENTLY_FILE: "Evidently's page",
    EXPECTATIONS_FILE: "Great Expectations' page",
}
_ON_THE_CARD = ("task", "timezone", "data", "columns", "features", "model", "training", "gate")


def run_page(
    name: str, runs: Runs, run: RunRecord, *, alone: bool = False, without: Container[str] = ()
) -> str:
    """One that stands `alone`, as in Kubeflow's own pages, has no links."""
    values = about(runs, run, "")
    values["links"] = {t: f for t, f in values["links"].items() if not (alone or f in without)}
    return render("run.html", name=name, root=None if alone else "../", **values)


def run_summary(name: str, run: RunRecord) -> str:
    return render("summary.md", name=name, run=run)


def run_figures(run: RunRecord) -> dict[str, float]:
    figures = {"drifted": float(len(run.drifted)), "promoted": float(run.outcome == "promoted")}
    for scorer, metrics in run.evaluation.metrics.items() if run.evaluation else ():
        figures |= {f"{scorer} {metric}": value for metric, value in metrics.items()}
    return figures


def about(runs: Runs, run: RunRecord, folder: str) -> dict[str, Any]:
    """What the templates need to know of a run, whose files the page finds in `folder`."""
    files = runs.attachments(run.run_id)
    titles = {REPORT_FILE: "That night's report"} | _ELSEWHERE if folder else _ELSEWHERE
    spec = json.loads(runs.read(run.run_id, SPEC_FILE) or "{}")
    settings = {key: spec[key] for key in _ON_THE_CARD if spec.get(key)}
    return {
        "run": run,
        "links": {title: folder + file for file, title in titles.items() if file in files},
        "settings": yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
    }
