"""Renders one run: as an HTML page, as Markdown, as a message, or as metrics."""

import functools
import json
from collections.abc import Container
from typing import Any

import yaml

from askahead.records.audit_sentences import describe_hold
from askahead.records.hindsight import retell, retell_step
from askahead.records.pointer import Pointer
from askahead.records.quotes import masked
from askahead.records.run import RunRecord
from askahead.records.topic_sentences import quote_topics
from askahead.registry.runs import EVIDENTLY_FILE, EXPECTATIONS_FILE, REPORT_FILE, SPEC_FILE, Runs
from askahead.registry.standing import standing_of
from askahead.reports.headlines import change_since, still_waits
from askahead.reports.templating import render

_LINKED_PAGES = {
    REPORT_FILE: "That run's report",
    EVIDENTLY_FILE: "Evidently's page",
    EXPECTATIONS_FILE: "Great Expectations' page",
}
_MODEL_CARD_KEYS = ("task", "timezone", "data", "columns", "features", "model", "training", "gate")


def run_page(
    name: str,
    runs: Runs,
    run: RunRecord,
    pointer: Pointer | None = None,
    *,
    alone: bool = False,
    without: Container[str] = (),
) -> str:
    """Render a run's page, with where its candidate stands by `pointer`, or by the store's.

    With `alone` it has no links, for embedding in Kubeflow's UI.
    """
    values = about(runs, run, None)
    values["links"] = {
        title: file
        for title, file in values["links"].items()
        if not (alone or file in without or file == REPORT_FILE)
    }
    standing = None
    if version := run.candidate_version:
        standing = standing_of(runs.store, pointer or runs.store.shown_pointer(), version)
    values |= {"standing": standing, "has_audit": bool(run.audit and not run.imported_from)}
    return render("run.html", name=name, root=None if alone else "../", **values)


def run_summary(name: str, run: RunRecord) -> str:
    return render("summary.md", name=name, run=run)


def run_message(name: str, runs: Runs, run: RunRecord) -> tuple[str, str]:
    """A headline and details for the webhook.

    A killed run is told of by a later one, so both go by the pointer as it is now.
    """
    pointer, version = runs.store.shown_pointer(), run.candidate_version
    standing = standing_of(runs.store, pointer, version) if version else None
    headline = f"{name}, {run.date or 'latest day'}: {run.outcome}."
    headline += f" Live: {pointer.version or 'no model'}."
    if version not in (None, pointer.version):
        headline += f" Candidate: {version}."
    details = [
        describe_hold(pointer.hold) if pointer.hold else None,
        *retell(run, still_waits=still_waits(standing)),
        standing.sentence if standing and change_since(run.outcome, standing) else None,
        *(f"Canary: {retell_step(step, run)}" for step in run.steps if step.name == "canary"),
        run.warning,
        *quote_topics([] if run.failure else masked(run, runs.masker).new_topics),
    ]
    return headline, " ".join(filter(None, details))


def run_figures(run: RunRecord) -> dict[str, float]:
    figures = {"drifted": float(len(run.drifted)), "promoted": float(run.outcome == "promoted")}
    for scorer, metrics in run.evaluation.metrics.items() if run.evaluation else ():
        figures |= {f"{scorer} {metric}": value for metric, value in metrics.items()}
    return figures


def about(runs: Runs, run: RunRecord | None, root: str | None = "") -> dict[str, Any]:
    """Gather a run's template variables.

    `root` is the path from the page to the site's top, or None for a page in the run's own folder.
    """
    if not run:
        return {"run": None, "links": {}, "settings": ""}
    files, folder = runs.attachments(run.run_id), "" if root is None else f"{root}{run.run_id}/"
    files |= {REPORT_FILE} if run.outcome else set()  # which may be about to be written
    return {
        "run": run,
        "links": {title: folder + file for file, title in _LINKED_PAGES.items() if file in files},
        "settings": _settings_in(runs.read(run.run_id, SPEC_FILE) or b"{}"),
    }


@functools.lru_cache(16)  # most runs have the same spec, and YAML is slow to write
def _settings_in(stored_spec: bytes) -> str:
    spec = json.loads(stored_spec)
    settings = {key: spec[key] for key in _MODEL_CARD_KEYS if spec.get(key)}
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True) if settings else ""
