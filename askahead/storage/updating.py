"""Changes a blob that other processes may be changing at the same time."""

from collections.abc import Callable
from typing import TypeVar

from askahead.common.document import Document
from askahead.errors import AskaheadError
from askahead.storage.base import Storage

_ATTEMPTS = 50

D = TypeVar("D", bound=Document)


def update_document(storage: Storage, key: str, change: Callable[[bytes | None], D]) -> D:
    """Store what `change` makes of a key's content, by compare-and-swap, and return it.

    `change` is called again whenever someone else wrote the key meanwhile.
    """
    for _ in range(_ATTEMPTS):
        stored = storage.read(key)
        content = (new := change(stored)).to_bytes()
        if content == stored or storage.swap(key, stored, content):
            return new
    raise AskaheadError(f"Others keep changing {storage.locate(key)}. Try again.")
