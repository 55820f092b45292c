"""Finds a user's history for the server: the memory's, with what the database has beyond it.

The two are joined item by item, not at a moment in time. The memory knows which rows of the
database it holds, so late feedback and a late export neither lose an item nor repeat one.
"""

import datetime as dt
from collections.abc import Container
from operator import itemgetter
from pathlib import Path
from zoneinfo import ZoneInfo

from askahead.common.names import plain_id
from askahead.common.timeutil import DAY, TWIN_WINDOW, day_of, known_at, start_of
from askahead.protocols.history import HistoryLookup, UserActivity
from askahead.protocols.queries import History
from askahead.records.memory import DaysSetAside
from askahead.records.traffic import BIASED_SOURCES, LoggedItem, User
from askahead.tasks.suggest.queries import FASTEST_CLOCK, SuggestQuery
from askahead.tasks.suggest.spec import SuggestSpec
from askahead.tasks.suggest.stored_history import (
    INFO_FILE,
    KINDS,
    HistoryInfo,
    Item,
    Kind,
    Origin,
    StoredItems,
    file_of,
)


class SuggestHistory(HistoryLookup):
    def __init__(self, spec: SuggestSpec, folder: Path | None) -> None:
        model, self._zone = spec.model, ZoneInfo(spec.timezone)
        self._info = info = HistoryInfo.load(folder / INFO_FILE) if folder else None
        self._most: dict[Kind, int] = {
            "events": model.trace_length,
            "past_intents": model.past_intents,
        }
        self._horizon, self._stored = model.history_days * DAY, dict[Kind, StoredItems]()
        self._intents, self._set_aside, self._end = set[str](), DaysSetAside(), 0
        if folder and info:
            self._stored = {kind: StoredItems(folder / file_of(kind), info.salt) for kind in KINDS}
            self._most, self._horizon = info.most, info.days * DAY
            self._intents = {*self._stored["past_intents"].names}
            self._set_aside = info.set_aside
            self._end = start_of(info.date + dt.timedelta(1), self._zone)

    def find(
        self,
        query: SuggestQuery,
        user: User,
        received: int,
        activity: UserActivity,
        intents: Container[str],
        *,
        for_operator: bool,
    ) -> History:
        asked, found = query.time(self._zone, received), {}
        # Without a timestamp of its own, a request follows what was posted by a fast clock.
        until = asked if query.timestamp else received + FASTEST_CLOCK
        for kind in KINDS:
            if kind in query.model_fields_set or not (most := self._most[kind]):
                continue
            stored = self._stored.get(kind)
            items, others = stored.of(user, for_operator=for_operator) if stored else ([], set())
            read = activity.events if kind == "events" else activity.labels
            first = self._first_logged(kind, asked)
            if len(items) >= most and items[-1].time < asked:  # nothing older can be among the last
                first = max(first, items[-most].time - DAY)
            if logged := read(user, first, until, most):
                usable = (e for e in logged if kind == "events" or self._is_usable(e, intents))
                items = self._merged(items, [e for e in usable if e.tag not in others], kind)
            zone, oldest = self._zone, asked - self._horizon
            known = [(known_at(time, zone), name) for time, name, _, _ in items]
            recent = [each for each in known if oldest <= each[0] < until]
            if timeline := sorted(recent, key=itemgetter(0))[-most:]:
                found[str(kind)] = timeline
        return found

    def _first_logged(self, kind: Kind, asked: int) -> int:
        """The time from which the database is read."""
        if not self._info and kind == "past_intents":  # nobody knows which days are set aside
            return start_of(day_of(asked, self._zone), self._zone)
        if self._info and not self._info.read_log:  # the export alone speaks for its days
            return self._end
        return asked - self._horizon - DAY

    def _is_usable(self, label: LoggedItem, intents: Container[str]) -> bool:
        is_known = (name := plain_id(label.name)) in intents or name in self._intents
        return is_known and not self._set_aside.covers(day_of(label.time, self._zone), label.source)

    def _merged(self, items: list[Item], logged: list[LoggedItem], kind: Kind) -> list[Item]:
        """Add the logged items. One that the memory has already can only change its name."""
        positions, added = {item.tag: at for at, item in enumerate(items) if item.tag}, []
        for each in logged:
            name = plain_id(each.name)
            at = positions.get(each.tag)
            if at is None and each.time < self._end:
                at = self._twin_of(each, name if kind == "events" else None, items)
            if at is None:
                added.append(Item(each.time, name, each.tag, Origin.LOG))
            elif (item := items[at]).name != name and _is_replaced(item, each):
                items[at] = item._replace(name=name)
        return items + added

    def _twin_of(self, logged: LoggedItem, name: str | None, items: list[Item]) -> int | None:
        """Claim the exported item, if any, that is the same as one which came after the night."""

        def is_near(item: Item) -> bool:
            is_whole_day = item.time <= logged.time <= known_at(item.time, self._zone)
            return is_whole_day or abs(item.time - logged.time) <= TWIN_WINDOW

        free = (at for at, item in enumerate(items) if not item.tag and name in (None, item.name))
        near = (at for at in free if is_near(items[at]))
        at = min(near, key=lambda at: abs(items[at].time - logged.time), default=None)
        if at is not None:
            items[at] = items[at]._replace(tag=logged.tag)
        return at


def _is_replaced(item: Item, label: LoggedItem) -> bool:
    """Whether the log's label wins over the memory's, as it would in a night."""
    is_unbiased = label.source not in (None, *BIASED_SOURCES)
    return item.origin == Origin.LOG or (item.origin == Origin.EXPORTED_CLICK and is_unbiased)
