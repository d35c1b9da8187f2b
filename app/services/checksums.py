"""Checksums of a dataset's files, computed once for each state of a file."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import xxhash


def compute_checksum(path: Path, format_version: int = 2) -> int:
    """Return the XXH3 of the file or, for a dataset of format 1, the checksum that it was stored with."""
    status = path.stat()
    return _compute_checksum(path, format_version, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=4_096)
def _compute_checksum(path: Path, format_version: int, size: int, _changed_at: int) -> int:
    if format_version == 1:
        return (size + int(np.memmap(path, "<u8", "r", shape=size // 8).sum())) % 2**63
    with path.open("rb") as file:
        return int.from_bytes(hashlib.file_digest(file, cast(Any, xxhash.xxh3_64)).digest())
