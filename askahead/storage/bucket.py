"""What a prefix on S3 and one on Cloud Storage have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from askahead.storage.base import Storage


class Bucket(Storage, ABC):
    def __init__(self, uri: str) -> None:
        self._scheme, _, path = uri.partition("://")
        self._name, _, prefix = path.partition("/")
        self._prefix = f"{prefix.rstrip('/')}/" if prefix else ""

    def locate(self, key: str) -> str:
        return f"{self._scheme}://{self._name}/{self._prefix}{key}"

    def list_keys(self, prefix: str) -> list[str]:
        return sorted(self.stamps(prefix))

    def stamps(self, prefix: str) -> dict[str, str]:
        """For each key that starts so, something that changes whenever its content does."""
        return {
            name.removeprefix(self._prefix): stamp
            for name, stamp in self._objects(prefix)
            if not name.endswith("/")  # a console's mark for a folder
        }

    def sweep(self) -> None:
        """A write that was cut off leaves nothing here."""

    @abstractmethod
    def download(self, key: str, target: Path) -> None:
        """For a blob that may not fit in memory."""

    @abstractmethod
    def _objects(self, prefix: str) -> Iterator[tuple[str, str]]:
        """Each one's full name and its stamp."""
