"""Stores a judged candidate as a version and, if it passed, makes it live."""

import itertools
import tempfile
from pathlib import Path

import numpy as np

from askahead.data.period import Period
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.data.trained_rows import TrainedRows
from askahead.drift.baseline import BASELINE_FILE, Baseline
from askahead.protocols.task import Task
from askahead.records.drift import Decision
from askahead.records.evaluation import CANDIDATE, Evaluation, Verdict
from askahead.records.manifest import Manifest
from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.promotion import update_pointer, verify
from askahead.registry.store import Store, version_of
from askahead.spec.release import ReleaseSettings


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
    trained_rows = TrainedRows.of(snapshot.examples, np.union1d(split.train, split.dev))
    metrics = evaluation.metrics[CANDIDATE]
    manifest = Manifest(
        version=version_of(snapshot.info.date, run_id),
        date=snapshot.info.date,
        run_id=run_id,
        trained_until=trained_rows.trained_until,
        fingerprint=task.spec.fingerprint,
        passed_gate=verdict.passed,
        metrics=metrics,
    )
    period = Period.of_candidate(snapshot, task.spec.drift.reference_days, split, trained_rows)
    signals = itertools.chain(task.data_signals(period), task.model_signals(period, bundle))
    baseline = Baseline.of(period, signals, evaluation.rows, metrics[task.scorecard.main])
    baseline.overconfidence = evaluation.overconfidence
    baseline.feature_importance = task.feature_importance(bundle, snapshot, period.rows)
    with tempfile.TemporaryDirectory() as folder:
        baseline.save(Path(folder, BASELINE_FILE))
        trained_rows.save(Path(folder))
        store.add_version(manifest, sorted([*bundle.iterdir(), *Path(folder).iterdir()]))
    return manifest.version


def release(
    store: Store, version: str, decision: Decision, run_id: str, settings: ReleaseSettings
) -> str | None:
    """Makes a passing version live, or else says what it waits for.

    It replaces only the model that it was judged against. Since a night never trains against a
    later model, an old night cannot displace a newer one.
    """

    def plan(pointer: Pointer) -> AuditEntry | None:
        if _obstacle(pointer, decision, settings):
            return None
        entry = AuditEntry(
            version=version, previous=pointer.version, run_id=run_id, reason=decision.reason
        )
        if decision.needs_canary:
            return entry.model_copy(update={"action": "canary", "share": settings.canary_share})
        return entry

    verify(store, version)  # as it was stored, which is what will be served
    update_pointer(store, plan)
    pointer = store.pointer()
    made = {entry.action for entry in pointer.audit if entry.run_id == run_id}
    if "canary" in made:
        return (
            f"only clicks could judge it, so {settings.canary_share:.0%} of the users try it first"
        )
    return None if made else _obstacle(pointer, decision, settings) or "the live model changed"


def _obstacle(pointer: Pointer, decision: Decision, settings: ReleaseSettings) -> str | None:
    if pointer.version != decision.live_version:
        return "another model went live while it trained"
    if settings.approval == "manual":
        return "the spec leaves it to a person to promote"
    if pointer.is_held:
        return "after a rollback it is for a person to promote"
    if decision.needs_canary and pointer.canary:
        return "only clicks could judge it, and another canary is running"
    return None
