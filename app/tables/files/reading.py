"""Any supported file as a run of tables."""

import errno
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile

from ...errors import BetahatError, Unreadable, UnsupportedFormat
from ...limits import unpacked_limit
from ..table import ReadOptions, Table
from .file_bytes import TABLE_BYTES, FileBytes
from .summary_rows import refusing_summary_rows


@dataclass(frozen=True)
class _Format:
    title: str
    module: str  # imported on first use, with the format's library
    function: str
    labels: tuple[str, ...] = ()  # media types and extensions
    is_text: bool = False


_CSV = _Format("CSV", "csv_file", "read_csv", ("text/csv", "text/tab-separated-values", ".csv", ".tsv"), True)
_JSON = _Format(
    "JSON",
    "json_file",
    "read_json",
    ("application/json", "application/jsonl", "application/x-ndjson", ".json", ".jsonl", ".ndjson"),
    True,
)
_SVMLIGHT = _Format(
    "svmlight",
    "sparse_file",
    "read_svmlight",
    ("text/x-svmlight", "application/x-svmlight", "text/libsvm", ".svm", ".svmlight", ".libsvm"),
    True,
)
_PARQUET = _Format(
    "Parquet", "arrow_file", "read_parquet", ("application/vnd.apache.parquet", ".parquet", ".pq")
)
_ARROW = _Format(
    "Arrow",
    "arrow_file",
    "read_arrow",
    (
        "application/vnd.apache.arrow.stream",
        "application/vnd.apache.arrow.file",
        ".arrow",
        ".arrows",
        ".feather",
    ),
)
_NPY = _Format("npy", "numpy_file", "read_npy", ("application/x-npy", ".npy"))
_NPZ = _Format("npz", "sparse_file", "read_npz", ("application/x-npz", ".npz"))
_XLSX = _Format(
    "xlsx",
    "xlsx_file",
    "read_xlsx",
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx", ".xlsm"),
)
_BY_LABEL = {
    label: known
    for known in (_CSV, _JSON, _SVMLIGHT, _PARQUET, _ARROW, _NPY, _NPZ, _XLSX)
    for label in known.labels
}
_TARGET = rb"[+-]?[\d.][\d.eE+-]*(?: qid:\d+)?"  # In svmlight, a row of zeros has nothing else.
_BY_START = [
    (re.compile(rb"PAR1\x15"), _PARQUET),
    (re.compile(rb"ARROW1\0\0|\xff{4}"), _ARROW),
    (re.compile(rb"\x93NUMPY"), _NPY),
    (re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*\{)'), _JSON),
    (re.compile(rb"(?:#.*\n)*(?:%b *\r?\n)*%b +\d+:[\d.eE+-]+(?:\s|$)" % (_TARGET, _TARGET)), _SVMLIGHT),
]
_OTHER_FORMATS = re.compile(
    rb"\xd0\xcf\x11\xe0|%PDF-|\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x80[\x02-\x05]"
)
_SUPPORTED = (
    "Send CSV, xlsx without a password, Parquet, Arrow, JSON Lines, npy, npz or svmlight, gzipped or not."
)


def read_file(
    source: Path | bytes,
    options: ReadOptions,
    *,
    media_type: str | None,
    filename: str | None,
    max_bytes: int,
    scratch: Path | None = None,
) -> Iterator[Table]:
    """One or more tables with the same columns and consecutive rows. `max_bytes` limits the unpacked size."""
    with ExitStack() as files:
        file = files.enter_context(source.open("rb")) if isinstance(source, Path) else BytesIO(source)
        packed = source.stat().st_size if isinstance(source, Path) else len(source)
        max_bytes = unpacked_limit(packed, max_bytes)
        upload = FileBytes(file, max_bytes, gzipped=file.read(2) == b"\x1f\x8b")
        title = "gzip" if upload.gzipped else "zip"
        try:
            head = upload.head(4_096)
            if not head:
                raise Unreadable("empty_file", f"The file is empty. {_SUPPORTED}")
            known = None if head.startswith(b"PK\3\4") else _find_format(head, media_type, filename)
            if upload.gzipped and not (known and known.is_text):
                unpacked = files.enter_context(TemporaryFile(dir=scratch))
                unpacked.writelines(upload.chunks(TABLE_BYTES))
                unpacked.flush()
                upload = FileBytes(unpacked, max_bytes)
            known = known or _find_zipped_format(upload)
            if known in (_XLSX, _NPZ, _SVMLIGHT):
                upload.hold_whole()
            title = f"gzipped {known.title}" if upload.gzipped else known.title
            read: Callable[[FileBytes, ReadOptions], Iterator[Table]]
            read = getattr(import_module(f".{known.module}", __package__), known.function)
            tables = read(upload, options)
            yield from tables if options.expected.predicts else refusing_summary_rows(tables, options)
        except (BetahatError, ImportError):
            raise
        except BaseException as error:
            if not _is_damage(error):
                raise
            # The libraries' own messages may quote the bytes.
            raise Unreadable(
                "damaged_file",
                f"The file cannot be read as {title}: it is damaged, cut short or of another format. "
                "Save it again, and check its extension and its Content-Type.",
            ) from error


def _is_damage(error: BaseException) -> bool:
    """Parsers report bad bytes with errors of every type. A failing disk has an error number."""
    if isinstance(error, OSError):
        return error.errno in (None, errno.EINVAL)
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def _find_format(head: bytes, media_type: str | None, filename: str | None) -> _Format:
    for start, known in _BY_START:
        if start.match(head):
            return known
    if _OTHER_FORMATS.match(head):
        raise UnsupportedFormat(
            "unsupported_format", f"The file is in a format that is not read. {_SUPPORTED}"
        )
    extension = PurePosixPath((filename or "").lower().removesuffix(".gz")).suffix
    return _BY_LABEL.get((media_type or "").partition(";")[0].strip().lower()) or _BY_LABEL.get(
        extension, _CSV
    )


def _find_zipped_format(upload: FileBytes) -> _Format:
    with zipfile.ZipFile(upload.file) as archive:
        names = archive.namelist()
    if any(name.endswith("workbook.xml") for name in names) and "xl/workbook.bin" not in names:
        return _XLSX
    if all(name.endswith(".npy") for name in names):
        return _NPZ
    raise UnsupportedFormat(
        "unsupported_format", f"The file is a zip archive, but not xlsx or npz. {_SUPPORTED}"
    )
