"""The result of a run, for `run --json` and the Python API."""

from dataclasses import asdict, dataclass, field
from typing import Self

from askahead.records.run import Outcome, RunRecord
from askahead.registry.runs import REPORT_FILE, Runs


@dataclass
class NightResult:
    """The result of one run. `run --json` prints every field but the exit status."""

    date: str | None = None
    outcome: Outcome | None = "failed"
    drifted: list[str] = field(default_factory=list)
    candidate_version: str | None = None
    live_version: str | None = None
    report: str | None = None
    error: str | None = None
    exit_status: int = 0

    @classmethod
    def of(cls, record: RunRecord, runs: Runs) -> Self:
        return cls(
            date=str(record.date) if record.date else None,
            outcome=record.outcome,
            drifted=record.drifted,
            candidate_version=record.candidate_version,
            live_version=record.live_version,
            report=runs.locate(record.run_id, REPORT_FILE),
            error=record.failure.message if record.failure else None,
            exit_status=record.failure.exit_status if record.failure else 0,
        )

    def public(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if key != "exit_status"}
