"""What askahead asks of Kubeflow and of Vertex."""

import datetime as dt
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from askahead.errors import AskaheadError, Refusal
from askahead.spec.base import Spec

SECONDS_TO_ANSWER = 60


class Unavailable(AskaheadError):
    """The service did not answer, or not properly. It may later."""


@dataclass(frozen=True)
class Job:
    id: str
    ended: bool
    error: str = ""


class Service(Protocol):
    """Knows one spec's jobs and schedules."""

    def submit(self, pipeline: Path) -> Job: ...

    def look_at(self, job: Job) -> Job: ...

    def cancel(self, job: Job) -> None: ...

    def active_jobs(self) -> list[Job]: ...

    def schedules(self) -> list[str]: ...

    def add_schedule(self, pipeline: Path, at: dt.time, timezone: str) -> str:
        """One whose runs never overlap."""

    def delete_schedule(self, schedule: str) -> None: ...


def identity(spec: Spec) -> str:
    """Specs of one name with different stores are different models."""
    return hashlib.sha256(f"{spec.store.rstrip('/')}/{spec.name}".encode()).hexdigest()[:8]


def title(spec: Spec) -> str:
    return f"askahead {spec.name} {identity(spec)}"


def trouble(service: str, status: int | None, told: str, signing_in: str) -> AskaheadError:
    """`status` is the reply's, if there was one."""
    told = " ".join(told.split())[:500].rstrip(".")
    if status in (401, 403):
        return Refusal(f"{service} refused your credentials: {told}. {signing_in}")
    if status and 400 <= status < 500 and status != 429:
        return Refusal(f"{service} refused the request: {told}. Check the spec's `cluster` keys.")
    return Unavailable(f"{service} is not answering: {told}. Check `cluster.endpoint`, or retry.")
