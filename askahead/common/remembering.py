"""A cache for work on users' texts, whose size in bytes is bounded."""

import functools
from collections.abc import Callable
from typing import TypeVar

_TEXTS, _LONGEST = 4_096, 1_000

T = TypeVar("T")


def remembering(work: Callable[[str], T]) -> Callable[[str], T]:
    """Keep the results for the last few thousand texts that are not long."""
    cached = functools.lru_cache(_TEXTS)(work)
    return lambda text: (cached if len(text) <= _LONGEST else work)(text)
