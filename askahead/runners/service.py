"""The interface to a pipeline service, which Kubeflow and Vertex both implement."""

import datetime as dt
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from askahead.errors import AskaheadError, Refusal
from askahead.spec.base import Spec

SECONDS_TO_ANSWER = 60
TRIAL_SUFFIX = " trial"
"""Ends the display name of a trial's job."""


class Unavailable(AskaheadError):
    """The service did not answer properly. A retry may succeed."""


@dataclass(frozen=True)
class Job:
    id: str
    ended: bool
    error: str = ""
    is_trial: bool = False


class Service(Protocol):
    """A client for the jobs and schedules of one spec."""

    def submit(self, pipeline: Path, *, is_trial: bool) -> Job: ...

    def refresh(self, job: Job) -> Job: ...

    def cancel(self, job: Job) -> None: ...

    def active_jobs(self) -> list[Job]: ...

    def schedules(self) -> list[str]: ...

    def add_schedule(self, pipeline: Path, at: dt.time, timezone: str) -> str:
        """Create a daily schedule whose runs never overlap, and return its id."""

    def delete_schedule(self, schedule: str) -> None: ...


def identity(spec: Spec) -> str:
    """Hash a spec's name and store, since the same name in another store is another model."""
    return hashlib.sha256(f"{spec.store.rstrip('/')}/{spec.name}".encode()).hexdigest()[:8]


def title(spec: Spec) -> str:
    return f"askahead {spec.name} {identity(spec)}"


def service_error(
    service: str, status: int | None, message: str, sign_in_hint: str
) -> AskaheadError:
    """Turn a failed request into an error with a remedy. `status` is None if nothing replied."""
    message = " ".join(message.split())[:500].rstrip(".")
    if status in (401, 403):
        return Refusal(f"{service} refused your credentials: {message}. {sign_in_hint}")
    if status and 400 <= status < 500 and status != 429:
        return Refusal(
            f"{service} refused the request: {message}. Check the spec's `cluster` keys."
        )
    return Unavailable(
        f"{service} is not answering: {message}. Check `cluster.endpoint`, or retry."
    )
