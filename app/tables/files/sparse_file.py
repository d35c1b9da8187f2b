"""Sparse matrices: SciPy's npz and svmlight."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from ...arrays import Matrix
from ...errors import Invalid, TooLarge, Unreadable, UnsupportedFormat, quote
from ...limits import MAX_SPARSE_COLUMNS, MAX_SPARSE_ROWS
from ..buffers import texts_to_arrow, to_numpy
from ..matrix_table import MatrixTable
from ..svmlight_table import SvmlightTable
from ..table import ReadOptions, Table
from .file_bytes import TABLE_BYTES, FileBytes, check_columns, numbered, rows_per_table, spans
from .numpy_file import get_float_dtype, read_header
from .text import blocks, utf8_chunks

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_LINE = rf"^{_NUMBER}(?:[ \t]+\d{{1,18}}:{_NUMBER})*$"
_IGNORED = r"#.*|qid:\d+"


def read_npz(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    with source.archive() as archive:
        if "format.npy" not in archive.namelist():
            raise UnsupportedFormat(
                "unsupported_format",
                "The npz file holds no sparse matrix. Write it with scipy.sparse.save_npz, or send one dense "
                "array as npy.",
            )
        for name in archive.namelist():
            with archive.open(name) as member:
                read_header(member, source)
        with archive.open("shape.npy") as member:
            shape = np.load(member, allow_pickle=False).tolist()
    if len(shape) != 2 or not shape[1]:
        raise Invalid(
            "unsupported_array", "The sparse array is not a matrix. Send one with rows and columns."
        )
    _check_shape(*shape)
    source.file.seek(0)
    matrix = sparse.load_npz(source.file)
    if matrix.dtype.kind not in "biuf":
        raise Invalid("unsupported_array", f"The matrix has type {matrix.dtype.name}. Send real numbers.")
    if hasattr(matrix, "indptr"):
        # SciPy's compiled routines trust the indices, and its check skips a matrix that seems to be empty.
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("indptr decreases")
    for table in _tables(sparse.csr_array(matrix.astype(np.float64)), MatrixTable):
        table.source_dtype = get_float_dtype(matrix.dtype)
        yield table


def read_svmlight(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    """Index i is column xi, whether or not the file uses index 0."""
    size = TABLE_BYTES // 4
    parsed = [
        _parse(block, line) for block, line in blocks(utf8_chunks(source, options.encoding, size), size)
    ]
    labels, counts, indices, values = map(np.concatenate, zip(*parsed, strict=True))
    del parsed
    if not len(labels):
        raise Unreadable("empty_file", "The file is empty. Send lines such as 1.5 1:0.3 7:2.")
    shape = (len(labels), int(indices.max(initial=-1)) + 1)
    _check_shape(*shape)
    features = sparse.csr_array((values, indices, np.append(0, np.cumsum(counts))), shape)
    yield from _tables(sparse.hstack([features, sparse.csr_array(labels[:, None])], "csr"), SvmlightTable)


def _parse(block: bytes, first_line: int) -> tuple[NDArray[Any], ...]:
    """The label and the number of entries of each line, then the index and the value of each entry."""
    lines = texts_to_arrow(block.decode().splitlines())
    lines = pc.ascii_trim_whitespace(pc.replace_substring_regex(lines, _IGNORED, ""))
    filled = pc.binary_length(lines).cast(pa.bool_())
    for place in np.flatnonzero(to_numpy(filled) & ~to_numpy(pc.match_substring_regex(lines, _LINE))):
        raise Unreadable(
            "malformed_svmlight",
            f"Line {first_line + place:,} is not svmlight: {quote(lines[place].as_py())}. "
            "Write one label and then index:value pairs, such as 1.5 1:0.3 7:2.",
        )
    words = pc.ascii_split_whitespace(pc.replace_substring(lines.filter(filled), ":", " "))
    numbers, starts = to_numpy(words.flatten().cast(pa.float64())), to_numpy(words.offsets)
    pairs = np.delete(numbers, starts[:-1])
    return numbers[starts[:-1]], np.diff(starts) // 2, pairs[::2].astype(np.int64), pairs[1::2].copy()


def _check_shape(rows: int, columns: int) -> None:
    check_columns(columns, MAX_SPARSE_COLUMNS)
    if rows > MAX_SPARSE_ROWS:
        detail = f"The matrix has {rows:,} rows, and the limit is {MAX_SPARSE_ROWS:,}. Send fewer at a time."
        raise TooLarge("too_many_rows", detail)


def _tables(matrix: Matrix, table_type: type[MatrixTable]) -> Iterator[MatrixTable]:
    matrix.sum_duplicates()
    rows, columns = matrix.shape
    finite = bool(np.isfinite(matrix.data).all())
    for span in spans(rows, rows_per_table(columns, 4 + 12 * matrix.nnz / max(rows, 1))):
        yield table_type(
            matrix if span == slice(0, rows) else matrix[span], None, numbered(span), finite=finite
        )
