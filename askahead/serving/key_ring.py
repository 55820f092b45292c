"""The API keys that the server knows, which go on working while their database is down."""

from contextlib import suppress
from functools import partial

from askahead.database.keys import Key, Keys
from askahead.database.trouble import DatabaseTrouble
from askahead.database.watched import WatchedDatabase


class KeyRing:
    """The keys of one database. A file is asked on every request, and a server once a second."""

    def __init__(self, database: WatchedDatabase) -> None:
        self.database, self._keys = database, Keys(database)
        self._revision: object = None
        self.known: dict[str, Key] = {}
        """By digest, revoked keys included."""

    def refresh(self) -> None:
        if (revision := self._keys.revision()) != self._revision:
            self.known, self._revision = self._keys.by_digest(), revision

    async def find(self, digest: str) -> Key | None:
        """The key, even if it is revoked. Raises DatabaseTrouble if that cannot be told."""
        if (key := self.known.get(digest)) and not self.database.is_sqlite:
            return key
        try:
            return await self.database.read(partial(self._read, digest))
        except DatabaseTrouble:
            if key:
                return key
            raise

    def in_use(self) -> bool:
        """Whether a key was ever made. Revoking the last one must not open the server to all."""
        with suppress(DatabaseTrouble):
            if not self.known and self.database.is_sqlite:
                return self._keys.in_use()
        return bool(self.known)

    def _read(self, digest: str) -> Key | None:
        if (key := self._keys.find(digest)) != self.known.get(digest):
            self.refresh()  # an outage may begin before the next poll
        return key
