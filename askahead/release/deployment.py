"""Stores a judged candidate as a version and, if it passed, makes it live."""

import tempfile
from pathlib import Path

from askahead.data.snapshot import Snapshot
from askahead.data.split import split_rows
from askahead.drift.baseline import BASELINE_FILE, Baseline
from askahead.drift.findings import Decision
from askahead.release.findings import CANDIDATE, Evaluation, Verdict
from askahead.release.store import Manifest, Move, Store
from askahead.task import Task


def store_candidate(
    task: Task,
    store: Store,
    run_id: str,
    snapshot: Snapshot,
    bundle: Path,
    evaluation: Evaluation,
    verdict: Verdict,
) -> str:
    """Rejected candidates are kept too, so that a person can look into them."""
    split = split_rows(snapshot, task.spec.training, evaluation.rows)
    metrics = evaluation.metrics[CANDIDATE]
    manifest = Manifest(
        version=f"{snapshot.info.date}-{run_id.rpartition('-')[2]}",
        date=snapshot.info.date,
        run_id=run_id,
        trained_until=snapshot.examples.times[max(split.train[-1], split.dev[-1])],
        fingerprint=task.spec.fingerprint,
        passed_gate=verdict.passed,
        metrics=metrics,
    )
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, BASELINE_FILE)
        Baseline.of(task, snapshot, evaluation.rows, metrics[task.scorecard.main]).save(baseline)
        store.add_version(manifest, [*sorted(bundle.iterdir()), baseline])
    return manifest.version


def promote(store: Store, version: str, decision: Decision, run_id: str) -> bool:
    """Fails if the live model is no longer the one that the candidate was judged against.

    Since a night never trains against a later model, an old night cannot displace a newer one.
    """
    move = Move(
        version=version, previous=decision.live_version, run_id=run_id, reason=decision.reason
    )
    return store.move_pointer(move)
