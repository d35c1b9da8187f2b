"""Lines of JSON objects read by Arrow, which is several times faster than making Python objects of them."""

import numpy as np
import orjson
import pyarrow as pa
from pyarrow import json as arrow_json

from ..arrays import count_byte
from .buffers import to_floats
from .table import EXACT_INTEGERS

# The lines within so many bytes show the keys and their types.
SAMPLE_BYTES = 2**15


def uniform_lines(text: bytes) -> pa.RecordBatch | None:
    """If each key holds only numbers or only text, apart from nulls. None on any doubt."""
    count = count_byte(text, b"\n") + (not text.endswith(b"\n"))
    if len(text) < SAMPLE_BYTES or not text.startswith(b"{") or text.count(b"\n{") != count - 1:
        return None
    types: dict[str, pa.DataType] = {}
    try:
        for line in text[: text.rfind(b"\n", 0, SAMPLE_BYTES) + 1].split(b"\n")[:-1]:
            for key, cell in orjson.loads(line).items():
                types[key] = pa.string() if isinstance(cell, str) else types.get(key, pa.float64())
        # Keys that most lines lack would make a table far larger than the text.
        if not types or count * len(types) > len(text):
            return None
        parsing = arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="error")
        table = arrow_json.read_json(pa.BufferReader(text), parse_options=parsing)
        table.validate(full=True)
        (batch,) = table.combine_chunks().to_batches()
    except ValueError:
        return None
    return batch if len(batch) == count and all(map(_is_exact, batch.columns)) else None


def _is_exact(column: pa.Array) -> bool:
    """Arrow takes NaN and infinities, and rounds the long whole numbers that may be levels."""
    if column.type != pa.float64():
        return True
    return bool(np.count_nonzero(abs(to_floats(column)) < EXACT_INTEGERS) + column.null_count == len(column))
