"""Columns of Python values, as JSON Lines and sheets give them, as Arrow arrays."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

import numpy as np
import pyarrow as pa

from ..buffers import texts_to_arrow, to_arrow
from ..cells import DecimalMark, Form, read_cell
from ..table import EXACT_INTEGERS


def to_column(cells: Sequence[object], decimal: DecimalMark = ".") -> pa.Array:
    """Numbers if every cell is one. Otherwise text, in which numbers are written with `decimal`."""
    types = set(map(type, cells))
    if types <= {float, int, type(None)}:
        values = np.array(cells, np.float64)
        if int not in types or not (abs(values) >= EXACT_INTEGERS).any():
            return to_arrow(values, valid=~np.isnan(values))
    if list in types or dict in types:
        return to_arrow(np.zeros(len(cells), "u1"), np.array([cell is not None for cell in cells])).view(
            pa.binary(1)
        )
    return texts_to_arrow([spelling(cell, decimal) for cell in cells])


def spelling(cell: object, decimal: DecimalMark = ".") -> str:
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0").replace(".", decimal or ".")
        # While the mark is open, 1.234 would have two readings, and 1.2340 has one.
        return text + "0" * (decimal is None and read_cell(text, None)[0] == Form.EITHER_MARK)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(getattr(cell, "value", cell))  # A sheet's error has its text, such as #DIV/0!, as a value.
