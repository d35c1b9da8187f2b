"""A table of JSON cells. It needs no dataframe library, so that one row costs microseconds."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from math import isfinite, nan
from operator import itemgetter
from typing import Any, NoReturn, Self

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..errors import Invalid, quote
from .cells import (
    DATE_FORMS,
    SPACES,
    ZERO_PADDED,
    Form,
    convert_compact_dates,
    currencies,
    marker_values,
    read_cell,
)
from .table import EXACT_INTEGERS, Cell, DateOrder, Table, default_names, inexact_level, label

_NUMERIC = {float, int, type(None)}
_ZERO_PADDED = re.compile(ZERO_PADDED)
_TEXTUAL = {str, type(None)}
_SORTS = {Form.EMPTY: Cell.EMPTY, Form.MARKER: Cell.MARKER, Form.TEXT: Cell.TEXT} | dict.fromkeys(
    DATE_FORMS, Cell.DATE
)


class CellTable(Table):
    def __init__(
        self,
        rows: Sequence[Sequence[Any]],
        names: Sequence[str] | None,
        row_numbers: range | Indices | None = None,
        *,
        named: bool = True,
    ) -> None:
        """The rows are of one length."""
        self.rows = rows
        self.named = named and names is not None
        self.names = default_names(len(rows[0])) if names is None else names
        self.row_numbers = range(1, len(rows) + 1) if row_numbers is None else row_numbers

    @property
    def nbytes(self) -> int:
        return 32 * len(self) * len(self.names)

    def count_cells(self) -> Indices:
        counts = np.zeros((len(Cell), len(self.names)), np.int64)
        # Reading row by row is several times faster, so columns that start with a number are tried together.
        numeric = [column for column, cell in enumerate(self.rows[0]) if type(cell) in (float, int)]
        if (values := self._plain_numbers(numeric)) is None:
            numeric = []
        else:
            counts[Cell.EMPTY, numeric] = gaps = np.isnan(values).sum(axis=0)
            counts[Cell.NUMBER, numeric] = len(self) - gaps
        for column in set(range(len(self.names))) - set(numeric):
            cells = self._cells([column])
            forms = {text: read_cell(text, ".")[0] for text in {cell for cell in cells if type(cell) is str}}
            sorts = [forms[cell] if type(cell) is str else _form(cell) for cell in cells]
            by_form = np.bincount(sorts, minlength=len(Form))
            for form in Form:
                counts[_SORTS.get(form, Cell.NUMBER), column] += by_form[form]
            counts[[Cell.DAY_FIRST, Cell.MONTH_FIRST], column] = by_form[[Form.DAY_FIRST, Form.MONTH_FIRST]]
            if by_form[Form.NUMBER] and (padded := set(filter(_ZERO_PADDED.match, forms))):
                counts[Cell.ZERO_PADDED, column] = sum(type(cell) is str and cell in padded for cell in cells)
        return counts

    def empty_rows(self) -> Mask:
        return np.array([all(map(_is_empty, row)) for row in self.rows], bool)

    def numbers(self, columns: Sequence[int]) -> Floats:
        values = self._plain_numbers(columns)
        if values is None:
            values = np.empty((len(self), len(columns)))
            for place, column in enumerate(columns):
                plain = self._plain_numbers([column])
                values[:, place] = self._numbers_in_text(column) if plain is None else plain[:, 0]
        return values

    def days(self, column: int, order: DateOrder | None) -> Floats:
        days = np.empty(len(self))
        against = {"dmy": Form.MONTH_FIRST, "mdy": Form.DAY_FIRST, None: Form.EITHER_FIRST}[order]
        for row, cells in enumerate(self.rows):
            cell = cells[column]
            form, value, swapped = read_cell(cell, ".") if type(cell) is str else (_form(cell), nan, nan)
            if form == Form.NUMBER and _has_finite_sum([number := value if type(cell) is str else cell]):
                (value,) = convert_compact_dates(np.array([number], float))
                form = Form.DATE if isfinite(value) else form
            if form == against or form not in (*DATE_FORMS, Form.EMPTY, Form.MARKER):
                code = "ambiguous_date" if form == Form.EITHER_FIRST else "not_a_date"
                self._refuse(
                    row, column, code, "Write dates such as 2024-12-31, or set `date_order` to match."
                )
            days[row] = swapped if form == Form.EITHER_FIRST and order == "mdy" else value
        return days

    def codes(self, column: int, code_of: Callable[[str], int]) -> list[int]:
        cells = [row[column] for row in self.rows]
        if not _TEXTUAL.issuperset(map(type, cells)):
            cells = [self._label(row, column) for row in range(len(self))]
        known = {cell: code_of(_bare_label(cell)) for cell in dict.fromkeys(cells)}
        return [known[cell] for cell in cells]

    def check_finite(self) -> None:
        """JSON has no NaN and no infinity, though its parser lets them through."""
        for column in range(len(self.names)):
            cells = self._cells([column])
            if not _has_finite_sum([cell for cell in cells if type(cell) in _NUMERIC]):
                for row in (row for row, cell in enumerate(cells) if type(cell) in _NUMERIC):
                    self._number(row, column)

    def take(self, rows: Indices) -> Self:
        chosen = [self.rows[row] for row in rows.tolist()]
        return type(self)(chosen, self.names, self._row_numbers_at(rows), named=self.named)

    def blank(self, markers: Sequence[str]) -> Self:
        labels = set(map(_bare_label, markers))
        values = set(marker_values(markers))

        def is_marker(cell: Any) -> bool:
            if type(cell) in _NUMERIC:
                return cell in values
            if type(cell) is not str:
                return type(cell) is bool and label(cell) in labels
            if _bare_label(cell) in labels:
                return True
            # A date has a value too, but is not that number.
            return bool(values) and (read := read_cell(cell, "."))[0] <= Form.MONEY and read[1] in values

        rows = [[None if is_marker(cell) else cell for cell in row] for row in self.rows]
        return type(self)(rows, self.names, self.row_numbers, named=self.named)

    def _cells(self, columns: Sequence[int]) -> list[Any]:
        """Row by row."""
        if len(columns) < 2:
            return [row[column] for column in columns for row in self.rows]
        return list(chain.from_iterable(map(itemgetter(*columns), self.rows)))

    def _plain_numbers(self, columns: Sequence[int]) -> Floats | None:
        """None unless every cell is null or a finite number. A sum is finite only if every cell is."""
        cells = self._cells(columns)
        if not (_NUMERIC.issuperset(map(type, cells)) and _has_finite_sum(cells)):
            return None
        return np.array(cells, np.float64).reshape(len(self.rows), len(columns))

    def _label(self, row: int, column: int) -> str:
        cell = self.rows[row][column]
        if isinstance(cell, list | dict):
            self._refuse(row, column, "unsupported_column", "Give each cell one number, date or text.")
        if type(cell) is float and not isfinite(cell):
            self._refuse(row, column, "not_finite", "Give a level, or null for a gap.")
        if type(cell) is float and abs(cell) >= EXACT_INTEGERS:
            raise inexact_level(self.names[column], self.row_numbers[row])
        return label(cell)

    def _numbers_in_text(self, column: int) -> list[float]:
        values = [self._number(row, column) for row in range(len(self))]
        if len(signs := currencies(cell for cell in self._cells([column]) if type(cell) is str)) > 1:
            name = quote(self.names[column])
            raise Invalid(
                "not_a_number", f"Column {name} mixes the currencies {' and '.join(signs)}. Use one."
            )
        return values

    def _number(self, row: int, column: int) -> float:
        cell = self.rows[row][column]
        form, value = read_cell(cell, ".")[:2] if type(cell) is str else (_form(cell), cell)
        if form in (Form.EMPTY, Form.MARKER):
            return nan
        if form not in (Form.NUMBER, Form.MONEY):
            remedy = "Give a number or null, or name the column in `categorical` or `exclude` when fitting."
            self._refuse(row, column, "not_a_number", remedy)
        if not _has_finite_sum([value]):
            self._refuse(row, column, "not_finite", "Give a finite number, or null for a gap.")
        return value

    def _refuse(self, row: int, column: int, code: str, remedy: str) -> NoReturn:
        cell = self.rows[row][column]
        shown = "a list or an object" if isinstance(cell, list | dict) else quote(label(cell))
        if code == "not_finite":
            shown = "a number that is not finite"
        raise Invalid(
            code, f"Column {quote(self.names[column])} has {shown} in row {self.row_numbers[row]}. {remedy}"
        )


def _bare_label(text: str | None) -> str:
    """`label` keeps invisible marks, as an imported model may have them in its levels."""
    return label(text and text.strip(SPACES))


def _is_empty(cell: Any) -> bool:
    return cell is None or (type(cell) is str and not cell.strip(SPACES))


def _form(cell: Any) -> Form:
    return Form.EMPTY if cell is None else Form.NUMBER if type(cell) in _NUMERIC else Form.TEXT


def _has_finite_sum(cells: Sequence[Any]) -> bool:
    try:
        return isfinite(sum(filter(None, cells), 0.0))
    except OverflowError:
        return False
