"""Runs the event loop's reads of PostgreSQL in threads, and gives up on those that hang."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from askahead.database.trouble import DatabaseTrouble

_SECONDS = 1
_THREADS = 4
_GROUP = 8

T = TypeVar("T")
_Group = dict[asyncio.Future[Any], Callable[[], Any]]


class Readers:
    """Reads that come together end together, so that their queries are still scored as a batch."""

    def __init__(self, too_slow: str) -> None:
        """`too_slow` is the message for a read that is given up on."""
        self._too_slow, self._threads = too_slow, ThreadPoolExecutor(_THREADS)
        self._group: _Group = {}
        self._running, self._overdue = set[asyncio.Task[None]](), 0

    @property
    def is_overdue(self) -> bool:
        return bool(self._overdue)

    async def read(self, work: Callable[[], T]) -> T:
        if not self._group or len(self._group) == _GROUP:
            self._group = {}
            self._running.add(task := asyncio.create_task(self._run(self._group)))
            task.add_done_callback(self._running.discard)
        self._group[result := asyncio.get_running_loop().create_future()] = work
        return await result

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    async def _run(self, group: _Group) -> None:
        if group is self._group:
            self._group = {}
        outcomes = map(_outcome_of, group.values())
        reading = asyncio.get_running_loop().run_in_executor(self._threads, list, outcomes)
        await asyncio.wait([reading], timeout=_SECONDS)
        late = (DatabaseTrouble(self._too_slow) for _ in group)
        found = reading.result() if reading.done() else late
        for result, outcome in zip(group, found, strict=True):
            if result.cancelled():
                continue
            if isinstance(outcome, Exception):
                result.set_exception(outcome)
            else:
                result.set_result(outcome)
        self._overdue += 1
        await reading
        self._overdue -= 1


def _outcome_of(work: Callable[[], object]) -> object:
    try:
        return work()
    except Exception as error:  # it is raised in the request that asked
        return error
