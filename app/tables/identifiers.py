"""Detection of integer columns that identify rows, and so must not get a slope."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..arrays import Floats, dense
from ..errors import Invalid
from .source import Source
from .table import EXACT_INTEGERS, Table

# id, row_id, "Order ID" and userId, but not grid or PAID.
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])id)$|[a-z0-9]I[dD]$")
# Only the smallest values are compared, which bounds the memory and does not depend on the row order.
MAX_COMPARED_VALUES = 100_000


def find_row_ids(source: Source, columns: Sequence[int]) -> list[int]:
    """Return those of the numeric `columns` that are named like an id and hold distinct integers."""
    names = source.header.names
    candidates = [
        column for column in columns if names[column][-1:] in ("d", "D") and _ID_NAME.search(names[column])
    ]
    if not candidates:
        return []
    samples = source.reduce(partial(_sample_columns, candidates), _merge_samples)
    return [column for column, sample in zip(candidates, samples, strict=True) if _are_distinct(sample)]


def _are_distinct(sample: Floats | None) -> bool:
    if sample is None or len(sample) < 2:
        return False
    # Larger integers may have become equal when they were rounded to float64.
    exact = sample[np.abs(sample) < EXACT_INTEGERS]
    return len(np.unique(exact)) == len(exact)


def _sample_columns(columns: Sequence[int], table: Table) -> list[Floats | None]:
    return [_sample_integers(table, column) for column in columns]


def _sample_integers(table: Table, column: int) -> Floats | None:
    """Return the column's smallest values, or None if a cell is not an integer."""
    try:
        values = dense(table.numbers([column]))[:, 0]
    except Invalid:
        return None
    values = values[~np.isnan(values)]
    return _select_smallest(values) if (values == values.round()).all() else None


def _merge_samples(earlier: list[Floats | None], later: list[Floats | None]) -> list[Floats | None]:
    return [
        None if left is None or right is None else _select_smallest(np.concatenate([left, right]))
        for left, right in zip(earlier, later, strict=True)
    ]


def _select_smallest(values: Floats) -> Floats:
    if len(values) <= MAX_COMPARED_VALUES:
        return values
    return np.partition(values, MAX_COMPARED_VALUES)[:MAX_COMPARED_VALUES].copy()
