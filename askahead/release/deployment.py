"""Stores a judged candidate as a version and, if it passed, makes it live."""

import itertools
import tempfile
from pathlib import Path

import numpy as np

from askahead.data.experience import Experience
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.drift.baseline import BASELINE_FILE, Baseline
from askahead.drift.findings import Decision
from askahead.drift.period import Period
from askahead.release.findings import CANDIDATE, Evaluation, Verdict
from askahead.release.store import Manifest, Move, Store
from askahead.task import Task


def store_candidate(
    task: Task,
    store: Store,
    run_id: str,
    snapshot: Snapshot,
    split: Split,
    bundle: Path,
    evaluation: Evaluation,
    verdict: Verdict,
) -> str:
    """Rejected candidates are kept too, so that a person can look into them."""
    experience = Experience.of(snapshot.examples, np.union1d(split.train, split.dev))
    metrics = evaluation.metrics[CANDIDATE]
    manifest = Manifest(
        version=f"{snapshot.info.date}-{run_id.rpartition('-')[2]}",
        date=snapshot.info.date,
        run_id=run_id,
        trained_until=experience.trained_until,
        fingerprint=task.spec.fingerprint,
        passed_gate=verdict.passed,
        metrics=metrics,
    )
    period = Period.reference(snapshot, task.spec.drift.reference_days)
    period = period.judged_on(split.holdout, experience)
    views = itertools.chain(task.drift_views(period), task.model_views(period, bundle))
    baseline = Baseline.of(period, views, evaluation.rows, metrics[task.scorecard.main])
    with tempfile.TemporaryDirectory() as folder:
        baseline.save(Path(folder, BASELINE_FILE))
        experience.save(Path(folder))
        store.add_version(manifest, sorted([*bundle.iterdir(), *Path(folder).iterdir()]))
    return manifest.version


def promote(store: Store, version: str, decision: Decision, run_id: str) -> bool:
    """Fails if the live model is no longer the one that the candidate was judged against.

    Since a night never trains against a later model, an old night cannot displace a newer one.
    """
    move = Move(
        version=version, previous=decision.live_version, run_id=run_id, reason=decision.reason
    )
    return store.move_pointer(move)
