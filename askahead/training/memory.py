"""Tunes glibc's allocator, so that training steps reuse memory instead of requesting it again."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h
_KEPT_BYTES = 2**29


def reuse_freed_memory() -> None:
    """Make malloc keep freed memory, for the rest of this process.

    By default glibc returns each large block to the system when it is freed, and the next step pays
    a page fault for every page of it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
