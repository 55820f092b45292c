"""What the worker processes of one server share: a small file that each maps into memory."""

import fcntl
import hashlib
import mmap
import os
import tempfile
import time
from functools import lru_cache
from pathlib import Path

MAX_WORKERS = 256

_MAX_DATABASES = 1_024
_BUCKETS, _BUCKETS_TRIED = 2**16, 8
_SIZES = (1, MAX_WORKERS, MAX_WORKERS, _MAX_DATABASES, _BUCKETS, _BUCKETS)
_CELL_BYTES = 8


class Team:
    """One worker's view of its team. With no folder, the worker is alone."""

    def __init__(self, folder: Path | None = None, number: int = 0) -> None:
        self.folder, self.number = folder, number
        self._file = (folder / "team").open("a+b") if folder else tempfile.TemporaryFile()  # noqa: SIM115
        self._file.truncate(sum(_SIZES) * _CELL_BYTES)
        cells, parts = memoryview(mmap.mmap(self._file.fileno(), 0)).cast("Q"), []
        for size in _SIZES:
            parts.append(cells[:size])
            cells = cells[size:]
        self._fixes, self._pids, self._backlogs, self._files, self._owners, self._full_at = parts

    def join(self) -> None:
        self._pids[self.number] = os.getpid()

    def dismiss(self, number: int) -> int:
        """Clear what a worker that died has left. Returns how many requests it held for the log."""
        held = self._backlogs[number]
        self._pids[number] = self._backlogs[number] = 0
        return held

    @property
    def pids(self) -> list[int]:
        return list(filter(None, self._pids))

    @property
    def has_backlog(self) -> bool:
        """Whether any worker has answered a request that is not in the log yet."""
        return any(self._backlogs)

    def note_backlog(self, change: int) -> None:
        self._backlogs[self.number] += change

    @property
    def fixes_changed(self) -> int:
        """When a reviewer last changed a label, through any worker."""
        return self._fixes[0]

    def note_fixes_changed(self) -> None:
        self._fixes[0] = time.monotonic_ns()

    def first_file(self, database: int, number: int | None = None) -> int | None:
        """The number of the file that the team first saw under a database's path."""
        self._files[database] = self._files[database] or number or 0
        return self._files[database] or None

    def spend(self, key: str, tokens: int, rate: float, burst: float) -> float:
        """Take tokens from a key's bucket, or return the seconds until it holds one.

        A bucket is stored as the time at which it will be full. Many tokens may overdraw it.
        """
        owner, places = _places_of(key)
        fcntl.lockf(self._file, fcntl.LOCK_EX)  # a worker that is killed lets go of this lock
        try:
            now, at = time.monotonic(), next((p for p in places if self._owners[p] == owner), None)
            if at is None:  # it takes the place of the fullest, which has the least to remember
                at = min(places, key=self._full_at.__getitem__)
                self._owners[at], self._full_at[at] = owner, 0
            until_full = max(0, self._full_at[at] / 1e9 - now)
            if (wait := until_full - (burst - 1) / rate) > 0:
                return wait
            self._full_at[at] = int((now + until_full + tokens / rate) * 1e9)
            return 0
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)


@lru_cache(_BUCKETS)
def _places_of(key: str) -> tuple[int, range]:
    digest = int.from_bytes(hashlib.sha256(key.encode()).digest()[:_CELL_BYTES])
    first = digest % (_BUCKETS - _BUCKETS_TRIED)
    return digest, range(first, first + _BUCKETS_TRIED)
