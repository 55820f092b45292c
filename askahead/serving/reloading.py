"""Loads the versions of a model that take traffic, and reloads them when the store changes."""

import logging
import time
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from askahead.common import timeutil
from askahead.protocols.inference import Responder
from askahead.protocols.task import Task
from askahead.records.pointer import Canary
from askahead.registry.ab_test import in_canary
from askahead.registry.store import Store
from askahead.serving.metrics import PrometheusMetrics

_RETRY_SECONDS = 30

_logger = logging.getLogger("askahead")


@dataclass(frozen=True)
class LoadedVersion:
    version: str
    responder: Responder


@dataclass(frozen=True)
class ActiveVersions:
    """The live version and any canary. It is immutable, so no request sees a partial reload."""

    live: LoadedVersion
    canary: Canary | None = None
    candidate: LoadedVersion | None = None

    def serving(self, subject: str | None) -> tuple[LoadedVersion, str | None]:
        """The version that answers this user, and the experiment that the user is in, if any.

        A request without a user or conversation id goes to the live version, outside any
        experiment.
        """
        if not (self.canary and self.candidate and subject):
            return self.live, None
        chosen = in_canary(self.canary.assignment, subject, self.canary.share)
        return self.candidate if chosen else self.live, self.canary.experiment


class ModelReloader:
    """Keeps `active` in step with the store's pointer to the live and canary versions."""

    def __init__(self, task: Task, store: Store, metrics: PrometheusMetrics) -> None:
        self._task, self._store, self._metrics = task, store, metrics
        self._retry_at: dict[str, float] = {}
        self.active: ActiveVersions | None = None

    def refresh(self) -> None:
        """Load the versions that the pointer names.

        If the live version cannot be loaded, the current one keeps serving. At start-up, the newest
        earlier version that loads is served instead.
        """
        pointer, before = self._store.pointer(), self.active
        live = self._load(pointer.version) if pointer.version else None
        canary = pointer.canary if live else None
        live = live or (before.live if before else None)
        for earlier in reversed(pointer.lineage[:-1]):
            live = live or self._load(earlier)
        if not live:
            return
        self.active = ActiveVersions(live, canary, self._load(canary.version) if canary else None)
        name = self._task.spec.name
        self._metrics.behind.labels(name).set(live.version != pointer.version)
        if not before or before.live is not live:
            self._metrics.live.labels(name).info({"version": live.version})
            _logger.info("%s: serving %s", name, live.version)

    def _load(self, version: str) -> LoadedVersion | None:
        for loaded in (self.active.live, self.active.candidate) if self.active else ():
            if loaded and loaded.version == version:
                return loaded
        if time.monotonic() < self._retry_at.get(version, 0):
            return None
        try:
            with self._store.bundle(version) as bundle:
                responder = self._task.inference.load_responder(bundle)
            self._warm_up(responder)
        except Exception as error:  # whatever the cause, the old version must keep serving
            self._retry_at[version] = time.monotonic() + _RETRY_SECONDS
            self._metrics.load_failures.labels(self._task.spec.name).inc()
            _logger.error("%s: %s cannot serve: %s", self._task.spec.name, version, error)
            return None
        return LoadedVersion(version, responder)

    def _warm_up(self, responder: Responder) -> None:
        """Run sample queries, so that a broken model fails here and not on a user's request."""
        for query in self._task.inference.query_type.warm_ups():
            now = query.time(ZoneInfo(self._task.spec.timezone), timeutil.now())
            scores = responder.scores(query, now)
            if len(scores) != len(responder.intents) or not np.isclose(scores.sum(), 1, atol=1e-3):
                raise ValueError("its scores are not probabilities")
            responder.details(query, now, [0])
