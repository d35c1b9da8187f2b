"""Columns of numbers as the body of a reply."""

import csv
from collections.abc import Iterator, Sequence
from io import BytesIO, StringIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.lib import format as npy

from ...arrays import Floats
from ..buffers import to_arrow

CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
NPY = "application/x-npy"
CHUNK_CELLS = 2**20
_ARROW_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def serialize_table(columns: Sequence[tuple[str, Floats]], media_type: str) -> Iterator[bytes]:
    """Yield the body in chunks of rows. NaN is an empty cell in CSV and null in Arrow."""
    names, row_count = [name for name, _ in columns], len(columns[0][1])
    step = max(CHUNK_CELLS // len(columns), 1)
    chunks = (
        [np.asarray(values[start : start + step], np.float64) for _, values in columns]
        for start in range(0, row_count, step)
    )
    if media_type == NPY:
        shape = (row_count,) if len(columns) == 1 else (row_count, len(columns))
        header = BytesIO()
        npy.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
        yield header.getvalue()
        yield from (np.column_stack(vectors).astype("<f8", copy=False).tobytes() for vectors in chunks)
        return
    batches = (
        pa.RecordBatch.from_arrays([to_arrow(vector, ~np.isnan(vector)) for vector in vectors], names)
        for vectors in chunks
    )
    if media_type == ARROW:
        yield pa.schema([(name, pa.float64()) for name in names]).serialize().to_pybytes()
        yield from (batch.serialize().to_pybytes() for batch in batches)
        yield _ARROW_END_OF_STREAM
    else:
        yield _header(names)
        yield from map(_serialize_csv_rows, batches)


def _serialize_csv_rows(batch: pa.RecordBatch) -> bytes:
    body = BytesIO()
    pyarrow.csv.write_csv(batch, body, pyarrow.csv.WriteOptions(include_header=False))
    if batch.num_columns == 1 and batch.column(0).null_count:
        # Readers skip a blank line, which would shift the later rows.
        return b"".join((line or b'""') + b"\n" for line in body.getvalue().splitlines())
    return body.getvalue()


def _header(names: Sequence[str]) -> bytes:
    texts = [f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name for name in names]
    # A spreadsheet set to another delimiter would start a new cell at an unquoted semicolon or tab.
    quoted = set("".join(names)) & set(";\t\r")
    line = StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL, lineterminator="\n")
    writer.writerow(texts)
    return line.getvalue().encode(errors="replace")
