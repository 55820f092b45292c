"""How many workers the server starts by default."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MOST_BY_DEFAULT = 8  # each has its own copy of the models, and its own connections
_BYTES_A_WORKER = 2**29


def default_workers(root: Path = Path("/")) -> int:
    """One for each core that the process may use, as far as its memory limit allows."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _control_groups(root):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        memory = _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes")
        limits += [math.ceil(quota[0] / quota[1])] if quota and quota[0] > 0 else []
        limits += [each // _BYTES_A_WORKER for each in memory]
    return max(1, min(_MOST_BY_DEFAULT, *limits))


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of the process's cgroups, of either version, and of all those above them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = PurePosixPath(name.lstrip("/"))
            for each in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / each


def _numbers(group: Path, *files: str) -> list[int]:
    """Empty if a file is missing, or says `max`."""
    try:
        return [int(word) for name in files for word in (group / name).read_text().split()]
    except (OSError, ValueError):
        return []
