"""A copy in the store of PostgreSQL's keys, with which a server can start while that is down."""

import hashlib
from contextlib import suppress

from askahead.common.document import Document
from askahead.database.engines import is_file
from askahead.database.keys import Key
from askahead.errors import AskaheadError
from askahead.registry.store import Store
from askahead.spec.base import Spec

_FILE = "keys.json"


class _Copy(Document):
    database: str
    """The digest of the database's URL."""
    keys: dict[str, Key]
    """By the digest of each secret."""


class KeyCopy:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._database = spec, hashlib.sha256(spec.database.encode()).hexdigest()
        self._saved: dict[str, Key] | None = None

    def read(self) -> dict[str, Key] | None:
        """None if there is no sound copy of this database's keys."""
        with suppress(AskaheadError):
            copy = Store(self._spec).read(_FILE, _Copy)
            if copy and copy.database == self._database:
                return copy.keys
        return None

    def save(self, keys: dict[str, Key]) -> None:
        if keys is self._saved or is_file(self._spec.database):
            return
        if keys != self.read():
            copy = _Copy(database=self._database, keys=keys)
            Store(self._spec).storage.write(_FILE, copy.to_bytes())
        self._saved = keys
