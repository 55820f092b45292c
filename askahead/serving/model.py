"""One spec's model in the server: it answers queries, and logs each request once."""

import logging
import uuid
from dataclasses import dataclass, replace
from functools import partial
from zoneinfo import ZoneInfo

from fastapi import HTTPException
from pydantic import BaseModel

from askahead.common.timeutil import now
from askahead.database.connection import Database, DatabaseTrouble
from askahead.database.log import Log
from askahead.errors import AskaheadError
from askahead.protocols.queries import History, Query, Reply, Scored
from askahead.protocols.task import Task
from askahead.records.traffic import LOOKED_UP, LoggedRequest, digest_of, request_key, subject_of
from askahead.registry.store import Store
from askahead.scoring.metrics import top_intents
from askahead.serving.access import Caller
from askahead.serving.fixes import Fixes
from askahead.serving.history import UserHistories
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.reloading import ActiveVersions, ModelReloader
from askahead.spec.intents import IntentChanges

_logger = logging.getLogger("askahead")


@dataclass(frozen=True)
class RequestIdentity:
    request_id: str
    """The log's key for the request."""
    shop_id: str | None
    received: int
    """When the request first came, so that a retry gets the same answer."""
    client_id: str | None = None
    body_digest: str | None = None
    looked_up: History | None = None
    """For a retry, the history that the first try was given."""

    def check_same_body(self, earlier: LoggedRequest) -> None:
        if earlier.body_digest != self.body_digest:
            raise HTTPException(
                409, "request_id: another request has this id. Give each request its own."
            )


class ServedModel:
    def __init__(self, task: Task, database: Database, metrics: PrometheusMetrics) -> None:
        self.task, self.name, self.store = task, task.spec.name, Store(task.spec)
        self.reloader = ModelReloader(task, self.store, metrics)
        self.log, self.masker = Log(database, self.name), task.spec.masker
        self._metrics, self._zone = metrics, ZoneInfo(task.spec.timezone)
        self.histories = UserHistories(task.spec, database, metrics)
        self.fixes, self._fixes_error = Fixes(task.spec, database), ""

    def refresh(self) -> None:
        """Catch up with the store."""
        self.reloader.refresh()
        if self.task.events:
            try:
                self.histories.refresh()
            except AskaheadError as error:  # the last list serves on, and the nights will tell
                _logger.debug("%s", error)

    def refresh_fixes(self) -> None:
        """Catch up with reviewers' labels. While that fails, the last ones serve on."""
        try:
            self.fixes.refresh()
            self._fixes_error = ""
        except Exception as error:  # whatever the cause, the next try may work
            if str(error) != self._fixes_error:
                _logger.error("%s: the fixes cannot be read: %s", self.name, error)
            self._fixes_error = str(error)
        self._metrics.fixes_behind.labels(self.name).set(bool(self._fixes_error))

    @property
    def intents(self) -> list[str]:
        """All that can be answered: the live model's, and then those that only fixes give."""
        known = active.live.responder.intents if (active := self.reloader.active) else []
        return self.intent_changes.of_all([*known, *sorted(self.fixes.intents)])

    @property
    def intent_changes(self) -> IntentChanges:
        """The renamed and retired intents that hold now, which may be newer than the spec's."""
        return self.reloader.intents.current

    @property
    def active(self) -> ActiveVersions:
        if active := self.reloader.active:
            return active
        raise HTTPException(
            503, f"No version of {self.name} is live. Train one with `askahead run`."
        )

    def answer(self, query: Query, caller: Caller, *, live_only: bool = False) -> Reply:
        """Answer a query and log it. If the database is down, the user still gets the answer."""
        query = query.masked(self.masker)
        identity = self.identify(query, query.request_id, caller.acting_for(query.shop_id))
        infer = partial(self.infer, query, live_only=live_only, for_operator=not caller.shop_id)
        try:
            identity = self.as_first_received(identity)
        except DatabaseTrouble as error:
            self._count_unlogged(error)
            return infer(identity, has_database=False)[0]
        reply, logged = infer(identity)
        try:
            self.record(identity, logged)
        except DatabaseTrouble as error:
            self._count_unlogged(error)
        return reply

    def identify(
        self, body: BaseModel, client_id: str | None, shop_id: str | None
    ) -> RequestIdentity:
        """`body` must be masked already, or its digest could give a card number away."""
        if client_id is None:
            return RequestIdentity(uuid.uuid4().hex, shop_id, now())
        # An empty list differs from a key that is left out, which asks for a look-up.
        emptied = {
            key: value for key, value in body if value == [] and key in body.model_fields_set
        }
        given = body.model_dump(mode="json", exclude={"shop_id"}, exclude_defaults=True)
        digest = digest_of(given | emptied)
        key = request_key(self.name, shop_id, client_id)
        return RequestIdentity(key, shop_id, now(), client_id, digest)

    def as_first_received(self, identity: RequestIdentity) -> RequestIdentity:
        """Date a retry by the first try. Another body under a used id is refused."""
        if not (earlier := identity.client_id and self.log.find(identity.request_id)):
            return identity
        identity.check_same_body(earlier)
        return replace(identity, received=earlier.time, looked_up=earlier.query.get(LOOKED_UP, {}))

    def infer(
        self,
        query: Query,
        identity: RequestIdentity,
        *,
        live_only: bool,
        for_operator: bool = False,
        has_database: bool = True,
    ) -> tuple[Reply, LoggedRequest]:
        """Answer a masked query. Returns the reply, and the entry for `record`."""
        who = query.user_id or query.conversation_id
        subject = subject_of(identity.shop_id, who) if who else None
        loaded, experiment = self.active.serving(None if live_only else subject)
        body = query.model_dump(mode="json", exclude={"request_id"}, exclude_defaults=True)
        if (history := identity.looked_up) is None:
            history = self.histories.find(
                loaded,
                query,
                identity.shop_id,
                identity.received,
                for_operator=for_operator,
                has_database=has_database,
            )
        if history and loaded.history:
            query, body = query.with_history(history), body | {LOOKED_UP: history}
        responder, asked = loaded.responder, query.time(self._zone, identity.received)
        scores = responder.scores(query, asked)
        best = top_intents(scores[None], query.top_k)[0].tolist()
        names = [responder.intents[at] for at in best]
        logged = LoggedRequest(
            request_id=identity.request_id,
            version=loaded.version,
            time=min(asked, identity.received),  # a wrong clock must not date the next model
            query=body,
            answer=names[0],
            shown=names,
            shop_id=identity.shop_id,
            subject=subject,
            conversation_id=query.conversation_id,
            experiment=experiment,
            client_id=identity.client_id,
            body_digest=identity.body_digest,
            score=float(scores[best[0]]),
        )
        reply = self.task.inference.reply_type(
            request_id=logged.public_id,
            version=loaded.version,
            memory=loaded.memory.name if loaded.memory else None,
            intents=[
                Scored(intent=n, score=s) for n, s in zip(names, scores[best].tolist(), strict=True)
            ],
            **responder.details(query, asked, best),
        )
        if (fix := self.fixes.intent_for(query)) and (fix := loaded.intent_changes.of(fix)):
            at = [responder.intents.index(fix)] if fix in loaded.intents else None
            reply = reply.with_fix(fix, responder.details(query, asked, at) if at else None)
            logged = replace(logged, fix=fix, shown=[each.intent for each in reply.intents])
            self._metrics.fixed.labels(self.name).inc()
        self._metrics.answers.labels(self.name, loaded.version).inc()
        if reply.unknown_features:
            self._metrics.unknown_features.labels(self.name).inc(len(reply.unknown_features))
        return reply, logged

    def record(self, identity: RequestIdentity, logged: LoggedRequest) -> None:
        """Log a request once, however many tries of it come, even at the same time."""
        if not self.log.add(logged) and (earlier := self.log.find(logged.request_id)):
            identity.check_same_body(earlier)
            self.log.update_answer(logged)

    def _count_unlogged(self, error: DatabaseTrouble) -> None:
        self._metrics.unlogged.labels(self.name).inc()
        _logger.error("%s", error)
