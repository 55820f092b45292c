"""Settles a run's outcome, writes its report, and tells the webhook."""

from askahead.errors import AskaheadError
from askahead.night.record import Failure, Outcome, RunRecord
from askahead.night.runs import REPORT_FILE, Runs
from askahead.release.pointer import Pointer
from askahead.release.store import Store
from askahead.reports import webhook
from askahead.reports.pages import run_page
from askahead.reports.site import write_site
from askahead.spec import Spec


def conclude(spec: Spec, store: Store, record: RunRecord) -> None:
    pointer, is_repeat = store.pointer(), record.outcome is not None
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
    runs.attach(record.run_id, REPORT_FILE, run_page(spec.name, runs, record).encode())
    runs.save(record)
    is_news = record.outcome != "skipped" or _live_changed(record, pointer)
    if is_news and not is_repeat and (trouble := _announce(spec, runs, record)):
        record.warning = trouble
        runs.save(record)
    try:
        write_site(spec, store)
    except AskaheadError as error:
        record.warning = f"The report site is out of date. {error}"
        runs.save(record)


def _live_changed(record: RunRecord, pointer: Pointer) -> bool:
    """As when a quiet night settles a canary."""
    return any(move.at >= record.started for move in pointer.audit)


def _announce(spec: Spec, runs: Runs, record: RunRecord) -> str | None:
    report = runs.locate(record.run_id, REPORT_FILE)
    if spec.report_url:
        report = f"{spec.report_url.rstrip('/')}/{record.run_id}/{REPORT_FILE}"
    versions = f"Live: {record.live_version or 'no model'}."
    if record.candidate_version not in (None, record.live_version):
        versions += f" Candidate: {record.candidate_version}."
    canary = [f"Canary: {step.summary}" for step in record.steps if step.name == "canary"]
    headline = f"{spec.name}, {record.date or 'latest day'}: {record.outcome}. {versions}"
    return webhook.announce(headline, " ".join([record.explanation, *canary]), report)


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
