"""NumPy's npy format. Nothing is ever unpickled."""

from collections.abc import Iterator
from math import prod
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...errors import Invalid
from ..arrow_table import ArrowTable
from ..buffers import texts_to_arrow, to_arrow
from ..matrix_table import MatrixTable
from ..table import ReadOptions, Table
from .file_bytes import FileBytes, check_columns, numbered, rows_per_table, spans
from .layout import heading

_LONGEST_HEADER = 2**20


def read_npy(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    source.file.seek(0)
    shape, by_columns, dtype = read_header(source.file, source)
    fields = dtype.names or ()
    readable = all(dtype[name].kind in "biufMSU" for name in fields) if fields else dtype.kind in "iuf"
    if not readable or len(shape) not in ((1,) if fields else (1, 2)) or 0 in shape[1:]:
        raise Invalid(
            "unsupported_array",
            f"The array has shape {str(shape)[:60]} and type {dtype.name}. Send a vector or a matrix of real "
            "numbers, or a vector of records whose fields are numbers, text or dates.",
        )
    width = len(fields) or prod(shape[1:])
    check_columns(width)
    array = np.frombuffer(source.buffer(), dtype, prod(shape), source.file.tell())
    array = array.reshape(shape, order="F" if by_columns else "C")
    names = [heading(name) for name in fields]
    for span in spans(len(array), rows_per_table(width, max(dtype.itemsize, 8 * width))):
        if fields:
            yield ArrowTable([_column(array[name][span]) for name in fields], names, numbered(span))
        else:
            with np.errstate(all="ignore"):
                values = np.require(array[span], np.float64, ["C", "A"]).reshape(-1, width)
            table = MatrixTable(values, None, numbered(span), finite=bool(np.isfinite(values).all()))
            table.source_dtype = get_float_dtype(dtype)
            yield table
        source.release_pages()


def get_float_dtype(dtype: np.dtype[Any]) -> str:
    """Return the `MatrixTable.source_dtype` of an array of this type."""
    return dtype.name if dtype.name in ("float16", "float32") else "float64"


def read_header(file: IO[bytes], source: FileBytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type of an array that is within the size limit."""
    major, _ = npy.read_magic(file)
    read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, by_columns, dtype = read(file, max_header_size=_LONGEST_HEADER)
    if min(shape, default=0) < 0:
        raise ValueError("negative shape")
    source.check_size(prod(shape) * max(dtype.itemsize, 1))
    if major == 3 and dtype.names:  # the same layout, with names in UTF-8
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return shape, by_columns, dtype


def _column(values: NDArray[Any]) -> pa.Array:
    if values.dtype.kind in "SU":
        texts = texts_to_arrow([cell if isinstance(cell, str) else cell.decode() for cell in values.tolist()])
        texts.validate(full=True)  # NumPy lets through code points beyond Unicode.
        return texts
    if values.dtype.kind == "M":
        return to_arrow(values.astype("M8[us]").view(np.int64), ~np.isnat(values)).view(pa.timestamp("us"))
    return to_arrow(values.astype(values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64))
