"""Empty rows in CSV files and sheets, where they may be spacing or rows without values."""

import numpy as np
import pyarrow as pa

from ..arrow_columns import empty_rows
from ..buffers import to_arrow
from ..table import Expected


class EmptyRowFilter:
    """Drops the empty rows of a file's consecutive blocks, except those that `expected` keeps."""

    def __init__(self, expected: Expected, column_count: int) -> None:
        self.keeps_rows = expected.keeps_empty_rows
        # To a model that imputes, and in a single column, an empty first row is already a row of data.
        self.keeps_leading_rows = self.keeps_rows and (expected.imputes or column_count == 1)
        self.has_kept_rows = False
        # The empty rows since the last row of data. They are kept only if another one follows.
        self.pending_count = 0
        # The empty rows that were dropped before the first row of data, if later ones are kept.
        self.leading_count = 0
        self._has_started = self.keeps_leading_rows

    def filter_rows(self, columns: list[pa.Array]) -> list[pa.Array]:
        is_empty = empty_rows(columns)
        if not is_empty.any() and not self.pending_count:
            self._has_started |= bool(len(is_empty))
            return columns
        if not self.keeps_rows:
            return [column.filter(to_arrow(~is_empty)) for column in columns]
        filled = np.flatnonzero(~is_empty)
        if not self._has_started:
            self.leading_count += int(filled[0]) if len(filled) else len(is_empty)
        if not len(filled):
            self.pending_count += len(is_empty) * self._has_started
            return [column[:0] for column in columns]
        start, stop = 0 if self._has_started else int(filled[0]), int(filled[-1]) + 1
        kept = [
            pa.concat_arrays([pa.nulls(self.pending_count, column.type), column[start:stop]])
            for column in columns
        ]
        self.has_kept_rows |= len(kept[0]) > len(filled)
        self._has_started, self.pending_count = True, len(is_empty) - stop
        return kept


def insert_null_rows(columns: list[pa.Array], positions: list[int]) -> list[pa.Array]:
    if not positions:
        return columns
    is_filled = np.ones(len(columns[0]) + len(positions), bool)
    is_filled[positions] = False
    indices = to_arrow(np.cumsum(is_filled) - is_filled, is_filled)
    return [column.take(indices) for column in columns]
