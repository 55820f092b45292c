"""API keys. Only their SHA-256 is stored: they are random, so a slow hash would add nothing."""

import datetime as dt
import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.tables import keys
from askahead.errors import Refusal

_ANY = sa.select(keys.c.key_id).limit(1)
_BY_DIGEST = sa.select(keys).where(keys.c.digest == sa.bindparam("digest"), ~keys.c.revoked)


@dataclass(frozen=True)
class Key:
    key_id: str
    shop_id: str | None
    """The shop that the key acts for. None marks an operator's key, which acts for every shop."""
    created: dt.datetime
    revoked: bool


class Keys:
    """The API keys in one database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, shop_id: str | None) -> str:
        """Create a key and return its secret, which cannot be recovered later."""
        key_id = secrets.token_hex(4)
        secret = f"ask_{key_id}_{secrets.token_urlsafe(32)}"
        row = {"key_id": key_id, "digest": _digest(secret), "shop_id": shop_id}
        with self._database.transaction() as connection:
            connection.execute(keys.insert(), row | {"created": now(), "revoked": False})
        return secret

    def revoke(self, key_id: str) -> None:
        with self._database.transaction() as connection:
            change = keys.update().where(keys.c.key_id == key_id).values(revoked=True)
            if not connection.execute(change).rowcount:
                raise Refusal("No key has that id. `askahead keys list` shows them.")

    def find(self, secret: str) -> Key | None:
        """The key with this secret, or None if it is unknown or revoked."""
        return next(map(_key, self._database.rows(_BY_DIGEST, digest=_digest(secret))), None)

    def listed(self) -> list[Key]:
        """All keys, including revoked ones, oldest first."""
        return list(map(_key, self._database.rows(sa.select(keys).order_by(keys.c.created))))

    def in_use(self) -> bool:
        """Whether any key was ever created.

        Revoked keys count, or revoking the last one would open the server to everyone.
        """
        return bool(self._database.rows(_ANY))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _key(row: sa.Row[Any]) -> Key:
    created = dt.datetime.fromtimestamp(row.created // 10**6, dt.UTC)
    return Key(row.key_id, row.shop_id, created, row.revoked)
