"""What every format is decoded to: a run of rows whose columns can be read as numbers, dates or labels."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from ..arrays import Columns, Floats, Indices, Mask, Matrix
from ..errors import Invalid, quote

if TYPE_CHECKING:
    from .decimal_mark import Evidence
    from .header import Header

DateOrder = Literal["dmy", "mdy"]
ColumnSelector = Callable[["Header"], Collection[int]]
EXACT_INTEGERS = 2**53
_FIRST_NAMES = tuple(f"x{position}" for position in range(1_000))
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


class Cell(IntEnum):
    """The rows of `Table.count_cells`. The first five add up to the number of rows."""

    EMPTY = 0
    MARKER = 1  # NA, ? and the like: a gap among numbers, a level among text
    NUMBER = 2
    DATE = 3
    TEXT = 4
    DAY_FIRST = 5  # dates that can only be read with the day first, such as 25/03/2004
    MONTH_FIRST = 6
    ZERO_PADDED = 7  # text of four or more digits with a leading zero, such as 02110


@dataclass(frozen=True)
class Expected:
    """What a model knows of the files that are sent to it."""

    # A row that has all of these is the headings, even if they are numbers.
    names: Sequence[str] = ()
    # The training file had decimal commas, so one that does not show its mark may have them too.
    decimal_comma: bool = False
    # The rows are only predicted, so none of them is checked for being a total.
    predicts: bool = False
    # The response refers to rows by position, so leaving out an empty one would shift the later ones.
    keeps_empty_rows: bool = False
    # The model fills gaps, so a row of nothing but gaps has a prediction.
    imputes: bool = False

    @property
    def has_decimal_point(self) -> bool:
        return bool(self.names) and not self.decimal_comma


def no_columns(header: "Header") -> Collection[int]:
    return ()


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None leaves the choice to the reader."""

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    # Picks the columns whose cells keep their spelling, once the headings are known: 01 is not 1 there.
    text_columns: ColumnSelector = field(default=no_columns, compare=False)
    # Picks those that are not read at all.
    unused_columns: ColumnSelector = field(default=no_columns, compare=False)
    expected: Expected = field(default=Expected(), compare=False)
    # The request has a spec, so an error may recommend its fields.
    has_spec: bool = field(default=False, compare=False)

    def other_than_numbers(self, header: "Header") -> set[int]:
        """Such columns say nothing of the decimal mark: 10.30 may be a time, and 1,2 two answers."""
        indexes = (place for place, name in enumerate(header.names) if not name)
        return {*self.text_columns(header), *self.unused_columns(header), *indexes}


class Table(ABC):
    """Rows of one file or request. A large file is decoded to several tables with the same columns.

    Reading a cell as something that it is not raises `Invalid`, naming the column, the row and the cell.
    """

    # Stripped of spaces. A column without a heading is "", and names may repeat.
    names: Sequence[str]
    # False when the format gave no names, so that they are x0, x1, …
    named: bool
    # Each row's place among the data rows of the whole input, from 1, for messages.
    row_numbers: range | Indices
    # True vouches that the table is all numbers, with no gap and no infinity.
    finite: bool = False
    sparse: bool = False
    # The mark of the numbers that came as text, if it is known.
    decimal: Literal[".", ","] | None = "."
    # What that mark was found from. With fewer columns the file may be read differently.
    decimal_evidence: "Evidence | None" = None
    # Whether empty rows or blank lines may have been left out from above the table's last row.
    skips_rows: bool = False
    # Whether it may hold empty rows of a CSV file or a sheet, kept for `Expected.keeps_empty_rows`.
    has_empty_rows: bool = False
    # For such a use, the count of empty rows that were skipped before the file's first row of data.
    leading_empty_count: int = 0
    # The columns that the file calls its row index.
    index_columns: tuple[int, ...] = ()
    # The columns that the file itself calls categories, which may include partition columns.
    categorical_names: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """Roughly the memory that the cells take."""

    @abstractmethod
    def count_cells(self) -> Indices:
        """How many cells of each sort each column has: a row per `Cell`, a column per column."""

    @abstractmethod
    def empty_rows(self) -> Mask:
        """Those in which every cell is empty."""

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Matrix:
        """The columns as a C-ordered float64 matrix, CSR if the table is sparse. Callers do not write to it.

        A gap is NaN. Text, booleans and infinities are errors.
        """

    def columns_in_place(self, columns: Sequence[int]) -> Columns | None:
        """As `numbers`, but not put into rows: if the table lies by columns that are long and finite."""
        return None

    @abstractmethod
    def days(self, column: int, order: DateOrder | None) -> Floats:
        """A column of dates as days since 1970, NaN for a gap. `order` settles 01/02/2024."""

    @abstractmethod
    def codes(self, column: int, code_of: Callable[[str], int]) -> Sequence[int] | Indices:
        """`code_of(label(cell))` for each cell. It is called only with labels that the rows hold."""

    @abstractmethod
    def take(self, rows: Indices) -> Self:
        """These rows only, under their old row numbers."""

    @abstractmethod
    def blank(self, markers: Sequence[str]) -> Self:
        """The table with these values made empty. A numeric marker matches by value: -200 is -200.0."""

    def _row_numbers_at(self, rows: Indices) -> Indices:
        numbers = self.row_numbers
        return np.asarray(rows, np.int64) + numbers.start if isinstance(numbers, range) else numbers[rows]


def label(cell: str | float | bool | None) -> str:
    """A cell as the level of a category, the same from every format. A gap is the empty label."""
    if isinstance(cell, str):
        text = cell.strip()
        if not text.isascii():
            return " ".join(unicodedata.normalize("NFC", text).split("\N{NO-BREAK SPACE}"))
        if text in ("True", "TRUE", "False", "FALSE"):
            return text.lower()
        whole = text.endswith("0") and _WHOLE_WITH_POINT.fullmatch(text)
        return whole[1] if whole else text
    if cell is None or cell != cell:
        return ""
    return str(cell + 0).removesuffix(".0") if not isinstance(cell, bool) else str(cell).lower()


def inexact_level(column: str, row: int) -> Invalid:
    return Invalid(
        "not_a_level",
        f"Column {quote(column)} has a number in row {row} that is too large to be told from its neighbours. "
        "Send the column as text.",
    )


def fold_name(name: str) -> str:
    """A column's name without the differences that people do not see: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def default_names(count: int) -> tuple[str, ...]:
    if count <= len(_FIRST_NAMES):
        return _FIRST_NAMES[:count]
    return _many_names(count)


@lru_cache(maxsize=2)
def _many_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(count))
