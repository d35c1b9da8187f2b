"""The columns that assign rows to folds and to the holdout: `cv.groups` and `time`."""

from collections import Counter
from functools import partial
from operator import add

import numpy as np

from ..arrays import Floats, Indices, dense
from ..errors import Invalid, listing, quote
from ..schemas.encoding import Encoding
from ..schemas.spec import LevelCase, Spec
from .cells import DATE_FORMS, Form, read_cell
from .columns import date_order, labels_of, sort_levels
from .levels import resolve_case_variants
from .roles import resolve_column_types, unused_columns
from .source import Source
from .table import Cell, DateOrder, Table


def read_groups(source: Source, column: int, level_case: LevelCase | None) -> Floats:
    """Return each row's group as its index in sorted order, or NaN where it is missing."""
    parts = source.reduce(partial(_read_labels, column), add)
    labels = Counter(label for part_labels, _ in parts for label in part_labels if label)
    spellings = resolve_case_variants(source.header.names[column], labels, level_case)
    order = sort_levels([label for label in labels if label not in spellings])
    indices = {label: float(index) for index, label in enumerate(order)} | {"": np.nan}
    return np.concatenate(
        [
            np.array([indices[spellings.get(label, label)] for label in part_labels])[codes]
            for part_labels, codes in parts
        ]
    )


def read_times(source: Source, column: int, spec: Spec) -> Floats:
    """Return each row's time, as days since 1970 or as the column's number, or NaN where it is missing."""
    counts = source.count_cells()
    if counts[Cell.DATE, column] or resolve_column_types(source.header, spec).get(column) == "date":
        return _read_all_days(source, column, spec.date_order or date_order(counts, column))
    if not counts[Cell.NUMBER, column]:
        raise Invalid(
            "invalid_field",
            f"`time` names {quote(source.header.names[column])}, which holds neither numbers nor dates such "
            "as 2024-12-31.",
        )
    return np.concatenate(source.reduce(partial(_read_numbers, column), add))


def check_time_order(source: Source, counts: Indices, encoding: Encoding, spec: Spec) -> None:
    """Reject rows that are taken to be in time order although their dates are not sorted.

    Every date feature must be sorted. Without one, one of the date columns that were left out must be.
    """
    header = source.header
    if encoding.dates:
        unsorted = [
            name
            for name, order in encoding.dates.items()
            if not _is_sorted(source, header.require(name, ""), order)
        ]
    else:
        is_date = counts[Cell.DATE] > counts[Cell.NUMBER] + counts[Cell.TEXT]
        columns = sorted(set(np.flatnonzero(is_date).tolist()) - unused_columns(spec, header))
        if any(
            _is_sorted(source, column, spec.date_order or date_order(counts, column)) for column in columns
        ):
            return
        unsorted = [header.names[column] for column in columns]
    if unsorted:
        raise Invalid(
            "unsorted_time",
            f"A time split uses the order of the rows, but the dates in {listing(unsorted)} are not "
            "ascending. Set `time` to the column that orders the rows, or name these columns in `exclude`.",
        )


def _is_sorted(source: Source, column: int, order: DateOrder | None) -> bool:
    """Cells that are not dates are ignored. Without an `order`, either order of day and month will do."""
    try:
        readings = [_read_all_days(source, column, order)]
    except Invalid:
        day_first, month_first = np.concatenate(source.reduce(partial(_read_both_orders, column), add)).T
        readings = [month_first] * (order != "dmy") + [day_first] * (order != "mdy")
    return any((np.diff(days[~np.isnan(days)]) >= 0).all() for days in readings)


def _read_both_orders(column: int, table: Table) -> list[Floats]:
    """Return each row's days with the day first and with the month first, or NaN if it is not a date."""
    labels, codes = labels_of(table, column)
    days = [
        (value, swapped if form == Form.EITHER_FIRST else value) if form in DATE_FORMS else (np.nan, np.nan)
        for form, value, swapped in (read_cell(label, ".") for label in labels)
    ]
    return [np.array(days).reshape(-1, 2)[codes]]


def _read_all_days(source: Source, column: int, order: DateOrder | None) -> Floats:
    return np.concatenate(source.reduce(partial(_read_days, column, order), add))


def _read_days(column: int, order: DateOrder | None, table: Table) -> list[Floats]:
    return [table.days(column, order)]


def _read_numbers(column: int, table: Table) -> list[Floats]:
    return [dense(table.numbers([column]))[:, 0]]


def _read_labels(column: int, table: Table) -> list[tuple[list[str], Indices]]:
    return [labels_of(table, column)]
