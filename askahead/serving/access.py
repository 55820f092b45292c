"""Authentication by API key, access to shops, and rate limiting."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from askahead.common.network import LOOPBACK_NAMES
from askahead.database.keys import Key, key_digest
from askahead.database.trouble import DatabaseTrouble
from askahead.serving.key_ring import KeyRing
from askahead.serving.team import Team

_BURST_SECONDS = 2
_LOCAL_NAMES = (re.escape(f"[{name}]" if ":" in name else name) for name in LOOPBACK_NAMES)
_LOCAL_HOST = re.compile(rf"({'|'.join(_LOCAL_NAMES)})(:\d*)?".encode(), re.IGNORECASE)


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


class Access:
    """Decides who may call the server, and how often.

    A server on loopback needs no key until the first key is created. Any other always needs one.
    Each key has a token bucket, so that one shop cannot crowd out the others.
    """

    def __init__(self, rings: list[KeyRing], on_loopback: bool, rate: float, team: Team) -> None:
        self._rings, self._open, self._team = rings, on_loopback, team
        self._rate, self._burst = rate, max(1, rate * _BURST_SECONDS)

    async def admit(self, headers: Mapping[bytes, bytes], queries: int = 1) -> Caller:
        """Authenticate a request and charge it to the rate limit, or raise 401, 403 or 429."""
        self._open = self._open and not any(ring.in_use() for ring in self._rings)
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and (key := await self._valid_key(secret.strip())):
            self._spend(key.key_id, queries)
            return Caller(key.shop_id, key.key_id)
        if not self._open:
            message = "Authorization: send a valid key, as `Bearer KEY`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        # Loopback is not enough: DNS rebinding or a reverse proxy can bring in remote callers.
        if not _LOCAL_HOST.fullmatch(headers.get(b"host", b"localhost")):
            raise HTTPException(403, "Host: under any name but localhost, the server needs keys.")
        self._spend("", queries)
        return Caller(None)

    async def _valid_key(self, secret: bytes) -> Key | None:
        digest, trouble = key_digest(secret), None
        for ring in [each for each in self._rings if digest in each.known] or self._rings:
            try:
                if key := await ring.find(digest):
                    self._open = False
                    return None if key.revoked else key
            except DatabaseTrouble as error:
                trouble = error
        if trouble and not self._open:  # the key may be newer than the outage
            raise trouble
        return None

    def _spend(self, key_id: str, queries: int) -> None:
        if wait := self._team.spend(key_id, queries, self._rate, self._burst):
            message = f"Over {self._rate:g} requests a second."
            raise HTTPException(429, message, {"Retry-After": str(int(wait) + 1)})


async def admit(request: Request, queries: int = 1) -> Caller:
    """Authenticate a request from within its route, which should depend on `TAKES_KEY`."""
    access: Access = request.app.state.access
    return await access.admit(dict(reversed(request.headers.raw)), queries)


TAKES_KEY = Depends(HTTPBearer(auto_error=False))
"""A dependency that only says, in the OpenAPI schema, that a route takes a key."""


async def _caller(request: Request, _: Annotated[object, TAKES_KEY]) -> Caller:
    return await admit(request)


Admitted = Annotated[Caller, Depends(_caller)]
"""A dependency that authenticates the request before the route runs."""
