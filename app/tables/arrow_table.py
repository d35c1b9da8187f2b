"""A table of Arrow columns, which is what most files are decoded to."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..arrays import Columns, Floats, Indices, Mask
from ..errors import Invalid, quote
from .arrow_columns import KINDS, Column, Kind, count_zero_padded, emptied, empty_rows, plain, python_values
from .buffers import texts_to_arrow, to_arrow, to_floats, to_matrix
from .cells import (
    DATE_FORMS,
    SPACES,
    DecimalMark,
    Form,
    convert_compact_dates,
    currencies,
    find_markers,
    marker_values,
)
from .table import Cell, DateOrder, Table, label

_NUMBERS = (Form.NUMBER, Form.MONEY, Form.EITHER_MARK, Form.OTHER_MARK, Form.DECORATED)
_FORMS_OF = {
    Cell.EMPTY: (Form.EMPTY,),
    Cell.MARKER: (Form.MARKER,),
    Cell.NUMBER: _NUMBERS,
    Cell.DATE: DATE_FORMS,
    Cell.TEXT: (Form.TEXT,),
    Cell.DAY_FIRST: (Form.DAY_FIRST,),
    Cell.MONTH_FIRST: (Form.MONTH_FIRST,),
    Cell.ZERO_PADDED: (),
}
_CELLS_OF_FORMS = np.array([[form in _FORMS_OF[cell] for form in Form] for cell in Cell], np.int64)
_DECIMAL_COMMA, _DECIMAL_POINT = re.compile(r"-?\d+,\d+"), re.compile(r"-?\d+\.\d+(?:[eE][+-]?\d+)?")

_OR_LEAVE = "or name the column in `categorical` or `exclude`."
_NOT_NUMBERS = [
    (
        (Form.TEXT, *DATE_FORMS),
        "not_a_number",
        "has cells that are not numbers",
        f"Correct them, list those that mean a gap in `na_values`, {_OR_LEAVE}",
    ),
    (
        (Form.DECORATED,),
        "not_a_number",
        "has numbers with a unit, a percent sign, quotes, brackets or a trailing minus",
        f"Write plain numbers such as -12.5, {_OR_LEAVE}",
    ),
    (
        (Form.OTHER_MARK,),
        "not_a_number",
        "has numbers whose decimal mark is not the expected one",
        f"Use one mark throughout and, for a file, give it as `decimal`, {_OR_LEAVE}",
    ),
    (
        (Form.EITHER_MARK,),
        "ambiguous_decimal",
        "has numbers in which the mark may stand before decimals or between thousands",
        'Set `decimal` to "." or ",".',
    ),
]
# Cells moved at a time from columns to rows: few enough to stay in the processor's cache.
_TILE_CELLS = 2**17
# From this many rows, reading each column where it lies pays for the calls.
_LONG_COLUMN = 4_096


class ArrowTable(Table):
    def __init__(
        self,
        columns: Sequence[pa.Array],
        names: Sequence[str],
        row_numbers: range | Indices,
        named: bool = True,
        decimal: DecimalMark = ".",
    ) -> None:
        """`decimal` is the mark of the numbers that are held as text."""
        self.columns = [plain(column) for column in columns]
        self.names = names
        self.row_numbers = row_numbers
        self.named = named
        self.decimal = decimal
        self.batch = pa.RecordBatch.from_arrays(self.columns, [""] * len(self.columns))
        self._kinds = [KINDS[column.type.id] for column in self.columns]
        self._numeric = np.array([kind is Kind.NUMBER for kind in self._kinds], bool)
        self._visited: dict[int, Column] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled slice would carry the whole of the array that it was cut from.
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.batch.schema) as writer:
            writer.write_batch(self.batch)
        return _unpickle, (sink.getvalue(), self.names, self.row_numbers, self.named, self.decimal)

    @property
    def nbytes(self) -> int:
        others = (self.columns[column].nbytes for column in np.flatnonzero(~self._numeric).tolist())
        return int(8 * len(self) * self._numeric.sum() + sum(others))

    @property
    def is_float64(self) -> bool:
        return set(self.batch.schema.types) == {pa.float64()}

    @cached_property
    def totals(self) -> Floats:
        """The sum and the count of each numeric column's numbers. They also settle whether it is `finite`."""
        totals, numeric = np.zeros((2, len(self.names))), np.flatnonzero(self._numeric)
        if len(self) < _LONG_COLUMN:
            totals[:, numeric] = sums_and_counts(to_matrix(self.batch.select(numeric.tolist())))
        else:
            sums = [np.einsum("i->", to_floats(self.columns[column])) for column in numeric.tolist()]
            totals[0, numeric], totals[1, numeric] = sums, len(self)
            for column in np.flatnonzero(np.isnan(totals[0])).tolist():
                totals[:, column] = sums_and_counts(to_floats(self.columns[column]))
        self.finite = bool(len(self) and _are_finite(totals, len(self)).all())
        return totals

    def count_cells(self) -> Indices:
        counts = np.zeros((len(Cell), len(self.names)), np.int64)
        counts[Cell.NUMBER] = self.totals[1]
        counts[Cell.EMPTY] = len(self) - counts[Cell.NUMBER]
        for column in np.flatnonzero(~self._numeric).tolist():
            counts[:, column] = _CELLS_OF_FORMS @ self._column(column).count_forms()
            if counts[Cell.NUMBER, column] and not counts[Cell.TEXT, column]:
                counts[Cell.ZERO_PADDED, column] = count_zero_padded(self.columns[column])
        return counts

    def empty_rows(self) -> Mask:
        return empty_rows(self.columns, or_nan=True)

    def numbers(self, columns: Sequence[int]) -> Floats:
        chosen = np.asarray(columns, np.int64)
        numeric = self._numeric[chosen]
        matrix = np.empty((len(self), len(chosen)))
        places = slice(None) if numeric.all() else np.flatnonzero(numeric)
        infinite = False
        for rows, tile in self._tiles(chosen[numeric]):
            matrix[rows, places] = tile
            infinite |= not self.finite and bool(np.isinf(tile).any())
        for place in np.flatnonzero(~numeric).tolist():
            matrix[:, place] = values = self._numbers_in_text(columns[place])
            infinite |= bool(np.isinf(values).any())
        if infinite:
            place = int(np.isinf(matrix).any(axis=0).argmax())
            remedy = "Give a finite number, or leave the cell empty."
            self._refuse(columns[place], np.isinf(matrix[:, place]), "not_finite", "is infinite", remedy)
        return matrix

    def columns_in_place(self, columns: Sequence[int]) -> Columns | None:
        if len(self) < _LONG_COLUMN or not (
            self.finite or _are_finite(self.totals, len(self)).take(columns).all()
        ):
            return None
        return Columns(to_floats(self.columns[column]) for column in columns)

    def values(self, column: int) -> Floats:
        """The cells that are numbers, and NaN for any other."""
        if self._numeric[column]:
            return to_floats(self.columns[column])
        readings = self._column(column).readings
        return np.where(readings.forms <= Form.MONEY, readings.values, np.nan)

    def levels(self, column: int) -> Indices:
        """A number for each row, the same where the cells are."""
        return self._column(column).levels[1]

    def days(self, column: int, order: DateOrder | None) -> Floats:
        readings = self._column(column).readings
        forms, days = readings.forms, readings.values
        if (is_number := forms == Form.NUMBER).any():
            days = np.where(is_number, convert_compact_dates(days), days)
            forms = np.where(is_number & ~np.isnan(days), Form.DATE, forms)
        remedy = "Write dates such as 2024-12-31, or list the cells that mean a gap in `na_values`."
        others = np.isin(forms, (*_NUMBERS, Form.TEXT))
        self._refuse(column, others, "not_a_date", "has cells that are not dates", remedy)
        remedy = 'Set `date_order` to "dmy" or "mdy", or write dates such as 2024-12-31.'
        if order is None:
            cause = "has dates in which either the day or the month may come first"
            self._refuse(column, forms == Form.EITHER_FIRST, "ambiguous_date", cause, remedy)
        else:
            against = Form.MONTH_FIRST if order == "dmy" else Form.DAY_FIRST
            self._refuse(column, forms == against, "not_a_date", f'has dates that are not "{order}"', remedy)
        return np.where((forms == Form.EITHER_FIRST) & (order == "mdy"), readings.swapped, days)

    def codes(self, column: int, code_of: Callable[[str], int]) -> Indices:
        self._check_readable(column)
        labels, places = self._labels(column)
        return np.array([code_of(text) for text in labels], np.int64).take(places)

    def take(self, rows: Indices) -> Self:
        columns = self.batch.take(to_arrow(np.asarray(rows, np.int64))).columns
        return type(self)(columns, self.names, self._row_numbers_at(rows), self.named, self.decimal)

    def append_constants(self, values: Mapping[str, str]) -> Self:
        """Return the table with a further text column for each name, except in its kept empty rows."""
        is_filled = ~self.empty_rows() if self.has_empty_rows else None
        indices = to_arrow(np.zeros(len(self), np.int32), is_filled)
        # `values` have decimal points, whatever the mark of the file.
        texts = [
            text.replace(".", ",") if self.decimal == "," and _DECIMAL_POINT.fullmatch(text) else text
            for text in values.values()
        ]
        constants = [pa.DictionaryArray.from_arrays(indices, texts_to_arrow([text])) for text in texts]
        table = type(self)(
            [*self.columns, *constants], [*self.names, *values], self.row_numbers, self.named, self.decimal
        )
        table.categorical_names, table.index_columns = self.categorical_names, self.index_columns
        table.has_empty_rows = self.has_empty_rows
        return table

    def blank(self, markers: Sequence[str]) -> Self:
        labels = {self._label(marker) for marker in markers}
        numbers = marker_values(labels)
        columns = list(self.columns)
        for column, kind in enumerate(self._kinds):
            rows = np.zeros(len(self), bool)
            if kind in (Kind.TEXT, Kind.DATE):
                texts, places = self._labels(column)
                rows |= np.array([text in labels for text in texts], bool)[places]
            if numbers:
                cells = Column(columns[column], self.decimal).readings
                dtype = "float32" if columns[column].type == pa.float32() else "float64"
                rows |= find_markers(cells.values, numbers, dtype) & (cells.forms <= Form.MONEY)
            columns[column] = emptied(columns[column], rows)
        return type(self)(columns, self.names, self.row_numbers, self.named, self.decimal)

    def _tiles(self, columns: Indices) -> Iterator[tuple[slice, Floats]]:
        """Numeric columns, a run of rows at a time."""
        if len(columns):
            batch = self.batch.select(columns.tolist())
            # Columns that lie a power of two apart evict each other from the cache, so the step is odd.
            step = max(_TILE_CELLS // len(columns), 1_000) | 1
            for start in range(0, len(self), step):
                yield slice(start, start + step), to_matrix(batch.slice(start, step))

    def _column(self, column: int) -> Column:
        if column not in self._visited:
            self._visited[column] = Column(self.columns[column], self.decimal)
        return self._visited[column]

    def _numbers_in_text(self, column: int) -> Floats:
        readings = self._column(column).readings
        if readings.forms.max(initial=0) <= Form.NUMBER:
            return readings.values
        for forms, code, cause, remedy in _NOT_NUMBERS:
            rows = np.isin(readings.forms, forms)
            if Form.TEXT in forms and len(self) > 1 and self.row_numbers[rows.argmax()] == 1 == rows.sum():
                remedy += " If row 1 holds units or a second line of headings, remove it."
            self._refuse(column, rows, code, cause, remedy)
        signs = currencies(self._labels(column)[0])
        if len(signs) > 1:
            cause = f"mixes the currencies {' and '.join(signs)}"
            self._refuse(column, readings.forms == Form.MONEY, "not_a_number", cause, f"Use one, {_OR_LEAVE}")
        return readings.values

    def _labels(self, column: int) -> tuple[list[str], Indices]:
        values, places = self._column(column).levels
        return [self._label(value) for value in python_values(values)], places

    def _label(self, cell: str | float | None) -> str:
        if isinstance(cell, str):
            cell = cell.strip(SPACES)
            if self.decimal == "," and _DECIMAL_COMMA.fullmatch(cell):
                cell = cell.replace(",", ".")
        return label(cell)

    def _check_readable(self, column: int) -> None:
        if self._kinds[column] == Kind.OPAQUE:
            raise Invalid(
                "unsupported_column",
                f"Column {quote(self.names[column])} holds lists, objects or bytes. Give each cell one "
                "number, date or text, or name the column in `exclude`.",
            )

    def _refuse(self, column: int, rows: Mask, code: str, cause: str, remedy: str) -> None:
        """Raises if there are such rows."""
        found = np.flatnonzero(rows)
        if len(found):
            self._check_readable(column)
            cells = python_values(self.columns[column].take(to_arrow(found[:3])))
            shown = [
                f"{quote(cell)} in row {self.row_numbers[row]}"
                for cell, row in zip(cells, found, strict=False)
            ]
            more = " and more" if len(found) > 3 else ""
            raise Invalid(
                code, f"Column {quote(self.names[column])} {cause}: {', '.join(shown)}{more}. {remedy}"
            )


@np.errstate(all="ignore")
def sums_and_counts(values: Floats) -> Floats:
    """Down the first axis, without the gaps."""
    if not np.isnan(sums := np.einsum("i...->...", values)).any():
        return np.array([sums, np.full_like(sums, len(values))])
    filled = ~np.isnan(values)
    return np.array([values.sum(axis=0, where=filled), filled.sum(axis=0)])


def _are_finite(totals: Floats, rows: int) -> Mask:
    finite: Mask = np.isfinite(totals[0]) & (totals[1] == rows)
    return finite


def _unpickle(stream: pa.Buffer, *rest: Any) -> ArrowTable:
    return ArrowTable(pa.ipc.open_stream(stream).read_next_batch().columns, *rest)
