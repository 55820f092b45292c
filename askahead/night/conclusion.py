"""Settles a run's outcome, and writes its report."""

from askahead.night.record import Failure, Outcome, RunRecord
from askahead.night.runs import REPORT_FILE, Runs
from askahead.release.pointer import Pointer
from askahead.release.store import Store
from askahead.reports.run_page import render_run_page
from askahead.spec import Spec


def conclude(spec: Spec, store: Store, record: RunRecord) -> None:
    pointer = store.pointer()
    record.live_version = pointer.version
    record.outcome = outcome_of(record, pointer) or "failed"
    for step in record.steps:
        if step.status == "running":
            step.status = "failed"
    if record.outcome != "failed":
        record.failure = None  # whatever went wrong came too late to change the night
    elif record.failure is None:
        last = f"in or after the {record.steps[-1].name} step" if record.steps else "at its start"
        message = f"The run was cut short {last}, perhaps for lack of memory. Check its log."
        record.failure = Failure(message=message)
    runs = Runs(store)
    runs.attach(record.run_id, REPORT_FILE, render_run_page(spec, record).encode())
    runs.save(record)


def outcome_of(record: RunRecord, pointer: Pointer) -> Outcome | None:
    """The audit log has the last word: a run may die just after it moved the pointer."""
    if any((move.run_id, move.action) == (record.run_id, "promote") for move in pointer.audit):
        return "promoted"
    if record.failure:
        return "failed"
    if record.decision and not record.decision.retrain:
        return "skipped"
    if record.verdict and record.candidate_version:
        return "pending" if record.verdict.passed else "rejected"
    return None
