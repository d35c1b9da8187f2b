"""Storing a dataset."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson

from ...arrays import Indices
from ...errors import Invalid, listing, quote
from ...schemas.bodies import DatasetBody
from ...schemas.spec import FileOptions
from ...storage.files import new_id, now, publish
from ...tables.arrow_table import ArrowTable
from ...tables.buffers import to_matrix
from ...tables.cell_table import CellTable
from ...tables.columns import column_types, count_missing, describe_type
from ...tables.files.parts import write_part
from ...tables.files.python_cells import to_column
from ...tables.header import Header
from ...tables.joined_table import JoinedTable
from ...tables.json_body import parse_body
from ...tables.json_rows import table_of, target_names
from ...tables.matrix_table import MatrixTable
from ...tables.table import Table
from ..checksums import compute_checksum
from ..dataset_files import ABOUT, MANIFEST, ORIGINAL, Manifest, StoredPart, source_of, write_document
from ..file_rows import read_options, tables_of
from ..locations import find_files, read_located
from ..uploads import Upload
from ..workspace import Workspace

WIDE_COLUMNS = 1_000


def store_dataset(workspace: Workspace, upload: Upload) -> bytes:
    draft = workspace.own_folder() / "dataset"
    draft.mkdir()
    options = upload.form(FileOptions)
    body = parse_body(DatasetBody, upload.read(workspace.max_json_bytes)) if upload.is_json else None
    origin = upload.filename
    if body is None:
        manifest = _write_parts(tables_of(workspace, upload, read_options(options)), None, options, draft)
        if isinstance(upload.content, Path):
            upload.content.rename(draft / ORIGINAL)
        else:
            (draft / ORIGINAL).write_bytes(upload.content)
        original = {"media_type": upload.media_type, "filename": upload.filename}
        manifest = manifest.model_copy(
            update=original | {"original_checksum": compute_checksum(draft / ORIGINAL)}
        )
    elif body.dataset is not None or (body.location is not None and (body.X is not None or body.records)):
        raise Invalid("invalid_field", "Send exactly one of a file, `X`, `records` and `location`.")
    elif body.location is not None:
        manifest, origin = _register(workspace, body.location, options), body.location
    else:
        table, header = table_of(body)
        manifest = _write_parts(iter([table]), header, options, draft)

    source = source_of(workspace, draft, manifest, read_options(options))
    if not len(source):
        raise Invalid("no_rows", "The file has headings but no rows. Send at least one row.")
    header, counts = manifest.header, source.count_cells()
    types = column_types(source, counts, range(len(header.names)))
    names = [*header.names, *target_names(header.n_targets), *["sample_weight"] * header.weighted]
    columns = [
        {
            "name": name,
            "type": describe_type(column_type := types.get(column, "number")),
            "missing": count_missing(counts, column, column_type),
        }
        for column, name in enumerate(names)
    ]
    dataset = new_id()
    about = {"id": dataset, "created_at": now(), "source": origin, "n_rows": len(source), "columns": columns}
    write_document(draft / ABOUT, text := orjson.dumps(about))
    write_document(draft / MANIFEST, manifest.model_dump_json().encode())
    publish(draft, workspace.folder.datasets / dataset)
    return text


def _write_parts(
    tables: Iterator[Table], header: Header | None, options: FileOptions, draft: Path
) -> Manifest:
    parts: list[StoredPart] = []
    counts: Indices | int = 0
    for table in tables:
        header, counts = header or Header.of(table), counts + table.count_cells()
        if len(table):
            stems = ((side, draft / f"{len(parts)}-{place}") for place, side in enumerate(_sides(table)))
            paths = [write_part(*stem) for stem in stems]
            parts.append(
                StoredPart(files={path.name: compute_checksum(path) for path in paths}, count=len(table))
            )
    assert header is not None
    assert not isinstance(counts, int)
    return Manifest(
        format_version=2,
        header=header,
        options=options,
        cell_counts=counts.tolist(),
        parts=parts,
        decimal_evidence=table.decimal_evidence,
        skips_rows=table.skips_rows,
    )


def _sides(table: Table) -> list[Table]:
    if isinstance(table, JoinedTable):
        return _sides(table.left) + _sides(table.right)
    # Opening a part takes some microseconds for each column, so a wide run of numbers is kept as one.
    if isinstance(table, ArrowTable) and len(table.names) > WIDE_COLUMNS and table.is_float64:
        values = np.ascontiguousarray(to_matrix(table.batch))
        return [
            MatrixTable(values, table.names if table.named else None, finite=bool(np.isfinite(values).all()))
        ]
    if isinstance(table, CellTable):
        table.check_finite()
        columns = [to_column(cells) for cells in zip(*table.rows, strict=True)]
        return [ArrowTable(columns, table.names, table.row_numbers, table.named)]
    return [table]


def _register(workspace: Workspace, location: str, options: FileOptions) -> Manifest:
    header, files = None, []
    counts: Indices | int = 0
    for file in find_files(workspace.data_roots, location):
        count = 0
        for table in read_located(file, read_options(options), workspace.max_file_bytes, 1):
            header = header or Header.of(table)
            if Header.of(table) != header:
                raise Invalid(
                    "columns_differ",
                    f"{quote(Path(file.path).name)} has the columns {listing(table.names)}, and the files "
                    f"before it have {listing(header.names)}. Give all the same columns, in one order.",
                )
            count, counts = count + len(table), counts + table.count_cells()
        files.append(file.model_copy(update={"count": count}))
    if header is None or isinstance(counts, int):
        raise Invalid("no_rows", f"The files at {quote(location)} have no rows.")
    return Manifest(
        format_version=2, header=header, options=options, cell_counts=counts.tolist(), located=files
    )
