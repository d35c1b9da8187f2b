"""One pass over the rows, giving a summary of each fold and a bounded sample of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numba import types

from ..arrays import Columns, Floats, Indices
from .folds import Folds
from .jit import kernel
from .rows import Block, Rows, collect, stack
from .scan import moments_of
from .summary import KeptRows, Moments, Summary, merge, merge_moments

# Cross-products that the folds may hold together. Past it, they are made again from the rows as needed.
HELD_CELLS = 50_000_000
HELD_FOLDS = 100


@dataclass(frozen=True)
class _Scan:
    parts: dict[int, Moments]
    samples: list[Block]

    def merge(self, later: "_Scan") -> "_Scan":
        shared = {
            part: merge_moments(self.parts[part], later.parts[part])
            for part in self.parts.keys() & later.parts
        }
        return _Scan(self.parts | later.parts | shared, self.samples + later.samples)


def holds_parts(rows: Rows, folds: Folds) -> bool:
    room = HELD_CELLS if rows.sparse else max(HELD_CELLS, rows.count * rows.width)
    return folds.parts <= HELD_FOLDS and folds.parts * rows.width**2 <= room


class Partition:
    def __init__(self, rows: Rows, folds: Folds | None, tall: bool, sample_size: int) -> None:
        self.folds, self.tall = folds, tall
        labels = None if folds is None else np.arange(rows.count) if folds.labels is None else folds.labels
        sampled = np.arange(min(rows.count, sample_size))
        if rows.count > sample_size:
            sampled = np.sort(
                np.random.default_rng(0).choice(rows.count, sample_size, replace=False, shuffle=False)
            )
        self.sampled = sampled
        self._held: dict[int, Moments] | None = None
        if tall and (folds is None or holds_parts(rows, folds)):
            scan = rows.reduce(partial(_scan, sampled), _Scan.merge, labels, by_columns=folds is None)
            self._held, self.sample = scan.parts, stack(scan.samples)
        else:
            self._block = replace(collect(rows), folds=labels)
            self.sample = self._block if len(sampled) == rows.count else self._block.take(sampled)
        self.whole = self._summary(0, 1 if folds is None else folds.parts)

    def splits(self) -> Iterator[tuple[int, Summary, Summary]]:
        """Each fold's number, with the summaries of its training rows and its test rows."""
        assert self.folds is not None
        if not self.folds.ordered:
            yield from self._leave_out(0, self.folds.parts, [])
            return
        past = self._summary(0, 1)
        for part in range(1, self.folds.parts):
            test = self._summary(part, part + 1)
            yield part, past, test
            past = merge(past, test)

    def get_test_weights(self) -> Floats:
        """Return the weights of the sampled rows that are tested, fold by fold."""
        if self.folds is None:
            return self.sample.weights
        assert self.sample.folds is not None
        rows = np.argsort(self.sample.folds, kind="stable")
        return self.sample.weights[rows[self.sample.folds[rows] >= self.folds.ordered]]

    def _leave_out(
        self, first: int, end: int, outside: list[Summary]
    ) -> Iterator[tuple[int, Summary, Summary]]:
        """Halving takes k log k merges, and never subtracts, which would lose digits."""
        if end - first == 1:
            yield first, outside[0], self._summary(first, end)
            return
        middle = (first + end) // 2
        yield from self._leave_out(first, middle, [merge(*outside, self._summary(middle, end))])
        yield from self._leave_out(middle, end, [merge(*outside, self._summary(first, middle))])

    def _summary(self, first: int, end: int) -> Summary:
        if self._held is not None:
            return merge(*(self._held[part] for part in range(first, end)))
        block = self._block
        inside = (
            np.ones(len(block), bool) if block.folds is None else (block.folds >= first) & (block.folds < end)
        )
        if self.tall:
            return moments_of(block, np.flatnonzero(inside))
        return KeptRows(replace(block, weights=block.weights * inside, folds=None))


def _scan(sampled: Indices, block: Block) -> _Scan:
    first, end = np.searchsorted(sampled, [block.start, block.start + len(block)])
    whole = end - first == len(block) and not isinstance(block.x, Columns)
    sample = block if whole else block.take(sampled[first:end] - block.start)
    if block.folds is None:
        return _Scan({0: moments_of(block)}, [sample])
    rows, ends = _by_part(block.folds.astype(np.int16, copy=False))
    members = enumerate(np.split(rows, ends))
    return _Scan({part: moments_of(block, own) for part, own in members if len(own)}, [sample])


@kernel(types.int16[::1].copy(readonly=True))
def _by_part(labels: Indices) -> tuple[Indices, Indices]:
    """A counting sort: the rows of one part after another, and where each part ends."""
    places = np.zeros(labels.max() + 2, np.int64)
    for label in labels:
        places[label + 1] += 1
    places, rows = np.cumsum(places), np.empty(len(labels), np.int64)
    for row, label in enumerate(labels):
        rows[places[label]] = row
        places[label] += 1
    return rows, places
