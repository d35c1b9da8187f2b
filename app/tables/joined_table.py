"""Features with their targets and weights beside them, as a JSON body gives them, without a copy."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from ..arrays import Floats, Indices, Mask, Matrix
from .table import DateOrder, Table


class JoinedTable(Table):
    """Any one call reads columns of one side only."""

    def __init__(self, left: Table, right: Table) -> None:
        self.left, self.right = left, right
        self.names = (*left.names, *right.names)
        self.named, self.row_numbers = left.named, left.row_numbers
        self.finite = left.finite and right.finite

    @property
    def nbytes(self) -> int:
        return self.left.nbytes + self.right.nbytes

    def count_cells(self) -> Indices:
        return np.hstack([self.left.count_cells(), self.right.count_cells()])

    def empty_rows(self) -> Mask:
        empty = self.right.empty_rows()
        return empty & self.left.empty_rows() if empty.any() else empty

    def numbers(self, columns: Sequence[int]) -> Matrix:
        width = len(self.left.names)
        if len(columns) and columns[0] >= width:
            return self.right.numbers([column - width for column in columns])
        return self.left.numbers(columns)

    def days(self, column: int, order: DateOrder | None) -> Floats:
        return self.left.days(column, order)

    def codes(self, column: int, code_of: Callable[[str], int]) -> Sequence[int] | Indices:
        return self.left.codes(column, code_of)

    def take(self, rows: Indices) -> Self:
        return type(self)(self.left.take(rows), self.right.take(rows))

    def blank(self, markers: Sequence[str]) -> Self:
        return type(self)(self.left.blank(markers), self.right.blank(markers))
