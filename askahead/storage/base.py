"""The interface that every kind of storage has."""

from typing import Protocol


class Storage(Protocol):
    """A store of blobs by key. Writes are atomic: no reader ever sees part of a blob."""

    def locate(self, key: str) -> str:
        """Return the absolute path or URI of a key."""

    def list_keys(self, prefix: str) -> list[str]:
        """Return the sorted keys below a folder-like prefix."""

    def read(self, key: str) -> bytes | None:
        """Return the blob's content, or None if the key does not exist."""

    def write(self, key: str, content: bytes) -> None: ...

    def delete(self, key: str) -> None:
        """Delete the blob, if it exists."""

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        """Compare and swap: write only if the key holds `expected`, and return whether it did.

        If `expected` is None, the key must not exist.
        """

    def sweep(self) -> None:
        """Remove the temporary files that killed processes left behind."""


def in_bucket(location: str) -> bool:
    return location.startswith(("s3://", "gs://"))
