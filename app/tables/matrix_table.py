"""A table that is all numbers, dense or sparse."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from ..arrays import Floats, Indices, Mask, Matrix, dense, is_sparse
from ..errors import Invalid, quote
from .cells import convert_compact_dates, find_markers, marker_values
from .table import EXACT_INTEGERS, Cell, DateOrder, Table, default_names, inexact_level, label


class MatrixTable(Table):
    # The floating-point type from which `values` was widened.
    source_dtype = "float64"

    def __init__(
        self,
        values: Matrix,
        names: Sequence[str] | None = None,
        row_numbers: range | Indices | None = None,
        *,
        finite: bool = False,
    ) -> None:
        """`values` is float64, with NaN for gaps. `finite` vouches that it has no gap and no infinity."""
        self.values = values
        self.named = names is not None
        self.names = default_names(values.shape[1]) if names is None else names
        self.row_numbers = range(1, values.shape[0] + 1) if row_numbers is None else row_numbers
        self.finite, self.sparse = finite, is_sparse(values)

    @property
    def nbytes(self) -> int:
        return int(12 * self.values.nnz if is_sparse(self.values) else self.values.nbytes)

    def count_cells(self) -> Indices:
        counts = np.zeros((len(Cell), len(self.names)), np.int64)
        if not self.finite:
            counts[Cell.EMPTY] = np.bincount(where(self.values, np.isnan)[1], minlength=len(self.names))
        counts[Cell.NUMBER] = len(self) - counts[Cell.EMPTY]
        return counts

    def empty_rows(self) -> Mask:
        rows = where(self.values, np.isnan)[0]
        empty: Mask = np.bincount(rows, minlength=len(self)) == len(self.names)
        return empty

    def numbers(self, columns: Sequence[int]) -> Matrix:
        chosen = self.values
        if not isinstance(columns, range):
            chosen = chosen[:, np.asarray(columns, int)] if is_sparse(chosen) else chosen.take(columns, 1)
        elif len(columns) < len(self.names):
            chosen = chosen[:, columns.start : columns.stop]
        if not self.finite:
            for row, column in zip(*where(chosen, np.isinf), strict=True):
                raise Invalid(
                    "not_finite",
                    f"Column {quote(self.names[columns[column]])} is infinite in row "
                    f"{self.row_numbers[row]}. Give a finite number, or leave the cell empty.",
                )
        return chosen if is_sparse(chosen) else np.ascontiguousarray(chosen)

    def days(self, column: int, order: DateOrder | None) -> Floats:
        values = dense(self.numbers([column]))[:, 0]
        if (np.isnan(days := convert_compact_dates(values)) == np.isnan(values)).all():
            return days
        raise Invalid(
            "not_a_date", f"Column {quote(self.names[column])} holds numbers. Send dates such as 2024-12-31."
        )

    def codes(self, column: int, code_of: Callable[[str], int]) -> Indices:
        values = dense(self.numbers([column]))[:, 0]
        for row in np.flatnonzero(np.abs(values) >= EXACT_INTEGERS):
            raise inexact_level(self.names[column], self.row_numbers[row])
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([code_of(label(value)) for value in distinct.tolist()], np.int64)[places]

    def take(self, rows: Indices) -> Self:
        return self._with(self.values[rows], self._row_numbers_at(rows), self.finite)

    def blank(self, markers: Sequence[str]) -> Self:
        values = self.values.copy()
        cells = values.data if is_sparse(values) else values
        numbers = marker_values(markers)
        if self.sparse and 0 in numbers:
            raise Invalid("invalid_field", "Sparse rows leave zeros out, so `na_values` cannot make 0 a gap.")
        cells[find_markers(cells, numbers, self.source_dtype)] = np.nan
        return self._with(values, self.row_numbers, finite=False)

    def _with(self, values: Matrix, row_numbers: range | Indices, finite: bool) -> Self:
        table = type(self)(values, self.names if self.named else None, row_numbers, finite=finite)
        table.source_dtype = self.source_dtype
        return table


def where(matrix: Matrix, test: Callable[[Floats], Matrix]) -> tuple[Indices, Indices]:
    """The rows and columns of the stored cells that pass `test`, in row order."""
    if is_sparse(matrix):
        found = np.flatnonzero(test(matrix.data))
        return np.searchsorted(matrix.indptr, found, side="right") - 1, matrix.indices[found]
    return np.divmod(np.flatnonzero(test(matrix)), max(matrix.shape[1], 1))
