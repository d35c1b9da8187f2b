"""What the protocols share: tables from columns or from bare cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import Invalid, quote
from ...schemas.encoding import Encoding
from ...tables.cell_table import CellTable
from ...tables.json_rows import matrix_table
from ...tables.matrix_table import MatrixTable
from ...tables.table import Table

# Checked JSON cells, or float64 with NaN for gaps.
Values = list[Any] | Floats


def flat_table(values: Values, width: int, field: str) -> Table:
    """Of unnamed cells, row by row."""
    if isinstance(values, np.ndarray):
        return _numeric_table(values.reshape(-1, width), None, field)
    return matrix_table([values[at : at + width] for at in range(0, len(values), width)], None, field)


def vector_width(count: int, encoding: Encoding) -> int:
    """A bare list is the one column of a model that has only one, and else a row."""
    return 1 if len(encoding.inputs) == 1 else max(count, 1)


def columns_table(names: Sequence[str], columns: Sequence[Values]) -> Table:
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise Invalid(
                "length_mismatch",
                f"Column {quote(name)} has {len(column):,} rows, and {quote(names[0])} has "
                f"{len(columns[0]):,}. Make them equal.",
            )
    names = tuple(map(str.strip, names))
    if columns and all(isinstance(column, np.ndarray) for column in columns):
        return _numeric_table(np.array(columns).T, names, "inputs")
    rows = list(zip(*map(_cells, columns), strict=True))
    # Unlike JSON cells, those of a binary tensor may be infinite, which only a table of cells looks for.
    return CellTable(rows, names) if rows else matrix_table(rows, names)


def _numeric_table(values: Floats, names: Sequence[str] | None, field: str) -> Table:
    table = matrix_table(values, names, field)
    return table if np.isfinite(values).all() else MatrixTable(values, names)


def _cells(column: Values) -> list[Any]:
    if isinstance(column, list):
        return column
    cells = column.astype(object)
    cells[np.isnan(column)] = None
    return list(cells)
