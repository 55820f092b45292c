"""Keeps slow work off the event loop, and spares quick work the switch to a thread."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

_QUICK_SECONDS = 0.01
_FIXED_COST_IN_BYTES = 200
_DECAY = 0.8

# Apart from FastAPI's threads, all of which may be waiting for the database.
_threads = ThreadPoolExecutor(16)

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


async def in_thread(work: Callable[[*Ts], T], *arguments: *Ts) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)


class Pace:
    """Predicts a query's processor time from its length in bytes, and from what the last cost."""

    def __init__(self) -> None:
        self._seconds_a_byte: float | None = None

    def seconds(self, size: int) -> float:
        rate = self._seconds_a_byte
        return math.inf if rate is None else (size + _FIXED_COST_IN_BYTES) * rate

    def is_quick(self, size: int) -> bool:
        return self.seconds(size) < _QUICK_SECONDS

    def timed(self, sizes: list[int], work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Do the work for queries of these lengths, and learn from its cost."""
        started = time.thread_time()
        result = work(*arguments)
        rate = (time.thread_time() - started) / (sum(sizes) + len(sizes) * _FIXED_COST_IN_BYTES)
        # The estimate rises at once and falls slowly, since a stall costs more than a switch.
        self._seconds_a_byte = max(rate, (self._seconds_a_byte or 0) * _DECAY)
        return result
