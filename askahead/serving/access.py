"""Authentication by API key, access to shops, and rate limiting."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from askahead.common.network import LOOPBACK_NAMES
from askahead.database.connection import DatabaseTrouble
from askahead.database.keys import Keys

_BURST_SECONDS = 2


@dataclass(frozen=True)
class Caller:
    """An authenticated client."""

    shop_id: str | None
    """The shop that the caller is restricted to. None means that it may act for every shop."""
    key_id: str | None = None
    """None on a server that needs no key."""

    def acting_for(self, shop_id: str | None) -> str | None:
        """The shop that a request is for. Raises 403 if the caller's key is for another shop."""
        if self.shop_id and shop_id and shop_id != self.shop_id:
            raise HTTPException(403, "shop_id: this key is for another shop.")
        return shop_id or self.shop_id


class RateLimit:
    """A token bucket for each key, so that one shop cannot crowd out the others."""

    def __init__(self, per_second: float) -> None:
        self._rate, self._burst = per_second, max(1, per_second * _BURST_SECONDS)
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def spend(self, key: str, queries: int) -> None:
        """Take one token for each query, or raise 429. A large batch may overdraw the bucket."""
        with self._lock:
            now = time.monotonic()
            tokens, updated = self._buckets.get(key, (self._burst, now))
            tokens = min(self._burst, tokens + (now - updated) * self._rate)
            self._buckets[key] = (tokens - queries if tokens >= 1 else tokens, now)
        if tokens < 1:
            wait = str(int((1 - tokens) / self._rate) + 1)
            raise HTTPException(
                429, f"Over {self._rate:g} requests a second.", {"Retry-After": wait}
            )


class Access:
    """Decides who may call the server.

    A server on loopback needs no key until the first key is created. Any other always needs one.
    """

    def __init__(self, keys: list[Keys], on_loopback: bool, rate: float) -> None:
        self._keys, self._open, self._limit = keys, on_loopback, RateLimit(rate)
        self.note_keys()

    def note_keys(self) -> None:
        """Close for good once a key exists. While the database is down, nothing changes."""
        for keys in self._keys if self._open else ():
            with suppress(DatabaseTrouble):
                if keys.in_use():
                    self._open = False

    def admit(self, secret: str | None, host: str | None, queries: int = 1) -> Caller:
        """Authenticate a request and charge it to the rate limit, or raise 401, 403 or 429."""
        found = (keys.find(secret) for keys in self._keys) if secret else ()
        if key := next(filter(None, found), None):
            self._limit.spend(key.key_id, queries)
            return Caller(key.shop_id, key.key_id)
        self.note_keys()
        if not self._open:
            message = "Authorization: send a valid key, as `Bearer KEY`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        # Loopback is not enough: DNS rebinding or a reverse proxy can bring in remote callers.
        if host not in LOOPBACK_NAMES:
            raise HTTPException(403, "Host: under any name but localhost, the server needs keys.")
        self._limit.spend("", queries)
        return Caller(None)


async def _admission(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Callable[..., Caller]:
    access: Access = request.app.state.access
    return partial(access.admit, bearer.credentials if bearer else None, request.url.hostname)


Admission = Annotated[Callable[..., Caller], Depends(_admission)]
"""A dependency that lets the route authenticate the request itself. Unlike `Admitted`, it costs
no extra switch to a worker thread."""


def _caller(admit: Admission) -> Caller:
    return admit()


Admitted = Annotated[Caller, Depends(_caller)]
"""A dependency that authenticates the request before the route runs."""
