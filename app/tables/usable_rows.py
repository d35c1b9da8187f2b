"""Which rows can be learnt from or scored: not empty or weightless ones, and those with gaps as told."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from operator import add

import numpy as np

from ..arrays import Floats, Mask, dense
from ..errors import Invalid, quote
from ..schemas.replies import Notice
from .binding import Binding
from .encoder import Encoder, gap_error
from .matrix_table import where
from .source import Source
from .table import Cell, Table

MAX_LISTED_COLUMNS = 200


def weights_of(table: Table, column: int | None) -> Floats:
    return (
        np.ones(len(table)) if column is None else np.ascontiguousarray(dense(table.numbers([column]))[:, 0])
    )


def read_weights(table: Table, column: int) -> Floats:
    """Return the weights, NaN where missing, and reject a negative one."""
    weights = weights_of(table, column)
    for row in np.flatnonzero(weights < 0):
        raise Invalid(
            "negative_weight",
            f"The weight {quote(table.names[column])} is negative in row {table.row_numbers[row]}. "
            "Give 0 or more.",
        )
    return weights


def without_empty_rows(source: Source) -> Source:
    """Whatever `missing` says. If no other row is there, their gaps are left to be named."""
    if source.cell_counts is not None and not source.cell_counts[Cell.EMPTY].all():
        return source
    empty = np.concatenate(source.reduce(_empty_rows, add))
    return source if empty.all() else source.select(~empty)


def with_weight(source: Source, column: int | None) -> Source:
    """Without the rows of zero weight."""
    if column is None:
        return source
    return _select(
        source, partial(_has_weight, column), "Every row has zero weight. Give some a positive one."
    )


def without_gaps(source: Source, encoder: Encoder, binding: Binding) -> Source:
    """Without the rows that `missing` drops. Under "error" any gap raises."""
    detail = 'Every row has a gap. Leave out the columns with most gaps, or set `missing` to "impute".'
    if encoder.encoding.missing == "impute":
        detail = "No row has a target."
    return _select(source, partial(_is_complete, encoder, binding), detail)


def build_dropped_warnings(row_count: int, kept_count: int) -> list[Notice]:
    message = f"{row_count - kept_count:,} of {row_count:,} rows were left out for their missing values."
    return [Notice(code="rows_dropped", message=message)] if kept_count < row_count else []


def build_imputed_warnings(counts: Mapping[str, int]) -> list[Notice]:
    if not counts:
        return []
    listed = ", ".join(
        f"{count:,} in {quote(name)}" for name, count in islice(counts.items(), MAX_LISTED_COLUMNS)
    )
    if len(counts) > MAX_LISTED_COLUMNS:
        listed += f", and some in {len(counts) - MAX_LISTED_COLUMNS:,} more columns"
    return [Notice(code="imputed", message=f"Missing values were imputed: {listed}.")]


def _select(source: Source, keeps: Callable[[Table], list[Mask]], if_none: str) -> Source:
    kept = np.concatenate(source.reduce(keeps, add))
    if not kept.any():
        raise Invalid("no_rows", if_none)
    return source.select(kept)


def _empty_rows(table: Table) -> list[Mask]:
    return [np.zeros(len(table), bool) if table.finite else table.empty_rows()]


def _has_weight(column: int, table: Table) -> list[Mask]:
    return [read_weights(table, column) != 0]


def _is_complete(encoder: Encoder, binding: Binding, table: Table) -> list[Mask]:
    complete, missing = np.ones(len(table), bool), encoder.encoding.missing
    if table.finite:
        return [complete]

    def drop(name: str, rows: Mask) -> None:
        if missing == "error" and rows.any():
            raise gap_error(name, table.row_numbers[rows.argmax()], training=True)
        complete[rows] = False

    for column in [*binding.targets, *([] if binding.weight is None else [binding.weight])]:
        drop(table.names[column], np.isnan(weights_of(table, column)))
    if missing != "impute":
        rows, columns = where(encoder.read_inputs(table, binding), np.isnan)
        if len(rows):
            drop(encoder.numeric_inputs[columns[0]], np.bincount(rows, minlength=len(table)) > 0)
        for column in binding.categories:
            drop(table.names[column], np.asarray(table.codes(column, len)) == 0)
    return [complete]
