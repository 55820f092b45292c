"""Renders one run as an HTML page, as Markdown, or as metrics for Kubeflow."""

import json
from collections.abc import Container
from contextlib import suppress
from typing import Any

import yaml

from askahead.records.run import RunRecord
from askahead.registry.runs import EVIDENTLY_FILE, EXPECTATIONS_FILE, REPORT_FILE, SPEC_FILE, Runs
from askahead.registry.store import Damaged
from askahead.reports.templating import render

_LINKED_PAGES = {
    EVIDENTLY_FILE: "Evidently's page",
    EXPECTATIONS_FILE: "Great Expectations' page",
}
_MODEL_CARD_KEYS = ("task", "timezone", "data", "columns", "features", "model", "training", "gate")


def run_page(
    name: str, runs: Runs, run: RunRecord, *, alone: bool = False, without: Container[str] = ()
) -> str:
    """Render a run's page. With `alone` it has no links, for embedding in Kubeflow's UI."""
    values = about(runs, run, "")
    values["links"] = {t: f for t, f in values["links"].items() if not (alone or f in without)}
    values["has_audit"] = bool(run.audit)
    return render("run.html", name=name, root=None if alone else "../", **values)


def run_summary(name: str, run: RunRecord) -> str:
    return render("summary.md", name=name, run=run)


def run_figures(run: RunRecord) -> dict[str, float]:
    figures = {"drifted": float(len(run.drifted)), "promoted": float(run.outcome == "promoted")}
    for scorer, metrics in run.evaluation.metrics.items() if run.evaluation else ():
        figures |= {f"{scorer} {metric}": value for metric, value in metrics.items()}
    return figures


def about(runs: Runs, run: RunRecord, folder: str) -> dict[str, Any]:
    """Gather a run's template variables. `folder` is the path from the page to the run's files."""
    files = runs.attachments(run.run_id)
    titles = {REPORT_FILE: "That night's report"} | _LINKED_PAGES if folder else _LINKED_PAGES
    spec = json.loads(runs.read(run.run_id, SPEC_FILE) or "{}")
    settings = {key: spec[key] for key in _MODEL_CARD_KEYS if spec.get(key)}
    days = None
    with suppress(Damaged):
        days = runs.store.manifest(run.candidate_version).days if run.candidate_version else None
    return {
        "run": run,
        "days_learned": days,
        "links": {title: folder + file for file, title in titles.items() if file in files},
        "settings": yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
    }
