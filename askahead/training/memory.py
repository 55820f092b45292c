"""Spares each training step the cost of asking the system for its memory anew."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h
_KEPT_BYTES = 2**29


def reuse_freed_memory() -> None:
    """For the rest of this process.

    glibc hands every large block back as it is freed, and the next step faults it in page by page.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
