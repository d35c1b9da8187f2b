"""The rows of a JSON body, as a table."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np

from ..arrays import Matrix
from ..errors import Invalid, TooLarge
from ..limits import MAX_COLUMNS, MAX_SPARSE_COLUMNS, MAX_TARGETS
from ..schemas.bodies import RowsBody, SparseMatrix
from .cell_table import CellTable
from .header import Header
from .joined_table import JoinedTable
from .matrix_table import MatrixTable
from .table import Table, fold_name

# Records with few keys in common would otherwise make a table far larger than the body.
_FEW_GAPS, _GAPS_PER_CELL, _MAX_GAPS = 100_000, 50, 20_000_000
_NUMBERS_AND_GAPS = {float, NoneType}


def table_of(body: RowsBody) -> tuple[Table, Header]:
    if (body.X is not None) + (body.records is not None) + (body.dataset is not None) != 1:
        raise Invalid("no_rows", "Send the rows as exactly one of `X`, `records`, `dataset` and a file.")
    names = None if body.columns is None else tuple(name.strip() for name in body.columns)
    if body.records is not None:
        if names is not None:
            raise Invalid(
                "invalid_field", "`columns` names the columns of `X`. Records carry their own names."
            )
        table = body.records if isinstance(body.records, Table) else records_table(body.records)
    elif isinstance(body.X, SparseMatrix):
        table = MatrixTable(_sparse(body.X, names), names, finite=True)
    else:
        table = matrix_table(body.X, names)
    if body.y is None and body.sample_weight is None:
        return table, Header.of(table)
    return _with_targets(table, body.y, body.sample_weight)


def matrix_table(rows: Any, names: Sequence[str] | None, field: str = "X") -> Table:
    """From a list of rows of checked cells, or from a matrix of finite numbers."""
    if not len(rows):
        raise _no_rows()
    width = len(rows[0])
    _check_width(width, names, MAX_COLUMNS, field)
    if isinstance(rows, np.ndarray):
        return MatrixTable(rows, names, finite=True)
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise Invalid(
                "ragged_rows",
                f"Row {number} of `{field}` has {len(row)} cells and row 1 has {width}. Make them equal.",
            )
    types = set(map(type, chain.from_iterable(rows)))
    if types <= _NUMBERS_AND_GAPS:
        return MatrixTable(np.array(rows, np.float64), names, finite=NoneType not in types)
    return CellTable(rows, names)


def records_table(records: Sequence[dict[str, Any]]) -> Table:
    """A key that a record lacks is a gap."""
    if not records:
        raise _no_rows()
    keys = tuple(records[0])
    if len(records) == 1 or all(tuple(record) == keys for record in records):
        rows = [tuple(record.values()) for record in records]
    else:
        records = _spelt_alike(records)
        keys = tuple(dict.fromkeys(chain.from_iterable(records)))
        cells = sum(map(len, records))
        if len(keys) * len(records) - cells > min(_FEW_GAPS + _GAPS_PER_CELL * cells, _MAX_GAPS):
            raise TooLarge("too_many_gaps", "The records share too few keys. Send a sparse `X` instead.")
        rows = [tuple(map(record.get, keys)) for record in records]
    _check_width(len(keys), None, MAX_COLUMNS, "records")
    return CellTable(rows, tuple(map(str.strip, keys)))


def _spelt_alike(records: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """Keys that differ only in case or spacing are one column, unless some record has both."""
    folded = {key: fold_name(key) for key in dict.fromkeys(chain.from_iterable(records))}
    spellings = Counter(folded.values())
    varied = {key for key, fold in folded.items() if spellings[fold] > 1}
    if not varied:
        return records
    together: set[str] = set()
    for record in records:
        counts = Counter(folded[key] for key in varied.intersection(record))
        together.update(fold for fold, count in counts.items() if count > 1)
    first = {fold: key for key, fold in reversed(folded.items()) if fold not in together}
    return [{first.get(folded[key], key): cell for key, cell in record.items()} for record in records]


def _with_targets(table: Table, y: Any, weights: Any) -> tuple[Table, Header]:
    sides: list[Table] = []
    for field, values in (("y", y), ("sample_weight", weights)):
        if values is None:
            continue
        if len(values) != len(table):
            raise Invalid(
                "length_mismatch",
                f"`{field}` has {len(values):,} entries for {len(table):,} rows. Give one per row.",
            )
        rows = values.reshape(len(values), -1) if isinstance(values, np.ndarray) else values
        if not isinstance(rows[0], list | np.ndarray):
            rows = [[value] for value in rows]
        if len(rows[0]) > MAX_TARGETS:
            raise Invalid(
                "too_many_targets", f"`y` has {len(rows[0]):,} targets, and the limit is {MAX_TARGETS}."
            )
        sides.append(matrix_table(rows, target_names(len(rows[0]), field), field))
    header = Header.of(table, 0 if y is None else len(sides[0].names), weights is not None)
    return JoinedTable(table, sides[0] if len(sides) == 1 else JoinedTable(*sides)), header


def target_names(count: int, stem: str = "y") -> list[str]:
    return [stem] if count == 1 else [f"{stem}{place}" for place in range(count)]


def _sparse(matrix: SparseMatrix, names: Sequence[str] | None) -> Matrix:
    from scipy.sparse import csr_array

    rows, width = matrix.shape
    if not rows:
        raise _no_rows()
    _check_width(width, names, MAX_SPARSE_COLUMNS, "X")
    starts, indices = np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int64)
    rules = {
        "`indptr` must have one entry more than there are rows": len(starts) == rows + 1,
        "`indices` and `data` must be of one length": len(indices) == len(matrix.data),
        "`indptr` must rise from 0 to the length of `data`": len(starts)
        and (starts[0], starts[-1]) == (0, len(indices))
        and (np.diff(starts) >= 0).all(),
        "each of `indices` must be below the number of columns": (indices < width).all(),
    }
    for rule, holds in rules.items():
        if not holds:
            raise Invalid("invalid_sparse", f"In the sparse `X`, {rule}.")
    values = csr_array((np.array(matrix.data, np.float64), indices, starts), (rows, width))
    values.sum_duplicates()
    return values


def _check_width(width: int, names: Sequence[str] | None, limit: int, field: str) -> None:
    if not width:
        raise Invalid("no_columns", f"`{field}` has no columns. Give each row at least one cell.")
    if width > limit:
        raise TooLarge("too_many_columns", f"`{field}` has {width:,} columns, and the limit is {limit:,}.")
    if names is not None and len(names) != width:
        raise Invalid("column_count", f"`columns` has {len(names):,} names and `X` has {width:,} columns.")


def _no_rows() -> Invalid:
    return Invalid("no_rows", "There are no rows. Send at least one.")
