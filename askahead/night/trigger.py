"""Gathers what the retrain decision rests on: the live model, the drift and earlier nights."""

import itertools

from askahead.data.snapshot import Snapshot
from askahead.drift.decision import EarlierNight, RetrainContext, decide
from askahead.night.context import StepContext
from askahead.records.drift import Decision
from askahead.records.manifest import Manifest
from askahead.records.run import RunRecord
from askahead.registry.runs import Runs


def decide_night(step: StepContext, snapshot: Snapshot) -> Decision:
    pointer, drift = step.store.pointer(), None
    live = step.store.manifest(pointer.version) if pointer.version else None
    date = snapshot.info.date
    # An undated table may change between two runs of one night.
    if live and (live.date < date or (live.date == date and snapshot.examples.undated.any())):
        from askahead.drift.check import check_drift  # Evidently takes seconds to import

        with step.store.bundle(live.version) as bundle:
            drift, page = check_drift(step.task, snapshot, live, bundle)
        if page:
            step.runs.attach_evidently(step.night.run_id, page)
    step.record.drift = drift
    earlier = nights_since(live, step.runs)
    canary = pointer.canary.version if pointer.canary else None
    trained_rows = step.store.trained_rows(live.version) if live else None
    return decide(
        RetrainContext(
            step.spec, snapshot, live, trained_rows, drift, earlier, step.night.force, canary
        )
    )


def nights_since(live: Manifest | None, runs: Runs) -> list[EarlierNight]:
    """With no model live, a rejection is no cause to wait: any model would be better than none."""
    run_id, version = (live.run_id, live.version) if live else ("", None)
    held_back = ("rejected", "pending") if live else ("pending",)
    records = itertools.takewhile(lambda record: record.run_id > run_id, runs.newest_first())
    return [
        EarlierNight(
            record.date,
            record.decision,
            rows_checked=record.drift.rows if record.drift else 0,
            candidate_held_back=record.outcome in held_back,
            shipped=record.outcome == "promoted",
            rejected_though_better=record.outcome == "rejected" and _beat_the_live_model(record),
        )
        for record in records
        if record.date and record.decision and record.decision.live_version == version
    ]


def _beat_the_live_model(record: RunRecord) -> bool:
    against_live = record.evaluation.against_live if record.evaluation else []
    return bool(against_live) and against_live[0].low > 0
