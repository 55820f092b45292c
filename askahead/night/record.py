"""The record of one run. Each step adds what it found, so a failed run leaves one too."""

import datetime as dt
from typing import Literal

from pydantic import Field

from askahead import __version__
from askahead.data.findings import DataCheck
from askahead.documents import Document
from askahead.drift.findings import Decision, Drift
from askahead.errors import some_of
from askahead.night.provenance import DataUsed
from askahead.release.findings import Evaluation, Verdict
from askahead.training.summary import TrainingSummary

Outcome = Literal["skipped", "promoted", "rejected", "pending", "failed"]


class Step(Document):
    name: str
    status: Literal["running", "done", "failed"] = "running"
    seconds: float = 0
    summary: str = ""


class Failure(Document):
    message: str
    exit_status: int = 1


class RunRecord(Document):
    run_id: str
    started: dt.datetime
    date: dt.date | None
    """None only until a run for the latest day has found it."""
    askahead: str = __version__
    steps: list[Step] = Field(default_factory=list)
    data_checks: list[DataCheck] = Field(default_factory=list)
    drift: Drift | None = None
    decision: Decision | None = None
    data: DataUsed | None = None
    code: dict[str, str] = Field(default_factory=dict)
    training: TrainingSummary | None = None
    evaluation: Evaluation | None = None
    verdict: Verdict | None = None
    candidate_version: str | None = None
    held_because: str | None = None
    """Why a candidate that passed is not live."""
    live_version: str | None = None
    """When the run ended."""
    failure: Failure | None = None
    warning: str | None = None
    """Of something that went wrong and did not change the night."""
    outcome: Outcome | None = None
    """None while it runs, and for good if it was killed outright."""

    @property
    def drifted(self) -> list[str]:
        return self.drift.drifted if self.drift else []

    @property
    def explanation(self) -> str:
        """Why the night ended as it did."""
        if self.failure:
            return self.failure.message
        reason = self.decision.reason if self.decision else ""
        if self.outcome == "rejected" and self.verdict:
            names = some_of(f"'{check.name}'" for check in self.verdict.failures)
            return f"{reason} The candidate failed the gate on {names}."
        endings: dict[Outcome | None, str] = {
            "promoted": "The candidate passed the gate and went live.",
            "pending": f"The candidate passed, but {self.held_because or 'it is not live'}.",
            None: "The run has not finished.",
        }
        return f"{reason} {endings.get(self.outcome, '')}".strip()
