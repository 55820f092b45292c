"""One spec's model in the server: it answers queries, and logs what it showed."""

import logging
import uuid
from zoneinfo import ZoneInfo

from fastapi import HTTPException

from askahead.common.timeutil import now
from askahead.database.connection import Database, DatabaseTrouble
from askahead.database.log import Log
from askahead.protocols.queries import Query, Reply, Scored
from askahead.protocols.task import Task
from askahead.records.traffic import LoggedRequest
from askahead.registry.store import Store
from askahead.scoring.metrics import top_intents
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.reloading import ActiveVersions, ModelReloader

_logger = logging.getLogger("askahead")


class ServedModel:
    def __init__(self, task: Task, database: Database, metrics: PrometheusMetrics) -> None:
        self.task, self.name, self.store = task, task.spec.name, Store(task.spec)
        self.reloader, self.log = ModelReloader(task, self.store, metrics), Log(database, self.name)
        self._metrics, self._zone = metrics, ZoneInfo(task.spec.timezone)

    @property
    def active(self) -> ActiveVersions:
        if active := self.reloader.active:
            return active
        raise HTTPException(
            503, f"No version of {self.name} is live. Train one with `askahead run`."
        )

    def answer(self, query: Query, shop_id: str | None, *, live_only: bool = False) -> Reply:
        reply, logged = self.consider(query, shop_id, live_only=live_only)
        try:
            self.log.add(logged)
        except DatabaseTrouble as error:  # the user gets an answer all the same
            self._metrics.unlogged.labels(self.name).inc()
            _logger.error("%s", error)
        return reply

    def consider(
        self, query: Query, shop_id: str | None, *, live_only: bool
    ) -> tuple[Reply, LoggedRequest]:
        """The reply, and the entry for the log, which is not written yet."""
        who = query.user_id or query.conversation_id
        subject = f"{shop_id or ''}/{who}" if who else None
        loaded, experiment = self.active.serving(None if live_only else subject)
        responder, asked = loaded.responder, query.time(self._zone)
        scores = responder.scores(query, asked)
        best = top_intents(scores[None], query.top_k)[0].tolist()
        names = [responder.intents[at] for at in best]
        reply = self.task.inference.reply_type(
            request_id=uuid.uuid4().hex,
            version=loaded.version,
            intents=[
                Scored(intent=n, score=s) for n, s in zip(names, scores[best].tolist(), strict=True)
            ],
            **responder.details(query, asked, best),
        )
        self._metrics.answers.labels(self.name, loaded.version).inc()
        return reply, LoggedRequest(
            request_id=reply.request_id,
            version=loaded.version,
            time=min(asked, now()),  # a wrong clock must not date the next model
            query=query.model_dump(mode="json", exclude_defaults=True),
            answer=names[0],
            shown=names,
            shop_id=shop_id,
            subject=subject,
            conversation_id=query.conversation_id,
            experiment=experiment,
        )
