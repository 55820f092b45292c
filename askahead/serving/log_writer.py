"""Commits one model's requests to the log in groups, and holds them while that is not possible."""

import asyncio
import itertools
import logging
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from askahead.database.log import Log, LogRow
from askahead.database.trouble import DatabaseBusy, DatabaseTrouble
from askahead.database.watched import WatchedDatabase
from askahead.records.traffic import LoggedRequest
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.team import Team

_MOST_BYTES_HELD = 64_000_000
_GROUP_ROWS = 200
_COMMIT_SECONDS = 1
_RETRY_SECONDS = 0.05
_CLOSING_SECONDS = 5

_logger = logging.getLogger("askahead")


@dataclass(eq=False, slots=True)
class _Entry:
    row: LogRow
    named: LoggedRequest | None
    """The request without its body, if it has an id of the client's own."""
    is_retry: bool
    waiter: asyncio.Future[bool] | None = None
    """None once the reply has gone ahead of the log."""
    is_counted: bool = False


class LogWriter:
    """A reply waits for its group's commit, unless the database is locked, slow or down."""

    def __init__(
        self, database: WatchedDatabase, model: str, metrics: PrometheusMetrics, team: Team
    ) -> None:
        self._database, self._log, self._team = database, Log(database, model), team
        self._unlogged, self._lost, self._backlog = (
            each.labels(model) for each in (metrics.unlogged, metrics.log_lost, metrics.log_backlog)
        )
        self._entries, self._bytes = deque[_Entry](), 0
        self._thread = ThreadPoolExecutor(1)
        self._draining: asyncio.Task[None] | None = None
        self._is_stalled = self._is_failing = self._is_full = False

    async def add(self, logged: LoggedRequest, *, is_retry: bool) -> bool:
        """Log a request. Returns False if it turns out that another body has its id."""
        named = replace(logged, query={}) if logged.client_id else None
        entry = _Entry(self._log.row_of(logged), named, is_retry)
        if self._is_stalled and self._bytes > _MOST_BYTES_HELD:
            self._drop_newest()
            return True
        self._entries.append(entry)
        self._bytes += entry.row.size
        self._draining = self._draining or asyncio.create_task(self._drain())
        if self._is_stalled or self._database.is_slow:
            self._count_backlog(1)
            self._count_unlogged(entry)
            return True
        entry.waiter = waiter = asyncio.get_running_loop().create_future()
        return await waiter

    async def close(self) -> None:
        """Write what is held, if the database allows it within a few seconds."""
        if draining := self._draining:
            await asyncio.wait([draining], timeout=_CLOSING_SECONDS)
            draining.cancel()
        if lost := len(self._entries):
            _logger.error("%s: %d answered requests were never logged.", self._log.model, lost)
        self._thread.shutdown(wait=False)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while group := list(itertools.islice(self._entries, _GROUP_ROWS)):
            overdue = loop.call_later(_COMMIT_SECONDS, self._stall)
            try:
                clashes = await loop.run_in_executor(self._thread, self._write, group)
            except DatabaseTrouble as error:
                self._stall(None if isinstance(error, DatabaseBusy) else error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._finish(group, clashes)
            finally:
                overdue.cancel()
        self._draining = None

    def _write(self, group: list[_Entry]) -> set[_Entry]:
        """Returns the entries whose id is another body's. Writing a group twice does no harm."""
        try:
            new = [entry.row for entry in group if not entry.is_retry]
            were_all_new = self._log.add_rows(new) == len(new)
            known = (entry for entry in group if entry.is_retry or not were_all_new)
            return {each for each in known if each.named and not self._log.add_retry(each.named)}
        except DatabaseTrouble:
            raise
        except Exception as error:  # a row that can never be written must not hold up the others
            if len(group) > 1:
                return {clash for entry in group for clash in self._write([entry])}
            _logger.error("%s: a request cannot be logged: %s", self._log.model, error)
            self._lost.inc()
            return set()

    def _finish(self, group: list[_Entry], clashes: set[_Entry]) -> None:
        for entry in group:
            self._bytes -= self._entries.popleft().row.size
            if not entry.waiter:
                self._count_backlog(-1)
            elif not entry.waiter.cancelled():
                entry.waiter.set_result(entry not in clashes)
        self._is_failing = False
        if len(self._entries) <= _GROUP_ROWS:
            self._is_stalled = self._is_full = False

    def _stall(self, error: DatabaseTrouble | None = None) -> None:
        """Let the replies go ahead, and the next ones too, until the log has nearly caught up."""
        is_news = not self._is_stalled or (error and not self._is_failing)
        if error and not self._is_failing:
            _logger.error("%s: requests are held for the log. %s", self._log.model, error)
        self._is_stalled, self._is_failing = True, self._is_failing or bool(error)
        for entry in self._entries if is_news else ():
            self._count_unlogged(entry)
            if waiter := entry.waiter:
                self._count_backlog(1)
                entry.waiter = None
                if not waiter.cancelled():
                    waiter.set_result(True)

    def _count_backlog(self, change: int) -> None:
        self._team.note_backlog(change)
        self._backlog.inc(change)

    def _count_unlogged(self, entry: _Entry) -> None:
        if self._is_failing and not entry.is_counted:
            entry.is_counted = True
            self._unlogged.inc()

    def _drop_newest(self) -> None:
        if not self._is_full:
            _logger.error("%s: no more requests can be held for the log.", self._log.model)
        self._is_full = True
        self._unlogged.inc()
        self._lost.inc()
