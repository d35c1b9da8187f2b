"""Tables as the blocks of numbers that the solvers read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Indices, Matrix
from ...regression.rows import Block, Rows, RowsInMemory
from ...tables.binding import Binding
from ...tables.encoder import BLOCK_CELLS, Encoded, Encoder, beside
from ...tables.source import Source
from ...tables.table import Table
from ...tables.usable_rows import weights_of

Result = TypeVar("Result")
# Levels are held sparse once they are this many, and nearly all cells would be zeros.
SPARSE_LEVELS, SPARSE_RATIO = 500, 8


@dataclass(frozen=True)
class _Reader:
    encoder: Encoder
    binding: Binding
    sparse: bool
    # The numeric terms that get an indicator of their gaps, after the features.
    gapped: Indices
    by_columns: bool = False

    def blocks(self, table: Table, start: int, folds: Indices | None) -> Iterator[Block]:
        in_place = self.by_columns and not len(self.gapped)
        encoded = (in_place and self.encoder.in_place(table, self.binding)) or self.encoder.encode(
            table, self.binding, "error"
        )
        y = np.ascontiguousarray(self.encoder.targets(table, self.binding))
        weights, indicators = weights_of(table, self.binding.weight), self._indicators(encoded)
        for rows, some in encoded.slices(1 if self.sparse else self.encoder.width):
            x = self.encoder.features(some, sparse=self.sparse)
            if indicators is not None:
                x = beside(x, indicators[rows] if self.sparse else indicators[rows].toarray())
            yield Block(x, y[rows], weights[rows], start + rows.start, None if folds is None else folds[rows])

    def reduce(
        self,
        read: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        table: Table,
        start: int,
        folds: Indices | None,
    ) -> Result:
        return reduce(merge, map(read, self.blocks(table, start, folds)))

    def _indicators(self, encoded: Encoded) -> Matrix | None:
        if not len(self.gapped):
            return None
        rows, columns = encoded.gaps or (np.zeros(0, int), np.zeros(0, int))
        places = (rows, np.searchsorted(self.gapped, columns))
        return csr_array((np.ones(len(rows)), places), (encoded.numbers.shape[0], len(self.gapped)))


@dataclass(frozen=True)
class _StreamedRows:
    source: Source
    reader: _Reader
    count: int
    width: int
    sparse: bool

    def reduce(
        self,
        read: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        folds: Indices | None = None,
        *,
        by_columns: bool = False,
    ) -> Result:
        reader = replace(self.reader, by_columns=by_columns)
        return self.source.reduce_labelled(partial(reader.reduce, read, merge), merge, folds)


def rows_of(source: Source, encoder: Encoder, binding: Binding, gapped: Indices | None = None) -> Rows:
    levels = encoder.width - len(encoder.numeric_terms)
    sparse = source.header.sparse or (
        levels > SPARSE_LEVELS and encoder.width > SPARSE_RATIO * len(encoder.encoding.terms)
    )
    reader = _Reader(encoder, binding, sparse, np.zeros(0, int) if gapped is None else gapped)
    width = encoder.width + len(reader.gapped)
    if (
        len(source.parts) == 1
        and isinstance(table := source.parts[0].rows, Table)
        and len(table) * width <= BLOCK_CELLS
    ):
        # A small fit reads its rows several times, and encodes them once.
        (block,) = reader.blocks(table, 0, None)
        return RowsInMemory(block)
    return _StreamedRows(source, reader, len(source), width, sparse)
