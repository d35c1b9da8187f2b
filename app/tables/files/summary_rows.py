"""Rows of totals, means and other statistics at the ends of a table, which a fit would take for data.

A label alone proves little: Average is also a grade, Max a name and SD a state. So a row is refused when its
numbers are the statistic of the rows above, more closely than a row of data would be by chance.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrays import Floats
from ...errors import Invalid, quote
from ..arrow_columns import KINDS, NUMERIC_IDS, Kind, python_values
from ..arrow_table import ArrowTable, sums_and_counts
from ..buffers import to_matrix
from ..cells import DATE_FORMS, Form, read_cell
from ..header import Header
from ..table import ReadOptions, Table
from .coincidence import chance_of_agreeing, of_columns

_LAST_ROWS, _FIRST_COLUMNS, _SHORT_TABLE = 12, 200, 1_000
# The greatest chance that a row of data agrees so well, by what else marks the row.
_CHANCE_WITH_LABEL, _CHANCE_WITH_BLANK, _CHANCE_UNMARKED = 1e-2, 1e-4, 1e-6

_TOTAL = r"(grand |sub-?)?tota(l|ls|le|al|ux)|sum(me|ma|a)?|gesamt(summe|ergebnis)?|итого|合[计計]"
_MEAN = (
    r"means?|averages?|avg|mittel(wert)?|durchschnitt|ø|moyenne|m[eé]dia|promedio|gemiddelde|medel(värde)?"
    r"|średnia|průměr|átlag|среднее|平均[值値]?"
)
_ONLY_TOTAL, _ONLY_MEAN = (re.compile(rf"(?i)\s*({words}):?\s*") for words in (_TOTAL, _MEAN))
_DEVIATION = r"sd|std|st\.? ?dev|deviation|standardabweichung"
_LABELS = {
    statistic: re.compile(rf"(?i)(?<![^\W_])({words})(?![^\W_])")
    for statistic, words in {
        "sums": f"{_TOTAL}|sums|all|overall",
        "means": f"{_MEAN}|{_TOTAL}|all|overall",
        "medians": "m[eé]dian[ae]?",
        "minima": "min|minimum",
        "maxima": "max|maximum",
        "standard deviations": _DEVIATION,
        "population standard deviations": _DEVIATION,
        "variances": "var|variance",
        "counts": "n|count",
    }.items()
}
# Unlike sums, counts and means, these need all the rows at once.
_OF_ALL_ROWS: dict[str, Callable[[Floats], Any]] = {
    "medians": np.median,
    "minima": np.min,
    "maxima": np.max,
    "standard deviations": partial(np.std, ddof=1),
    "population standard deviations": np.std,
    "variances": partial(np.var, ddof=1),
}


def refusing_summary_rows(tables: Iterable[Table], options: ReadOptions) -> Iterator[Table]:
    """Passes the tables of a file on, and then raises if it starts or ends with such rows."""
    last, earlier = None, np.zeros((2, _FIRST_COLUMNS))
    opening = previous = None
    for table in tables:
        if isinstance(table, ArrowTable) and len(table):
            if last is None:
                opening = _marked_first_row(table)
            else:
                earlier += _sums_and_counts(last)
                ending = np.arange(len(last))[-_SHORT_TABLE:] if len(table) < _SHORT_TABLE else None
                previous = None if ending is None else last.take(ending)
            last = table
        yield table
    if last is not None and last.row_numbers[-1] >= 3:
        # A column may be all gaps, or overflow.
        with np.errstate(all="ignore"):
            end = _End(last, earlier, previous, options)
            end.check()
            if opening is not None:
                end.check_first_row(opening)


@dataclass
class _End:
    table: ArrowTable
    earlier: Floats  # `_sums_and_counts` of the tables before this one
    previous: ArrowTable | None  # the rows just above a table that is too short to show what is usual
    options: ReadOptions

    def check(self) -> None:
        rows = range(max(len(self.table) - _LAST_ROWS, 0), len(self.table))
        rows = rows[max(3 - self.table.row_numbers[rows.start], 0) :]
        for row, column, label in self._labels(rows):
            if evidence := self._labelled(row, column, label, rows.start):
                remedy = "change its label"
                if self.options.has_spec:
                    remedy = f"name {quote(self.table.names[column])} in `categorical`"
                raise _refusal(self.table.row_numbers[row], evidence, remedy)
        for statistic in ("sums", "means"):
            for row in self._roughly(statistic):
                if row in rows and self._unlabelled(row, statistic):
                    evidence = f"holds the {statistic} of the rows above it"
                    raise _refusal(self.table.row_numbers[row], evidence, "move it up among the others")

    def check_first_row(self, row: Floats) -> None:
        values, (sums, counts) = row[self._numeric], self._running[:, -1]
        others = self._data(1, len(self.table))
        for statistic, wanted in {"sums": sums - values, "means": (sums - values) / (counts - 1)}.items():
            if chance_of_agreeing(values, wanted, others, strict=False) < _CHANCE_WITH_BLANK:
                raise _refusal(
                    1, f"holds the {statistic} of the rows below it", "move it down among the others"
                )

    def _labels(self, rows: range) -> Iterator[tuple[int, int, str]]:
        """Cells that may name a statistic, and that no earlier row has."""
        categories = self.options.text_columns(Header.of(self.table))
        for place, column in enumerate(self.table.columns[:_FIRST_COLUMNS]):
            if KINDS[column.type.id] == Kind.TEXT and place not in categories:
                for row, cell in enumerate(column[rows.start :].to_pylist(), rows.start):
                    if cell and len(cell) < 60 and any(words.search(cell) for words in _LABELS.values()):
                        places = self.table.levels(place)
                        if places[row] not in places[:row] and not self._is_above(cell, place):
                            yield row, place, cell

    def _is_above(self, cell: str, column: int) -> bool:
        return self.previous is not None and cell in python_values(self.previous.columns[column])

    def _labelled(self, row: int, column: int, label: str, first: int) -> str | None:
        labelled = f"is labelled {quote(label)}"
        if _ONLY_TOTAL.fullmatch(label) and row >= len(self.table) - 3:
            return labelled
        above = python_values(self.table.columns[column][max(first - _LAST_ROWS, 0) : max(first, 2)])
        forms = {read_cell(cell or "", ".")[0] for cell in above}
        if _ONLY_MEAN.fullmatch(label) and forms <= {Form.NUMBER, *DATE_FORMS}:
            return labelled
        for statistic, words in _LABELS.items():
            # Other statistics may stand between the data and this row.
            for end in range(first, row + 1) if words.search(label) else ():
                if self._chance(row, statistic, end, strict=False) < _CHANCE_WITH_LABEL:
                    return f"{labelled} and holds the {statistic} of the rows above it"
        return None

    def _roughly(self, statistic: str) -> list[int]:
        """The last rows that are near the sums or means in most columns. Most files have none to look at."""
        sums, counts = self._running[:, :-1]
        distances = abs(self._tail - (sums if statistic == "sums" else sums / counts))
        # Looser than `chance_of_agreeing`, for which a whole number may have been rounded.
        near = distances <= 0.6 + 1e-5 * np.fmax.reduce(abs(self._tail), axis=0)
        needed = np.isfinite(distances).sum(axis=1) * (0.75 if statistic == "sums" else 1)
        return [len(self.table) - len(near) + int(row) for row in np.flatnonzero(near.sum(axis=1) >= needed)]

    def _unlabelled(self, row: int, statistic: str) -> bool:
        if statistic == "sums" and row == len(self.table) - 1 and self._is_exact_sum(row):
            return True
        chance = self._chance(row, statistic, row, strict=True)
        if chance >= _CHANCE_WITH_BLANK:
            return False
        blank = any(
            python_values(column[row : row + 1])[0] in (None, "")
            and not {None, ""} & {*python_values(column[max(row - 100, 0) : row])}
            for column in self.table.columns[:_FIRST_COLUMNS]
        )
        return blank or chance < _CHANCE_UNMARKED

    def _is_exact_sum(self, row: int) -> bool:
        """In most columns, as a few may hold a mean or a number of the row."""
        values = self._values[row]
        equal = abs(self._statistic("sums", row) - values) < 1e-6 * abs(values)
        # A few rows of small integers can add up by chance.
        if self.table.row_numbers[row] <= 10 or equal.sum() < 2:
            return False
        equal &= np.count_nonzero(self._values[:row], axis=0) + self._before[1] > 5
        return bool(equal.sum() >= max(2, 0.75 * np.isfinite(values).sum()))

    def _chance(self, row: int, statistic: str, end: int, *, strict: bool) -> float:
        """That the row has by chance the statistic of the rows before `end`."""
        return chance_of_agreeing(
            self._values[row], self._statistic(statistic, end), self._data(0, end), strict=strict
        )

    def _data(self, start: int, end: int) -> Floats:
        rows = self._values[start:end]
        return rows if self.previous is None else np.vstack([self._previous_values, rows])

    def _statistic(self, statistic: str, end: int) -> Floats:
        if statistic in _OF_ALL_ROWS:
            return of_columns(_OF_ALL_ROWS[statistic], self._values[: 0 if self._before.any() else end])
        sums, counts = self._running[:, end - len(self.table) - 1]
        result: Floats = {"sums": sums, "counts": counts, "means": sums / counts}[statistic]
        return result

    @cached_property
    def _running(self) -> Floats:
        """The sums and the counts above each of the last rows, and of all."""
        filled = ~np.isnan(self._tail)
        steps = np.array([np.where(filled, self._tail, 0), filled])
        start = self._before + _sums_and_counts(self.table)[:, self._numeric] - steps.sum(axis=1)
        return np.cumsum(np.concatenate([start[:, None], steps], axis=1), axis=1)

    @cached_property
    def _tail(self) -> Floats:
        return _values_of(self.table, self._numeric, max(len(self.table) - _LAST_ROWS, 0))

    @cached_property
    def _numeric(self) -> list[int]:
        return _numeric_columns(self.table)

    @cached_property
    def _before(self) -> Floats:
        return self.earlier[:, self._numeric]

    @cached_property
    def _values(self) -> Floats:
        return _values_of(self.table, self._numeric)

    @cached_property
    def _previous_values(self) -> Floats:
        assert self.previous is not None
        return _values_of(self.previous, self._numeric)


def _refusal(row: int, evidence: str, remedy: str) -> Invalid:
    return Invalid(
        "totals_row",
        f"Row {row} {evidence}, as a summary does. Remove it and any other summary rows or, if it is data, "
        f"{remedy}.",
    )


def _marked_first_row(table: ArrowTable) -> Floats | None:
    """The numbers of the first row, if it has the label of a total or a mean, or a blank for a label."""
    texts = (column for column in table.columns[:_FIRST_COLUMNS] if KINDS[column.type.id] == Kind.TEXT)
    cells = [column[0].as_py() for column in texts]
    marked = any(
        not cell or _LABELS["means"].search(cell[:60]) or _LABELS["sums"].search(cell[:60]) for cell in cells
    )
    if not marked:
        return None
    row, first = np.full(_FIRST_COLUMNS, np.nan), table.take(np.arange(1))
    for place in _numeric_columns(table):
        row[place] = first.values(place)[0]
    return row


def _numeric_columns(table: ArrowTable) -> list[int]:
    """With text that has numbers, as a column with NA or $1,200 does."""

    def has_numbers(column: pa.Array) -> bool:
        cells = column[:6].to_pylist() if KINDS[column.type.id] == Kind.TEXT else ()
        return any(Form.NUMBER <= read_cell(cell or "", table.decimal)[0] <= Form.MONEY for cell in cells)

    columns = enumerate(table.columns[:_FIRST_COLUMNS])
    return [place for place, column in columns if column.type.id in NUMERIC_IDS or has_numbers(column)]


def _values_of(table: ArrowTable, columns: list[int], first: int = 0) -> Floats:
    if all(table.columns[column].type.id in NUMERIC_IDS for column in columns):
        return to_matrix(table.batch.select(columns).slice(first))
    return np.array([table.values(column)[first:] for column in columns]).T


def _sums_and_counts(table: ArrowTable) -> Floats:
    result = np.zeros((2, _FIRST_COLUMNS))
    result[:, : len(table.columns)] = table.totals[:, :_FIRST_COLUMNS]
    for place in () if table.finite else _numeric_columns(table):
        if table.columns[place].type.id not in NUMERIC_IDS:
            result[:, place] = sums_and_counts(table.values(place))
    return result
