"""Scores together the queries that have arrived together, since a model's call costs the most."""

import asyncio
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askahead.protocols.inference import Responder
from askahead.protocols.queries import Query
from askahead.serving.pace import Pace, in_thread

_MOST_QUERIES = 32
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
        self._batch: dict[object, _Waiting] = {}

    async def scores(self, query: Query, time: int, size: int) -> Scores:
        """`size` is the query's length in bytes."""
        if not self._pace.is_quick(size):
            return await in_thread(self._pace.timed, [size], self._responder.scores, query, time)
        # Tries of one request are kept apart, or their scores could differ in the last digit.
        loop, key = asyncio.get_running_loop(), query.request_id or id(query)
        if not self._batch or len(self._batch) == _MOST_QUERIES or key in self._batch:
            self._batch = {}
            loop.call_soon(self._flush_when_settled, self._batch, 0, 0)
        waiting = self._batch[key] = _Waiting(query, time, size, loop.create_future())
        return await waiting.scores

    def _flush_when_settled(self, batch: dict[object, _Waiting], size: int, passes: int) -> None:
        """Score a batch once a few passes of the event loop have added nothing to it."""
        if (passes := passes + 1 if len(batch) == size else 0) < _IDLE_PASSES:
            loop = asyncio.get_running_loop()
            loop.call_soon(self._flush_when_settled, batch, len(batch), passes)
            return
        if batch is self._batch:
            self._batch = {}
        self._score([each for each in batch.values() if not each.scores.cancelled()])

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
