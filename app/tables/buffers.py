"""Arrow arrays to and from NumPy and Python.

`pa.array`, `pa.scalar` and `to_numpy` import pandas wherever it is installed, which costs a serving process
half a second and 50 MB. These functions go through the buffers instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Floats, Mask


def to_arrow(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """A vector of numbers or booleans, null where `valid` is false."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def texts_to_arrow(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A view of numbers or booleans that have no nulls."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(array)


def to_matrix(batch: pa.RecordBatch) -> Floats:
    """Numeric columns side by side, with NaN for null and each column contiguous."""
    if not batch.num_rows or not batch.num_columns:
        return np.empty(batch.shape)
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy(), np.float64)


def to_floats(array: pa.Array) -> Floats:
    """It may be a view, which cannot be written to."""
    if array.type == pa.float64() and not array.null_count:
        return to_numpy(array)
    return to_matrix(pa.RecordBatch.from_arrays([array], [""]))[:, 0]


def _bits(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
