"""Scores together the queries that have arrived together, since a model's call costs the most."""

import asyncio
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askahead.protocols.inference import Responder
from askahead.protocols.queries import Query
from askahead.serving.pace import Pace, in_thread

_MOST_QUERIES = 32
_MOST_SECONDS = 0.025  # for which one batch may hold the event loop
_IDLE_PASSES = 6  # from a commit to the next requests of its clients; microseconds each

Scores = NDArray[np.float32]


class _Waiting(NamedTuple):
    query: Query
    time: int
    size: int
    scores: asyncio.Future[Scores]


class Batcher:
    """Scores the queries of one loaded version. No timer waits for a batch to fill."""

    def __init__(self, responder: Responder) -> None:
        self._responder, self._pace = responder, Pace()
        self._queue = deque[_Waiting]()

    async def scores(self, query: Query, time: int, size: int) -> Scores:
        """`size` is the query's length in bytes."""
        if not self._pace.is_quick(size):
            return await in_thread(self._pace.timed, [size], self._responder.scores, query, time)
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self._score_when_settled, 0, 0)
        self._queue.append(waiting := _Waiting(query, time, size, loop.create_future()))
        return await waiting.scores

    def _score_when_settled(self, length: int, passes: int) -> None:
        """Score a batch once it is full, or a few passes of the event loop have added nothing.

        A pass scores only one, so that health checks and replies go on however many queries wait.
        """
        passes = passes + 1 if len(self._queue) == length else 0
        if passes >= _IDLE_PASSES or len(self._queue) >= _MOST_QUERIES:
            self._score([each for each in self._next_batch() if not each.scores.cancelled()])
        if self._queue:
            asyncio.get_running_loop().call_soon(self._score_when_settled, len(self._queue), passes)

    def _next_batch(self) -> list[_Waiting]:
        batch: dict[object, _Waiting] = {}
        seconds = 0.0
        while self._queue and len(batch) < _MOST_QUERIES and seconds < _MOST_SECONDS:
            first = self._queue[0]
            # Tries of one request are kept apart, or their scores could differ in the last digit.
            if (key := first.query.request_id or id(first)) in batch:
                break
            batch[key] = self._queue.popleft()
            seconds += self._pace.seconds(first.size)
        return list(batch.values())

    def _score(self, batch: list[_Waiting]) -> None:
        asked, sizes = [(each.query, each.time) for each in batch], [each.size for each in batch]
        try:
            rows = self._pace.timed(sizes, self._responder.batch_scores, asked)
        except Exception as error:  # it is one query's, and the others must not fail for it
            for each in batch:
                if len(batch) > 1:
                    self._score([each])
                else:
                    each.scores.set_exception(error)
            return
        for each, row in zip(batch, rows, strict=True):
            each.scores.set_result(row)
