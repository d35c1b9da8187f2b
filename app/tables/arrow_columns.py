"""One Arrow column: its plain type, its distinct values, and what each of its cells holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Floats, Indices, Mask
from .buffers import texts_to_arrow, to_arrow, to_floats, to_numpy
from .cells import MARKERS, SPACES, ZERO_PADDED, DecimalMark, Form, read_cell


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    DATE = auto()
    OPAQUE = auto()  # nested or binary


_NUMERIC = [
    pa.from_numpy_dtype(code) for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
]
# By the id of a type that `plain` returns.
KINDS = {
    **{numeric.id: Kind.NUMBER for numeric in _NUMERIC},
    pa.string().id: Kind.TEXT,
    pa.large_string().id: Kind.TEXT,
    pa.dictionary(pa.int32(), pa.string()).id: Kind.TEXT,
    pa.timestamp("s").id: Kind.DATE,
    pa.binary().id: Kind.OPAQUE,
}
NUMERIC_IDS = frozenset(numeric.id for numeric in _NUMERIC)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_USUAL_GAPS = texts_to_arrow(["", "NA", "N/A", "NULL", "#N/A", *MARKERS])
# Below this many cells, calling Arrow costs more than reading each cell in Python.
_FEW = 64


def plain(column: pa.Array) -> pa.Array:
    """The column in one of the few types that `KINDS` lists."""
    kind, types = column.type, pa.types
    if kind.id in NUMERIC_IDS:
        return column
    if isinstance(kind, pa.BaseExtensionType):
        return (
            column.storage.cast(pa.bool_()).cast(pa.string()) if kind == pa.bool8() else plain(column.storage)
        )
    if types.is_run_end_encoded(kind):
        runs = pa.RunEndEncodedArray.from_arrays(column.run_ends, to_arrow(np.arange(len(column.run_ends))))
        places = pc.run_end_decode(runs.slice(column.offset, len(column)))
        return plain(pa.DictionaryArray.from_arrays(places, column.values))
    if types.is_string_view(kind):
        return plain(column.dictionary_encode())
    if types.is_dictionary(kind):
        # Text stays encoded, since a long level in many rows would unpack to any size.
        values = column.dictionary
        values = values.cast(pa.large_string()) if types.is_string_view(values.type) else plain(values)
        if values.type not in (pa.string(), pa.large_string()):
            return values.take(column.indices)
        return pa.DictionaryArray.from_arrays(column.indices, values)
    if types.is_null(kind) or types.is_float16(kind):
        return column.cast(pa.float64())
    if types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())  # The direct cast is not correctly rounded.
    if types.is_duration(kind):
        return to_arrow(to_floats(column.view(pa.int64())) / _PER_SECOND[kind.unit])
    if types.is_boolean(kind):
        return column.cast(pa.string())
    if types.is_time(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    if types.is_date(kind):
        return column.cast(pa.timestamp("ms"))
    if KINDS.get(kind.id) in (Kind.TEXT, Kind.DATE):
        return column
    return emptied(texts_to_arrow([""] * len(column)).cast(pa.binary()), to_numpy(column.is_null()))


def emptied(column: pa.Array, rows: Mask) -> pa.Array:
    return column.take(to_arrow(np.arange(len(column)), valid=~rows)) if rows.any() else column


def filled_cells(column: pa.Array) -> Mask:
    if pa.types.is_dictionary(column.type):
        values, places = distinct(column)
        return filled_cells(values)[places]
    if KINDS[column.type.id] == Kind.TEXT:
        lengths = pc.binary_length(pc.utf8_trim(column, SPACES))
        return to_numpy(pc.and_kleene(lengths.is_valid(), lengths.cast(pa.bool_())))
    return to_numpy(column.is_valid())


def empty_rows(columns: Sequence[pa.Array], *, or_nan: bool = False) -> Mask:
    empty = np.ones(len(columns[0]), bool)
    # Numbers are quicker to look at than text, and one column without gaps settles it.
    numbers = (column for column in columns if column.type.id in NUMERIC_IDS)
    others = (column for column in columns if column.type.id not in NUMERIC_IDS)
    for column in chain(numbers, others):
        empty &= (
            np.isnan(to_floats(column))
            if or_nan and pa.types.is_floating(column.type)
            else ~filled_cells(column)
        )
        if not empty.any():
            break
    return empty


def count_zero_padded(column: pa.Array) -> int:
    """Count the cells of a text column that are codes with a leading zero."""
    if pa.types.is_dictionary(column.type):
        matches = pc.match_substring_regex(column.dictionary, ZERO_PADDED).take(column.indices)
    else:
        matches = pc.match_substring_regex(column, ZERO_PADDED)
    return int(matches.true_count)


def distinct(column: pa.Array) -> tuple[pa.Array, Indices]:
    """The values that the rows hold, null among them, and each row's place in these."""
    if pa.types.is_dictionary(column.type):
        used, places = distinct(column.indices)
        return column.dictionary.take(used), places
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, to_numpy(encoded.indices)


def python_values(column: pa.Array) -> list[Any]:
    """The cells as text, numbers and None, spelt as a CSV file of them would be."""
    if KINDS[column.type.id] == Kind.DATE:
        texts = column.view(pa.timestamp(column.type.unit)).cast(pa.string())
        column = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    elif column.type == pa.float32():
        column = column.cast(pa.string()).cast(pa.float64())
    values: list[Any] = column.to_pylist()
    return values


@dataclass(frozen=True)
class Readings:
    """`read_cell` for a run of cells."""

    forms: NDArray[np.uint8]
    values: Floats
    swapped: Floats

    def at(self, places: Indices) -> "Readings":
        return Readings(self.forms[places], self.values[places], self.swapped[places])


@dataclass
class Column:
    """An array that `plain` returned, with what has been worked out about it."""

    array: pa.Array
    decimal: DecimalMark

    @cached_property
    def levels(self) -> tuple[pa.Array, Indices]:
        return distinct(self.array)

    @cached_property
    def readings(self) -> Readings:
        """One for each row."""
        return self._read_directly or self._read_levels.at(self.levels[1])

    def count_forms(self) -> Indices:
        if self._read_directly:
            return np.bincount(self._read_directly.forms, minlength=len(Form))
        rows_of_level = np.bincount(self.levels[1])
        return np.bincount(self._read_levels.forms, rows_of_level, len(Form)).astype(np.int64)

    @cached_property
    def _read_directly(self) -> Readings | None:
        """None for text that is better read one distinct value at a time."""
        array, kind = self.array, KINDS[self.array.type.id]
        if kind == Kind.NUMBER:
            return _uniform(Form.NUMBER, to_floats(array))
        if kind == Kind.DATE:
            return _uniform(Form.DATE, _days(array))
        if kind == Kind.OPAQUE:
            readings = _uniform(Form.TEXT, np.full(len(array), np.nan))
            readings.forms[to_numpy(array.is_valid())] = Form.TEXT
            return readings
        if len(array) <= _FEW or pa.types.is_dictionary(array.type):
            return None
        if read_cell(array[0].as_py() or "", self.decimal)[0] > Form.NUMBER:
            return None
        filled = pc.and_(array.is_valid(), pc.invert(pc.is_in(array, _USUAL_GAPS)))
        return _read_in_bulk(array, filled, self.decimal)

    @cached_property
    def _read_levels(self) -> Readings:
        texts = self.levels[0]
        if len(texts) <= _FEW:
            return _read_each(texts, self.decimal)
        fraction = rf"([{self.decimal}]\d+)?" if self.decimal else ""
        texts = pc.ascii_trim_whitespace(texts)
        simple = pc.match_substring_regex(texts, rf"^-?\d+{fraction}([eE][+-]?\d+)?$")
        chosen = pc.and_kleene(texts.is_valid(), simple)
        return _read_in_bulk(texts, chosen, self.decimal) or _read_each(texts, self.decimal)


def cast_numbers(texts: pa.Array, decimal: DecimalMark) -> pa.Array | None:
    """The cells as float64, if every one is a number without thousands separators."""
    for mark in {".": "", ",": ".", None: "."}[decimal]:
        if pc.any(pc.match_substring(texts, mark)).as_py():
            return None
    with suppress(pa.ArrowInvalid):
        # A cast goes on to the end after a failure, slowly, so a few cells are tried first.
        for cells in (texts[:8], texts):
            numbers = (pc.replace_substring(cells, ",", ".") if decimal == "," else cells).cast(pa.float64())
        return numbers
    return None


def _uniform(form: Form, values: Floats) -> Readings:
    forms = np.where(np.isnan(values), np.uint8(Form.EMPTY), np.uint8(form))
    return Readings(forms, values, np.broadcast_to(np.nan, len(values)))


def _days(column: pa.Array) -> Floats:
    valid, per_day = to_numpy(column.is_valid()), 86_400 * _PER_SECOND[column.type.unit]
    whole, rest = np.divmod(to_numpy(column.drop_null().view(pa.int64())), per_day)
    days = np.full(len(column), np.nan)
    days[valid] = whole + rest / per_day
    return days


def _read_in_bulk(texts: pa.Array, chosen: pa.Array, decimal: DecimalMark) -> Readings | None:
    """Lets Arrow read the chosen cells as numbers, and reads the others one distinct value at a time."""
    numbers = cast_numbers(texts.filter(chosen), decimal)
    if numbers is None:
        return None
    rows = to_numpy(chosen)
    others, places = distinct(texts.filter(pc.invert(chosen)))
    rest = _read_each(others, decimal).at(places)
    readings = Readings(np.empty(len(rows), np.uint8), np.empty(len(rows)), np.full(len(rows), np.nan))
    readings.values[rows] = values = to_numpy(numbers)
    readings.forms[rows] = np.where(np.isnan(values), np.uint8(Form.MARKER), np.uint8(Form.NUMBER))
    readings.forms[~rows], readings.values[~rows], readings.swapped[~rows] = (
        rest.forms,
        rest.values,
        rest.swapped,
    )
    return readings


def _read_each(texts: pa.Array, decimal: DecimalMark) -> Readings:
    cells = np.array([read_cell(text or "", decimal) for text in texts.to_pylist()], float).reshape(-1, 3)
    return Readings(cells[:, 0].astype(np.uint8), cells[:, 1], cells[:, 2])
