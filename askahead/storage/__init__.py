"""Keyed blobs in a folder, on S3 or on Google Cloud Storage."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from askahead.credentials import holds_credentials
from askahead.errors import Refusal
from askahead.storage.folder import Folder

if TYPE_CHECKING:
    from askahead.storage.bucket import Bucket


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


def open_storage(location: str) -> Storage:
    return open_bucket(location) if in_bucket(location) else Folder(Path(location))


def open_bucket(uri: str) -> "Bucket":
    if holds_credentials(uri):  # which the libraries' errors would quote
        raise Refusal(f"Leave the credentials out of {uri}, and put them in the environment.")
    if uri.startswith("gs://"):
        from askahead.storage.gcs import GcsPrefix

        return GcsPrefix(uri)
    from askahead.storage.s3 import S3Prefix

    return S3Prefix(uri)
