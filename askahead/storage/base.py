"""The interface that every kind of storage has."""

from typing import Protocol


class Storage(Protocol):
    """Every write is all or nothing: no reader ever sees part of a blob."""

    def locate(self, key: str) -> str:
        """The absolute path or URI of a key."""

    def list_keys(self, prefix: str) -> list[str]:
        """The keys below a folder-like prefix, sorted."""

    def read(self, key: str) -> bytes | None:
        """The blob, or None if there is none."""

    def write(self, key: str, content: bytes) -> None: ...

    def delete(self, key: str) -> None:
        """Does nothing if there is no such blob."""

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        """Write only if the key still holds `expected` (None: nothing), and say whether it did."""

    def sweep(self) -> None:
        """Removes what killed writers left behind."""


def in_bucket(location: str) -> bool:
    return location.startswith(("s3://", "gs://"))
