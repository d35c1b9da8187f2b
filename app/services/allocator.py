"""Allocators hand large blocks back to the system soon, and the next request faults each page in again."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_LARGEST_FROM_HEAP = 32 * 2**20
KEPT_SECONDS = 10


def keep_freed_memory(most_bytes: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
        mallopt(_TRIM_THRESHOLD, most_bytes)


def keep_arrow_memory() -> None:
    """Before pyarrow is imported. Its allocator would give pages back just as the next file needs them."""
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", str(1_000 * KEPT_SECONDS))


def release_arrow_memory() -> None:
    """By itself, that allocator gives nothing back while the process is idle."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
