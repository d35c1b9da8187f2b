"""The bytes of an upload, and the limits that every format's reader keeps to."""

import gzip
import mmap
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import IO

from ...errors import TooLarge
from ...limits import MAX_COLUMNS, MAX_HELD_FILE_BYTES, unpacked_limit

TABLE_BYTES = 16 * 2**20
# Each column of each table costs some microseconds, so a wide file gets larger tables.
_BYTES_PER_COLUMN = 2_048
_LINE_BYTES = 2**16


@dataclass
class FileBytes:
    file: IO[bytes]
    max_bytes: int
    gzipped: bool = False
    _mapping: mmap.mmap | None = None

    def head(self, size: int) -> bytes:
        self.file.seek(0)
        return (gzip.GzipFile(fileobj=self.file, mode="rb") if self.gzipped else self.file).read(size)

    def chunks(self, size: int) -> Iterator[bytes]:
        """The unpacked bytes from the start."""
        if not self.gzipped:
            self.check_size(self.file.seek(0, 2))
        self.file.seek(0)
        stream = gzip.GzipFile(fileobj=self.file, mode="rb") if self.gzipped else self.file
        while chunk := stream.read(min(size, self.max_bytes + 1)):
            chunk += stream.readline(_LINE_BYTES)  # Whole lines need not be cut and copied again.
            if chunk[-1] >= 0x80:  # If this is the first accent, its other bytes tell the encoding.
                chunk += stream.read(4)
            # Measured against the bytes read so far, a bomb shows long before its end.
            self.check_size(stream.tell(), self.file.tell())
            yield chunk

    def buffer(self) -> bytes | mmap.mmap:
        """All the bytes of a file that is not gzipped, without a copy."""
        if isinstance(self.file, BytesIO):
            return self.file.getvalue()
        if self._mapping is None:
            # Tables may point into the mapping, so it ends with the last of them and is never closed here.
            self._mapping = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        return self._mapping

    def release_pages(self) -> None:
        """Takes what has been read of `buffer` out of resident memory. It can still be read again."""
        if self._mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._mapping.madvise(mmap.MADV_DONTNEED)

    def archive(self) -> zipfile.ZipFile:
        archive = zipfile.ZipFile(self.file)
        self.check_size(sum(member.file_size for member in archive.infolist()))
        # The other methods unpack a whole block before its size can be seen.
        if any(member.compress_type > zipfile.ZIP_DEFLATED for member in archive.infolist()):
            raise zipfile.BadZipFile
        return archive

    def hold_whole(self) -> None:
        """Lowers the limit, for a format that cannot be read a block at a time."""
        self.max_bytes = min(self.max_bytes, MAX_HELD_FILE_BYTES)

    def check_size(self, unpacked: int, packed: int | None = None) -> None:
        limit = self.max_bytes if packed is None else unpacked_limit(packed, self.max_bytes)
        if unpacked > limit:
            raise TooLarge(
                "too_large",
                f"Unpacked, the file is larger than the limit of {limit:,} bytes. "
                "Send fewer rows or columns at a time, or a CSV file that is not compressed.",
            )


def check_columns(count: int, limit: int = MAX_COLUMNS) -> None:
    if count > limit:
        raise TooLarge(
            "too_many_columns",
            f"The file has {count:,} columns or more, and the limit is {limit:,}. Leave some out.",
        )


def table_bytes(columns: int) -> int:
    return min(max(TABLE_BYTES, columns * _BYTES_PER_COLUMN), 4 * TABLE_BYTES)


def rows_per_table(columns: int, row_bytes: float) -> int:
    return max(int(table_bytes(columns) / max(row_bytes, 8)), 1)


def spans(rows: int, step: int) -> Iterator[slice]:
    """Runs that cover the rows. No rows give one empty run, so that the columns are still known."""
    return (slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step))


def numbered(span: slice) -> range:
    return range(span.start + 1, span.stop + 1)
