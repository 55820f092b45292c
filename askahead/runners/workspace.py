"""The folder for one run's working files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX, _LOCK, _WORK = "askahead-night-", "lock", "work"


@contextmanager
def workspace() -> Iterator[Path]:
    """Yield a temporary folder, after removing those of killed runs, whose locks nobody holds."""
    for work in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_WORK}"):
        with suppress(OSError):
            # Locking writes, and so must not follow a link that another user left here.
            if work.parent.lstat().st_uid == os.getuid():
                with FileLock(work.with_name(_LOCK), timeout=0):
                    shutil.rmtree(work.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, _LOCK)),
    ):
        (work := Path(folder, _WORK)).mkdir()
        yield work
