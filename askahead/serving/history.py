"""Looks up the history of one model's users, and takes the events that they post."""

from collections.abc import Sequence

from askahead.common.names import plain_id
from askahead.database.activity import Activity
from askahead.database.connection import Database
from askahead.protocols.queries import History, Query
from askahead.records.forgotten import NO_SHOP, Forgotten, Speaker
from askahead.records.traffic import LoggedItem, User
from askahead.registry.forgotten import ForgottenList
from askahead.serving.loading import LoadedVersion
from askahead.serving.metrics import PrometheusMetrics
from askahead.spec.base import Spec
from askahead.spec.intents import IntentChanges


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
        activity = _RenamedActivity(self._activity if has_database else None, loaded.intent_changes)
        found = loaded.history.find(
            query, user, received, activity, loaded.intents, for_operator=for_operator
        )
        if activity.was_read and not has_database:
            self._metrics.partial_histories.labels(self._name).inc()
        return found

    def _is_forgotten(self, user: User) -> bool:
        speaker = Speaker(user.shop_id or NO_SHOP, user.user_id, None)
        return self._may_be_forgotten(user.user_id) and self._forgotten.covers([speaker])[0]


class _RenamedActivity:
    """One request's view of the database, if there is one, with each intent's current name."""

    def __init__(self, activity: Activity | None, changes: IntentChanges) -> None:
        self._activity, self._changes, self.was_read = activity, changes, False

    def events(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]:
        self.was_read = True
        return self._activity.events(user, first, last, most) if self._activity else []

    def labels(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]:
        self.was_read = True
        found = self._activity.labels(user, first, last, most) if self._activity else []
        names = (self._changes.of(plain_id(each.name)) for each in found)
        return [each._replace(name=name) for each, name in zip(found, names, strict=True) if name]
