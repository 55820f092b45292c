"""Storage in a local or mounted folder."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from askahead.errors import Refusal
from askahead.storage.permissions import make_file, make_folder, make_folder_like

_RANDOM_NAME_BYTES = 4
_ABANDONED_AFTER_SECONDS = 3_600


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` once it is written and flushed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(_RANDOM_NAME_BYTES)}.{path.name}")
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
        _flush(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Folder:
    """A Storage that keeps each blob as a file below `root`."""

    def __init__(self, root: Path, like: Path | None = None) -> None:
        """A `root` that is missing is made closed to other users, or as open as `like` is."""
        self._root, self._like = root, like

    def locate(self, key: str) -> str:
        return str(self._root / key)

    def list_keys(self, prefix: str) -> list[str]:
        with self._explained("read"):
            files = [path for path in (self._root / prefix).rglob("[!.]*") if path.is_file()]
        return sorted(path.relative_to(self._root).as_posix() for path in files)

    def read(self, key: str) -> bytes | None:
        with self._explained("read"):
            try:
                return (self._root / key).read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                return None

    def write(self, key: str, content: bytes) -> None:
        with self._explained("written"), replacing(self._prepared(key)) as scratch:
            make_file(scratch, inherits=True)
            scratch.write_bytes(content)

    def delete(self, key: str) -> None:
        with self._explained("written"):
            (self._root / key).unlink(missing_ok=True)

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        with self._explained("written"), self._lock():
            unchanged = self.read(key) == expected
            if unchanged:
                self.write(key, content)
            return unchanged

    def sweep(self) -> None:
        with self._explained("written"):
            for path in self._root.rglob(f".{'[0-9a-f]' * 2 * _RANDOM_NAME_BYTES}.*"):
                with suppress(FileNotFoundError):  # its writer has finished
                    if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                        path.unlink()

    def _lock(self) -> FileLock:
        path = self._prepared(".lock")
        return FileLock(path, mode=make_file(path, inherits=True))

    def _prepared(self, key: str) -> Path:
        """The key's path, in a folder that exists."""
        if self._like and self._like.is_dir():
            make_folder_like(self._root, self._like)
        make_folder((self._root / key).parent, top=self._root)
        return self._root / key

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Refusal(
                f"The store {self._root} cannot be {action}: {error.strerror or error}. "
                "Check its permissions and free space, or set `store` to another folder."
            ) from error
