"""Compares a night with the live model's baseline."""

import itertools
from pathlib import Path

from askahead.data.experience import Experience
from askahead.data.labels import impartial
from askahead.data.snapshot import Snapshot
from askahead.drift import evidently_tests
from askahead.drift.baseline import BASELINE_FILE, Baseline
from askahead.drift.contrasts import Contrast, contrast_score, contrast_views
from askahead.drift.findings import Drift
from askahead.drift.period import Period
from askahead.release.evaluation import rank
from askahead.release.store import Manifest
from askahead.task import Task

_NEAR_MISSES = 10
_MAX_ON_EVIDENTLY_PAGE = 20


def check_drift(
    task: Task, snapshot: Snapshot, live: Manifest, live_bundle: Path
) -> tuple[Drift, str | None]:
    """The findings and, if something drifted, Evidently's page."""
    baseline = Baseline.load(live_bundle / BASELINE_FILE)
    experience = Experience.load(live_bundle, live.trained_until)
    days = min(task.spec.drift.window_days, (snapshot.info.date - live.date).days)
    period = Period.newest(snapshot, days, experience)
    views = itertools.chain(task.drift_views(period), task.model_views(period, live_bundle))
    contrasts = list(contrast_views(task, period, views, baseline))
    rows = experience.untrained(snapshot.examples, period.labelled)
    rows = period.independent(rows[impartial(snapshot.examples, task.spec.gate)[rows]])
    if len(rows):
        ranking = rank(task.load_model(live_bundle), snapshot.examples, rows, snapshot)
        score = ranking.per_row(task.scorecard.main).mean()
        contrasts.append(contrast_score(baseline, live.date, len(rows), score, task.spec.drift))
    drift, flagged = measure_all(contrasts, period)
    return drift, evidently_tests.page(flagged[:_MAX_ON_EVIDENTLY_PAGE]) if flagged else None


def measure_all(contrasts: list[Contrast], period: Period) -> tuple[Drift, list[Contrast]]:
    """The findings, and the contrasts that were flagged, the clearest first."""
    ranked = sorted(contrasts, key=lambda contrast: -contrast.excess)
    measured = [(evidently_tests.measure(contrast), contrast) for contrast in ranked]
    drifted = [finding for finding, _ in measured if finding.drifted]
    steady = [each for each, contrast in measured if not (each.drifted or contrast.is_improvement)]
    drift = Drift(
        first_day=min(period.first_day, period.snapshot.info.date),
        rows=len(period.rows),
        views=len(contrasts),
        findings=drifted + steady[:_NEAR_MISSES],
    )
    return drift, [contrast for finding, contrast in measured if finding.drifted]
