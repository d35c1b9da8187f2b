"""The type of each column, decided once from all training rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Literal

import numpy as np

from ..arrays import Indices
from ..errors import Invalid, quote
from ..limits import MAX_LEVELS
from .cells import MARKERS, NO_VALUE, Form, read_cell
from .identifiers import find_row_ids
from .source import Source
from .table import Cell, DateOrder, Table

# Where `features` keeps them, an `identifier` is a category and a `row_id` a number.
ColumnType = Literal["number", "category", "date", "identifier", "row_id", "index", "empty"]
IDENTIFIER_LEVELS = 20

# No name, or what readr, pandas and R put in the place of none when a file is read and saved again.
_INDEX_NAME = re.compile(r"|\.\.\.\d+|Unnamed: \d+|[Rr]ow\.?names")
_FAILED_CELL = re.compile(r"#{3,}|#[A-Z/0]+[!?]")
_AROUND_NUMBER = re.compile(r"(np\.\w+\(|\D*?)[+-]?\d[\d,]*+(\.\d++)?(?:[DEde][+-]\d+|[kKMB]\b)?(\D*+[23]?)")
_CODE, _INTEGER = re.compile(r"[0-9]{4,}"), re.compile(r"-?[0-9]+")
_SAMPLE_LABELS = 200


def column_types(source: Source, counts: Indices, columns: Sequence[int]) -> dict[int, ColumnType]:
    """The types of those of `columns` that are not plain numbers."""
    names, chosen = source.header.names, np.asarray(columns, int)
    numbers, dates, texts = (counts[sort, chosen] for sort in (Cell.NUMBER, Cell.DATE, Cell.TEXT))
    types: dict[int, ColumnType] = dict.fromkeys(chosen[numbers <= dates + texts].tolist(), "category")
    types |= dict.fromkeys(chosen[dates > numbers + texts].tolist(), "date")
    declared = set(source.header.categorical)
    types |= dict.fromkeys(sorted(declared.intersection(columns)) if declared else (), "category")
    types |= dict.fromkeys(chosen[numbers + dates + texts == 0].tolist(), "empty")
    for column in takewhile(lambda column: _INDEX_NAME.fullmatch(names[column]), range(len(names))):
        if column in columns and types.get(column) != "empty":
            types[column] = "index"
    all_numbers = chosen[dates + texts == 0]
    padded = {
        column
        for column in all_numbers[counts[Cell.ZERO_PADDED, all_numbers] > 0].tolist()
        if column not in types
    }
    categories = [*(column for column, sort in types.items() if sort == "category"), *sorted(padded)]
    if categories and (len(source) > IDENTIFIER_LEVELS or counts[Cell.NUMBER, categories].any()):
        distinct = source.reduce(partial(_distinct, categories), _merge_distinct)
        for column, levels in zip(categories, distinct, strict=True):
            if column in padded:
                if not _are_codes(levels.labels or levels.first):
                    continue
            elif column not in declared and _is_spoilt_numbers(levels, counts[Cell.NUMBER, column] > 0):
                del types[column]
                continue
            is_identifier = levels.count > max(IDENTIFIER_LEVELS, len(source) / 2)
            types[column] = "identifier" if is_identifier else "category"
    for column in source.header.index_columns:
        if column in columns and types.get(column) in (None, "category"):
            types[column] = "identifier" if column in types else "row_id"
    if source.header.named:
        candidates = [column for column in all_numbers.tolist() if column not in types]
        types |= dict.fromkeys(find_row_ids(source, candidates), "row_id")
    return types


def describe_type(column_type: ColumnType) -> str:
    """Return the name that responses use for the type."""
    return "identifier" if column_type == "row_id" else column_type


def count_missing(counts: Indices, column: int, sort: ColumnType) -> int:
    """A marker such as NA is a level among text, and a gap elsewhere."""
    markers = 0 if sort in ("category", "identifier") else counts[Cell.MARKER, column]
    return int(counts[Cell.EMPTY, column] + markers)


def date_order(counts: Indices, column: int) -> DateOrder | None:
    """The order that some date proves. With proof of both, reading names the odd cells."""
    day_first, month_first = counts[[Cell.DAY_FIRST, Cell.MONTH_FIRST], column]
    return None if not day_first + month_first else "dmy" if day_first >= month_first else "mdy"


def labels_of(table: Table, column: int) -> tuple[list[str], Indices]:
    """The distinct labels of a column, and each row's place among them."""
    places: dict[str, int] = {}
    codes = table.codes(column, lambda level: places.setdefault(level, len(places)))
    return list(places), np.asarray(codes)


def sort_levels(levels: Sequence[str]) -> list[str]:
    """By value if all are numbers, else by code point. A gap comes last."""
    filled = sorted(level for level in levels if level)
    try:
        values = np.array(filled, float)
    except ValueError:
        values = np.zeros(len(filled))
    return [filled[place] for place in np.argsort(values, kind="stable")] + [""] * (len(levels) - len(filled))


def too_many_levels(name: str) -> Invalid:
    return Invalid(
        "too_many_levels",
        f"Column {quote(name)} has more than {MAX_LEVELS:,} levels, the limit. Name it in `exclude`.",
    )


@dataclass(frozen=True)
class _Distinct:
    """Past the limit on levels the labels are let go, and the counts of the parts are added up."""

    labels: frozenset[str] | None
    count: int
    first: list[str]


def _is_spoilt_numbers(levels: _Distinct, has_numbers: bool) -> bool:
    """Whether a column that is mostly text is meant as numbers, so that reading it names the cells."""
    if levels.first and all(map(_FAILED_CELL.fullmatch, levels.first)):
        return True
    if has_numbers and levels.labels:
        # However many cells markers such as - or #DIV/0! fill, they make no category.
        forms = {text: read_cell(text, ".")[0] for text in levels.labels}
        texts = [text for text, form in forms.items() if form == Form.TEXT]
        are_markers = len(texts) == 1 or (bool(texts) and all(map(NO_VALUE.fullmatch, texts)))
        if are_markers and sum(form == Form.NUMBER for form in forms.values()) > 1:
            return True
    return levels.count > IDENTIFIER_LEVELS and _are_measurements(levels.first)


def _are_codes(labels: Iterable[str]) -> bool:
    """A few shorter integers may be codes that have lost their zeros, or placeholders such as -1."""
    texts = [text for text in labels if text.lower() not in MARKERS]
    code_count = sum(_CODE.fullmatch(text) is not None for text in texts)
    return 2 * code_count > len(texts) and all(map(_INTEGER.fullmatch, texts))


def _are_measurements(labels: Iterable[str]) -> bool:
    """Numbers in the same words, as 1500 sqft and np.float64(2.5) are. Keys such as id7 and 7.jpg are not."""
    texts = [text for text in labels if text.lower() not in MARKERS and not NO_VALUE.fullmatch(text)]
    numbers = [parts for text in texts if len(text) < 60 and (parts := _AROUND_NUMBER.fullmatch(text))]
    if not numbers or len(numbers) < len(texts):
        return False
    (before, after), *others = {(parts[1], parts[3]) for parts in numbers}
    return not others and (any(parts[2] for parts in numbers) or (not before and after.startswith(" ")))


def _distinct(columns: Sequence[int], table: Table) -> list[_Distinct]:
    found = [list(filter(None, labels_of(table, column)[0])) for column in columns]
    return [
        _Distinct(
            frozenset(labels) if len(labels) <= MAX_LEVELS else None, len(labels), labels[:_SAMPLE_LABELS]
        )
        for labels in found
    ]


def _merge_distinct(earlier: list[_Distinct], later: list[_Distinct]) -> list[_Distinct]:
    def merge(left: _Distinct, right: _Distinct) -> _Distinct:
        first = list(dict.fromkeys(left.first + right.first))[:_SAMPLE_LABELS]
        if left.labels is None or right.labels is None:
            return _Distinct(None, left.count + right.count, first)
        labels = left.labels | right.labels
        return _Distinct(labels if len(labels) <= MAX_LEVELS else None, len(labels), first)

    return list(map(merge, earlier, later))
