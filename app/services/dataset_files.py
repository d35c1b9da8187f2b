"""A dataset's folder. It appears and goes by one rename, so the folder alone says which datasets there are.

about.json       the description that the routes give
manifest.json    a `Manifest`
NAME.xxh3        the checksum of NAME.json, since format 2
N.arrow          the typed parts
original         the file as it was sent, for a fit that asks to read it differently
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ..errors import Damaged, Invalid, NotFound, Unreadable, quote
from ..schemas.base import Schema
from ..schemas.spec import FileOptions
from ..storage.files import ID_PATTERN
from ..storage.folder import Folder
from ..tables.decimal_mark import Evidence
from ..tables.header import Header
from ..tables.joined_table import JoinedTable
from ..tables.source import Part, Source
from ..tables.table import Cell, ReadOptions, Table
from .checksums import compute_checksum
from .file_rows import read_options, read_upload
from .locations import LocatedFile, located_parts
from .uploads import Upload
from .workspace import Workspace

ABOUT, MANIFEST, ORIGINAL = "about.json", "manifest.json", "original"


class StoredPart(Schema):
    # Side by side, each with its checksum.
    files: dict[Annotated[str, Field(pattern=r"^[0-9-]+\.arrow$")], int]
    count: int


class Manifest(Schema):
    format_version: Literal[1, 2] = 1
    header: Header
    options: FileOptions
    cell_counts: list[list[int]]
    parts: list[StoredPart] = []
    located: list[LocatedFile] = []
    media_type: str | None = None
    filename: str | None = None
    original_checksum: int | None = None
    # As in `Table`, of the whole file.
    decimal_evidence: Evidence | None = None
    skips_rows: bool = False

    def is_read_otherwise(self, options: ReadOptions) -> bool:
        """Whether the file would give other cells or rows for this use than the parts hold."""
        evidence = self.decimal_evidence
        assumes_point = evidence is not None and not (evidence.mark or options.decimal)
        return (
            any(self.cell_counts[Cell.NUMBER][place] for place in options.text_columns(self.header))
            or (evidence is not None and evidence.hangs_on(options.other_than_numbers(self.header)))
            or (assumes_point and options.expected.decimal_comma)
            or (self.skips_rows and options.expected.keeps_empty_rows)
        )


def dataset_folder(folder: Folder, dataset: str) -> Path:
    if not re.fullmatch(ID_PATTERN, dataset) or not (folder.datasets / dataset).is_dir():
        raise NotFound(
            "dataset_not_found", f"There is no dataset {quote(dataset)}. List them at /v1/datasets."
        )
    return folder.datasets / dataset


def open_dataset(workspace: Workspace, dataset: str, asked: ReadOptions, *, counted: bool) -> Source:
    home = dataset_folder(workspace.folder, dataset)
    workspace.own_folder()
    with translate_read_errors(home):
        manifest = Manifest.model_validate_json(read_document(home / MANIFEST))
    stored = read_options(manifest.options)
    options = replace(stored, **{name: value for name, value in vars(asked).items() if value is not None})
    overridden = options != stored
    if manifest.located and overridden:
        raise Invalid("invalid_field", "Give the options for reading a location when you register it.")
    has_original = manifest.original_checksum is not None or (home / ORIGINAL).exists()
    if has_original and (overridden or manifest.is_read_otherwise(options)):
        return _read_original(workspace, home, manifest, options, counted)
    source = source_of(workspace, home, manifest, options)
    if has_original and manifest.format_version == 1 and options.expected.keeps_empty_rows:
        # Format 1 did not record empty rows. Its original has no checksum, so the parts are preferred.
        with suppress(Invalid, Unreadable):
            if len(original := _read_original(workspace, home, manifest, options, counted)) > len(source):
                return original
    return source


def _read_original(
    workspace: Workspace, directory: Path, manifest: Manifest, options: ReadOptions, counted: bool
) -> Source:
    with translate_read_errors(directory):
        if manifest.original_checksum is not None:
            _verify_checksum(directory / ORIGINAL, manifest.original_checksum)
    original = Upload(directory / ORIGINAL, False, manifest.media_type, manifest.filename)
    with translate_read_errors(directory, FileNotFoundError):
        return read_upload(workspace, original, options, counted=counted)


def source_of(workspace: Workspace, home: Path, manifest: Manifest, options: ReadOptions) -> Source:
    first_rows = np.cumsum([1, *(part.count for part in manifest.parts)]).tolist()
    parts = [
        Part(partial(_read_sides, home, part.files, manifest.format_version, first_row), part.count)
        for part, first_row in zip(manifest.parts, first_rows, strict=False)
    ]
    parts += located_parts(workspace, manifest.located, options)
    # Format 1 counted fewer cell types, so its cells are counted again.
    return Source(
        manifest.header,
        parts,
        cell_counts=np.array(manifest.cell_counts) if manifest.format_version > 1 else None,
    )


def write_document(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.with_suffix(".xxh3").write_text(str(compute_checksum(path)))


def read_document(path: Path) -> bytes:
    if (checksum_path := path.with_suffix(".xxh3")).exists():
        _verify_checksum(path, int(checksum_path.read_text()))
    return path.read_bytes()


def _read_sides(
    directory: Path, checksums: dict[str, int], format_version: int, first_row: int
) -> Iterator[Table]:
    from ..tables.files.parts import read_part

    with translate_read_errors(directory):
        for name, checksum in checksums.items():
            _verify_checksum(directory / name, checksum, format_version)
        sides = [read_part(directory / name, first_row) for name in checksums]
    yield reduce(lambda right, left: JoinedTable(left, right), reversed(sides))


def _verify_checksum(path: Path, expected: int, format_version: int = 2) -> None:
    if compute_checksum(path, format_version) != expected:
        raise ValueError(f"The checksum of {path.name} does not match.")


@contextmanager
def translate_read_errors(
    directory: Path, errors: type[Exception] | tuple[type[Exception], ...] = (OSError, ValueError, KeyError)
) -> Iterator[None]:
    try:
        yield
    except errors as error:
        # A Dask worker that lacks the data directory does not have the parent either.
        if directory.parent.is_dir() and not directory.is_dir():
            raise NotFound(
                "dataset_not_found", "The dataset was deleted while this request was in progress."
            ) from error
        raise Damaged(
            "damaged_dataset", "The dataset's files are damaged. Delete it, and upload it again."
        ) from error
