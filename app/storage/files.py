"""Writing files so that they survive a power cut, and reading arrays without pickle."""

import ctypes
import errno
import fcntl
import os
import secrets
import sys
import time
import zipfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import Damaged

Arrays = dict[str, NDArray[Any]]
ID_PATTERN = "[0-9a-f]{28}"
_KEEP_SIZE = 1  # FALLOC_FL_KEEP_SIZE


def new_id() -> str:
    """Ids sort by time, and cannot be guessed."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(8)}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def reserve(path: Path, more_bytes: int) -> None:
    """Sets disk blocks aside past the file's end, and ext4 then takes what is appended a third faster.

    It may fail unnoticed. `os.posix_fallocate` would change the size, and on some file systems write zeros.
    """
    if sys.platform == "linux":
        with path.open("ab") as file:
            extent = map(ctypes.c_int64, (file.tell(), more_bytes))
            ctypes.CDLL(None).fallocate(file.fileno(), _KEEP_SIZE, *extent)


def flush(path: Path) -> None:
    """Forces a file's content, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    """On macOS, only F_FULLFSYNC flushes the drive's cache. Some network file systems do not support it."""
    if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def publish(draft: Path, place: Path) -> None:
    """Moves a finished file or flat folder into place, whole or not at all."""
    for path in [*draft.iterdir(), draft] if draft.is_dir() else [draft]:
        flush(path)
    draft.rename(place)
    flush(place.parent)


def write_arrays(path: Path, groups: Mapping[str, Arrays]) -> None:
    named: Any = {
        f"{group}.{name}": array for group, arrays in groups.items() for name, array in arrays.items()
    }
    np.savez(path, allow_pickle=False, **named)


def read_arrays(path: Path, group: str) -> Arrays:
    """One group of arrays, empty if the file has none. The zip format's checksums reveal damage."""
    try:
        arrays = {}
        with zipfile.ZipFile(path) as archive:
            # With a damaged length, one entry would swallow those after it as its comment.
            if any(entry.comment for entry in archive.infolist()):
                raise zipfile.BadZipFile
            for name in archive.namelist():
                # Opening compares the two copies of a name, so that a damaged one cannot hide its array.
                with archive.open(name) as member:
                    if name.startswith(f"{group}."):
                        arrays[name.split(".")[1]] = np.lib.format.read_array(member, allow_pickle=False)
                        member.read()
        return arrays
    except Exception as error:  # Damaged bytes raise errors of many types.
        raise Damaged(
            "damaged_model",
            "The model's file of arrays is gone or damaged. Plain predictions still work. Restore the "
            "data folder from a backup, or fit the model again.",
        ) from error
