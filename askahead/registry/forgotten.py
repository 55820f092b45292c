"""Keeps the list of forgotten people, which all the models in a store share."""

from collections.abc import Callable

from pydantic import ValidationError

from askahead.records.forgotten import Forgotten
from askahead.registry.store import Damaged
from askahead.spec.base import Spec
from askahead.storage.connect import open_storage
from askahead.storage.updating import update_document

_FOLDER = "_forgotten"  # no model's name can start so
_KEY = "people.json"


class ForgottenList:
    def __init__(self, spec: Spec) -> None:
        store = spec.store.rstrip("/")
        self._storage = open_storage(f"{store}/{_FOLDER}", like=f"{store}/{spec.name}")
        self._last: tuple[bytes | None, Forgotten] = None, Forgotten()

    def read(self) -> Forgotten:
        """Read the list. It is the same object as last time if nothing has changed."""
        if (stored := self._storage.read(_KEY)) != self._last[0]:
            self._last = stored, self._parse(stored)
        return self._last[1]

    def update(self, change: Callable[[Forgotten], Forgotten] = lambda same: same) -> Forgotten:
        """Apply a change by compare-and-swap. The first call also fixes the store's salt."""
        return update_document(self._storage, _KEY, lambda stored: change(self._parse(stored)))

    def _parse(self, content: bytes | None) -> Forgotten:
        try:
            return Forgotten() if content is None else Forgotten.model_validate_json(content)
        except ValidationError as error:  # going on would bring those people back
            raise Damaged(
                f"The store is damaged: {self._storage.locate(_KEY)} is not as askahead wrote it. "
                "Restore it from a backup."
            ) from error
