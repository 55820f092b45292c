"""The result of a run, for `run --json` and the Python API."""

import datetime as dt
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from askahead.errors import AskaheadError
from askahead.records.drift import Topic
from askahead.records.run import Outcome, RunRecord
from askahead.registry.runs import REPORT_FILE, Runs
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store
from askahead.spec.base import Spec


@dataclass
class NightResult:
    """The result of one run. `run --json` prints every field but the exit status."""

    date: str | None = None
    outcome: Outcome | None = "failed"
    drifted: list[str] = field(default_factory=list)
    suspect_days: list[str] = field(default_factory=list)
    new_topics: list[dict[str, Any]] = field(default_factory=list)
    failed_cases: list[dict[str, Any]] | None = None
    """None, and not printed, unless a candidate was checked on pinned cases."""
    candidate_version: str | None = None
    live_version: str | None = None
    report: str | None = None
    error: str | None = None
    exit_status: int = 0

    @classmethod
    def of(cls, record: RunRecord, runs: Runs) -> Self:
        pinned = record.verdict and record.verdict.pinned
        return cls(
            date=str(record.date) if record.date else None,
            outcome=record.outcome,
            drifted=record.drifted,
            suspect_days=_suspect_days(runs.store, record),
            new_topics=[_public(topic) for topic in record.new_topics],
            failed_cases=[case.model_dump() for case in pinned.failures] if pinned else None,
            candidate_version=record.candidate_version,
            live_version=record.live_version,
            report=runs.locate(record.run_id, REPORT_FILE),
            error=record.failure.message if record.failure else None,
            exit_status=record.failure.exit_status if record.failure else 0,
        )

    @classmethod
    def refused(cls, error: AskaheadError, spec: Spec | None, date: dt.date | None) -> Self:
        """The result of a run that failed before it had a record."""
        day = str(date) if date else None
        result = cls(date=day, error=str(error), exit_status=error.exit_status)
        with suppress(AskaheadError):  # the store itself may be what failed
            result.suspect_days = _suspect_days(Store(spec)) if spec else []
        return result

    def public(self) -> dict[str, object]:
        hidden = {"exit_status", "failed_cases"} if self.failed_cases is None else {"exit_status"}
        return {key: value for key, value in asdict(self).items() if key not in hidden}


def _public(topic: Topic) -> dict[str, Any]:
    fields = {"turns", "share", "share_before", "since", "words", "examples"}
    return topic.model_dump(mode="json", include=fields) | {"nearest_intent": topic.intent}


def _suspect_days(store: Store, record: RunRecord | None = None) -> list[str]:
    """The store knows them even if this run stopped before it checked any labels."""
    suspect = record.labels.suspect if record and record.labels else []
    with suppress(AskaheadError):
        suspect = SetAside(store).suspect_days()
    return [str(each.day) for each in suspect]
