"""Files that are read where they lie, under a root that the operator has allowed."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from ..errors import Conflict, Forbidden, Invalid, UnsupportedFormat, quote
from ..schemas.base import Schema
from ..tables.header import Header
from ..tables.source import Part
from ..tables.table import ColumnSelector, ReadOptions, Table
from .workspace import Workspace

_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# What marks the root directory of a table whose log, and not its listing, says which files are current.
_TABLE_FORMATS = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/[v0-9][0-9]*.metadata.json*",
    "a Hudi": ".hoodie",
}


class LocatedFile(Schema):
    path: str  # without links
    size: int
    modified: int
    count: int = 0
    # The columns that directories such as region=north give to all its rows.
    partitions: dict[str, str] = {}

    @staticmethod
    def at(path: Path, partitions: dict[str, str]) -> "LocatedFile":
        status = path.stat()
        return LocatedFile(
            path=str(path), size=status.st_size, modified=status.st_mtime_ns, partitions=partitions
        )


def find_files(roots: Sequence[Path], location: str) -> list[LocatedFile]:
    """A relative location starts from the first root. Hidden files, and those like _SUCCESS, are no data."""
    if not roots:
        raise Forbidden(
            "location_forbidden", "No location is allowed. The operator can set BETAHAT_DATA_ROOTS."
        )
    if "://" in location or "\0" in location or len(os.fsencode(location)) > 4_000:
        raise Invalid("invalid_field", "`location` must be a path on the server. No URL is fetched.")
    top = _within(roots, roots[0] / location)
    found = [top]
    if os.path.isdir(top):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
        entries = [path for path in sorted(top.rglob("*")) if not _is_hidden(path.relative_to(top))]
        for link in filter(Path.is_symlink, entries):
            if _within(roots, link).is_dir():
                raise Invalid(
                    "linked_folder", f"{quote(link.name)} links to a folder. Register that one itself."
                )
        found = entries
    files = [
        LocatedFile.at(real_path, _parse_partitions(path.relative_to(top).parent))
        for path in found
        if path.name.lower().endswith(_SUFFIXES) and os.path.isfile(real_path := _within(roots, path))  # noqa: PTH113
    ]
    _reject_table_formats(files)
    for file in files:
        if not file.path.isprintable() or not os.access(file.path, os.R_OK):
            raise Invalid(
                "unreadable_location",
                f"The server may not read {quote(Path(file.path).name)}, or its name is not plain UTF-8.",
            )
    if not files:
        raise Invalid("no_rows", f"There is no Parquet or CSV file at {quote(location)}.")
    return files


def located_parts(workspace: Workspace, files: Sequence[LocatedFile], options: ReadOptions) -> list[Part]:
    _reject_table_formats(files)
    parts, first_row = [], 1
    for file in files:
        _within(workspace.data_roots, Path(file.path))
        parts.append(
            Part(partial(read_located, file, options, workspace.max_file_bytes, first_row), file.count)
        )
        first_row += file.count
    return [part for part in parts if part.count]


def read_located(file: LocatedFile, options: ReadOptions, max_bytes: int, first_row: int) -> Iterator[Table]:
    from ..tables.files.reading import read_file

    path = Path(file.path)
    _check_unchanged(file)
    options = replace(
        options,
        text_columns=partial(_select_file_columns, options.text_columns, file),
        unused_columns=partial(_select_file_columns, options.unused_columns, file),
    )
    for table in read_file(path, options, media_type=None, filename=path.name, max_bytes=max_bytes):
        # Rows must not get past a change that is made during the reading.
        _check_unchanged(file)
        table.row_numbers = range(first_row, first_row := first_row + len(table))
        if len(table):
            yield _append_partitions(table, file)
    _check_unchanged(file)


def _is_hidden(path: Path) -> bool:
    """The name of a partition directory may start with an underscore."""
    return path.name.startswith((".", "_")) or any(
        name.startswith(".") or (name.startswith("_") and "=" not in name) for name in path.parent.parts
    )


def _parse_partitions(directory: Path) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in directory.parts if "=" in name[1:])
    return {unquote(key).strip(): "" if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _find_added_partitions(file: LocatedFile, names: Sequence[str]) -> dict[str, str]:
    """Some writers also keep a partition column in the files."""
    return {name: value for name, value in file.partitions.items() if name not in names}


def _append_partitions(table: Table, file: LocatedFile) -> Table:
    from ..tables.arrow_table import ArrowTable

    if not (partitions := _find_added_partitions(file, table.names)):
        return table
    if not table.named or not isinstance(table, ArrowTable):
        raise Invalid(
            "unnamed_column",
            f"{quote(Path(file.path).name)} is in a partition directory, so its own columns need names too.",
        )
    return table.append_constants(partitions)


def _select_file_columns(select: ColumnSelector, file: LocatedFile, header: Header) -> Collection[int]:
    """Apply `select`, which may name partition columns, to a header that does not have them yet."""
    names = (*header.names, *_find_added_partitions(file, header.names))
    return {column for column in select(replace(header, names=names)) if column < len(header.names)}


def _reject_table_formats(files: Sequence[LocatedFile]) -> None:
    for directory in sorted({parent for file in files for parent in Path(file.path).parents}):
        for table_format, pattern in _TABLE_FORMATS.items():
            if any(directory.glob(pattern)):
                raise UnsupportedFormat(
                    "unsupported_format",
                    f"{quote(directory.name)} is {table_format} table, whose files also hold deleted and "
                    "overwritten rows. Export its current rows as Parquet to another directory.",
                )


def _check_unchanged(file: LocatedFile) -> None:
    path = Path(file.path)
    if not path.is_file() or LocatedFile.at(path.resolve(), file.partitions) != file.model_copy(
        update={"count": 0}
    ):
        raise Conflict(
            "location_changed",
            f"{quote(path.name)} has changed since it was registered. Register the location again.",
        )


def _within(roots: Sequence[Path], path: Path) -> Path:
    real = Path(os.path.realpath(path))
    if not any(real.is_relative_to(os.path.realpath(root)) for root in roots):
        raise Forbidden(
            "location_forbidden", "The location, or a link in it, lies outside BETAHAT_DATA_ROOTS."
        )
    return real
