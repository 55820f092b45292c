"""Looks up the history of one model's users, and takes the events that they post."""

import logging
from collections.abc import Callable, Sequence

from askahead.common.names import plain_id
from askahead.database.activity import Activity
from askahead.database.connection import Database, DatabaseTrouble
from askahead.protocols.queries import History, Query
from askahead.records.forgotten import NO_SHOP, Forgotten, Speaker
from askahead.records.traffic import LoggedItem, User
from askahead.registry.forgotten import ForgottenList
from askahead.serving.loading import LoadedVersion
from askahead.serving.metrics import PrometheusMetrics
from askahead.spec.base import Spec
from askahead.spec.intents import IntentChanges

_logger = logging.getLogger("askahead")


class UserHistories:
    def __init__(self, spec: Spec, database: Database, metrics: PrometheusMetrics) -> None:
        self._name, self._metrics = spec.name, metrics
        self._activity, self._listing = Activity(database, spec.name), ForgottenList(spec)
        self._forgotten = Forgotten()
        self._may_be_forgotten = self._forgotten.user_filter()

    def refresh(self) -> None:
        """Read the list of forgotten people, so that their history is neither used nor kept."""
        if (forgotten := self._listing.read()) is not self._forgotten:
            self._forgotten, self._may_be_forgotten = forgotten, forgotten.user_filter()

    def add_events(self, user: User, events: Sequence[tuple[int, str]]) -> None:
        if not self._is_forgotten(user):
            self._activity.add_events(user, events)

    def find(
        self,
        loaded: LoadedVersion,
        query: Query,
        shop_id: str | None,
        received: int,
        *,
        for_operator: bool,
        has_database: bool,
    ) -> History:
        """The history that a query has left out. Without the database, the memory's part of it."""
        if not (loaded.history and query.user_id):
            return {}
        if self._is_forgotten(user := User(shop_id, query.user_id)):
            return {}
        activity = _ForgivingActivity(
            self._activity, loaded.intent_changes, is_down=not has_database
        )
        found = loaded.history.find(
            query, user, received, activity, loaded.intents, for_operator=for_operator
        )
        if activity.has_missed:
            self._metrics.partial_histories.labels(self._name).inc()
        return found

    def _is_forgotten(self, user: User) -> bool:
        speaker = Speaker(user.shop_id or NO_SHOP, user.user_id, None)
        return self._may_be_forgotten(user.user_id) and self._forgotten.covers([speaker])[0]


class _ForgivingActivity:
    """One request's view of the database. After a failure it does not wait for another."""

    def __init__(self, activity: Activity, changes: IntentChanges, *, is_down: bool) -> None:
        self._changes = changes
        self._activity, self._is_down, self.has_missed = activity, is_down, False

    def events(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]:
        return self._try(lambda: self._activity.events(user, first, last, most))

    def labels(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]:
        found = self._try(lambda: self._activity.labels(user, first, last, most))
        names = (self._changes.of(plain_id(each.name)) for each in found)
        return [each._replace(name=name) for each, name in zip(found, names, strict=True) if name]

    def _try(self, read: Callable[[], list[LoggedItem]]) -> list[LoggedItem]:
        try:
            if not self._is_down:
                return read()
        except DatabaseTrouble as error:
            _logger.error("%s", error)
        self._is_down = self.has_missed = True
        return []
