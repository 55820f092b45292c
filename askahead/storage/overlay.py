"""A view of a storage in which most changes are kept apart, where nobody else sees them."""

from askahead.storage.base import Storage


class Overlay:
    """A Storage that reads through to `base`, but keeps what it writes under `prefix`.

    Keys that start with one of `shared` are written as usual. Of the others, only the overlay's own
    copies can be deleted.
    """

    def __init__(self, base: Storage, prefix: str, shared: tuple[str, ...]) -> None:
        self._base, self._prefix, self._shared = base, prefix, shared

    def locate(self, key: str) -> str:
        return self._base.locate(key)

    def list_keys(self, prefix: str) -> list[str]:
        own = (key.removeprefix(self._prefix).replace("+", "/") for key in self._own_keys())
        return sorted({*self._base.list_keys(prefix), *(k for k in own if k.startswith(prefix))})

    def read(self, key: str) -> bytes | None:
        content = self._base.read(self._place(key))
        return self._base.read(key) if content is None else content

    def write(self, key: str, content: bytes) -> None:
        self._base.write(self._place(key), content)

    def delete(self, key: str) -> None:
        self._base.delete(self._place(key))

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        place = self._place(key)
        if self._base.read(place) is None and self._base.read(key) == expected:
            return self._base.swap(place, None, content)
        return expected is not None and self._base.swap(place, expected, content)

    def sweep(self) -> None:
        self._base.sweep()

    def discard(self) -> None:
        """Delete everything that was kept apart."""
        for key in self._own_keys():
            self._base.delete(key)

    def _place(self, key: str) -> str:
        """A copy has no folders of its own, since deleting it would leave them behind."""
        return key if key.startswith(self._shared) else self._prefix + key.replace("/", "+")

    def _own_keys(self) -> list[str]:
        folder = self._prefix.rpartition("/")[0]
        return [key for key in self._base.list_keys(f"{folder}/") if key.startswith(self._prefix)]
