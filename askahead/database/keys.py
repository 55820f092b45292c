"""API keys. Only their SHA-256 is stored: they are random, so a slow hash would add nothing."""

import datetime as dt
import hashlib
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.tables import keys
from askahead.errors import Refusal

_ANY = sa.select(keys.c.key_id).limit(1)
_KEYS = sa.select(keys.c.digest, keys.c.key_id, keys.c.shop_id, keys.c.created, keys.c.revoked)
_ALL = _KEYS.order_by(keys.c.created)
_BY_DIGEST = _KEYS.where(keys.c.digest == sa.bindparam("digest"))
_REVISION = sa.select(
    sa.func.count(), sa.func.count().filter(keys.c.revoked), sa.func.max(keys.c.created)
)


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
        row = {"key_id": key_id, "digest": key_digest(secret.encode()), "shop_id": shop_id}
        with self._database.transaction() as connection:
            connection.execute(keys.insert(), row | {"created": now(), "revoked": False})
        return secret

    def revoke(self, key_id: str) -> None:
        with self._database.transaction() as connection:
            change = keys.update().where(keys.c.key_id == key_id).values(revoked=True)
            if not connection.execute(change).rowcount:
                raise Refusal("No key has that id. `askahead keys list` shows them.")

    def find(self, digest: str) -> Key | None:
        """The key whose secret has this digest, even if it is revoked."""
        rows = self._database.direct.rows(_BY_DIGEST, digest=digest)
        return _key(*rows[0][1:]) if rows else None

    def by_digest(self) -> dict[str, Key]:
        """All keys, including revoked ones, oldest first."""
        return {digest: _key(*rest) for digest, *rest in self._database.direct.rows(_ALL)}

    def revision(self) -> object:
        """A value that changes whenever a key is made or revoked."""
        return self._database.direct.rows(_REVISION)

    def in_use(self) -> bool:
        """Whether any key was ever created."""
        return bool(self._database.direct.rows(_ANY))


def key_digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def _key(key_id: str, shop_id: str | None, created: int, revoked: int) -> Key:
    return Key(key_id, shop_id, dt.datetime.fromtimestamp(created // 10**6, dt.UTC), bool(revoked))
