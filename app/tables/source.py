"""All rows of one input, in parts that are in memory or on disk, and the one way to pass over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from operator import add, attrgetter
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from ..arrays import Indices, Mask
from .header import Header
from .table import Table

Result = TypeVar("Result")
# Decoded rows past this size go to disk.
MEMORY_BYTES = 128 * 2**20
_ROOM_CELLS = 2**22
_COUNT = attrgetter("count")


class Engine(Protocol):
    def __call__(
        self, tasks: Sequence[Callable[[], Result]], merge: Callable[[Result, Result], Result], stored: bool
    ) -> Result:
        """Runs a task per part and merges the results in order. `stored` says that the parts are on disk."""


def run_here(
    tasks: Sequence[Callable[[], Result]], merge: Callable[[Result, Result], Result], stored: bool
) -> Result:
    return reduce(merge, (task() for task in tasks))


# A frozen dataclass is three times slower to make, which a prediction of one row would feel.
@dataclass(slots=True)
class Part:
    """One table in memory, or a picklable way to read tables from disk."""

    rows: Table | Callable[[], Iterable[Table]]
    count: int

    def tables(self) -> Iterable[Table]:
        return self.rows() if callable(self.rows) else [self.rows]

    def changed(self, change: Callable[["Part"], Iterable[Table]], count: int) -> "Part":
        """At once in memory, and at each reading from disk."""
        if isinstance(self.rows, Table):
            return Part(next(iter(change(self))), count)
        return Part(partial(change, self), count)


@dataclass(slots=True)
class Source:
    header: Header
    parts: Sequence[Part]
    engine: Engine = run_here
    # `Table.count_cells` of all rows, where it is known without a pass.
    cell_counts: Indices | None = None

    @staticmethod
    def of(table: Table, header: Header | None = None) -> "Source":
        return Source(header or Header.of(table), [Part(table, len(table))])

    def __len__(self) -> int:
        return sum(map(_COUNT, self.parts))

    def tables(self) -> Iterator[Table]:
        return chain.from_iterable(map(Part.tables, self.parts))

    def count_cells(self) -> Indices:
        return self.reduce(_count_cells, add) if self.cell_counts is None else self.cell_counts

    def reduce(self, read: Callable[[Table], Result], merge: Callable[[Result, Result], Result]) -> Result:
        return self.reduce_labelled(partial(_unlabelled, read), merge, None)

    def reduce_labelled(
        self,
        read: Callable[[Table, int, Indices | None], Result],
        merge: Callable[[Result, Result], Result],
        labels: Indices | None,
    ) -> Result:
        """`read` also gets the place of the table's first row, and the table's share of `labels`."""
        tasks = [
            partial(_read_part, part, read, merge, rows.start, None if labels is None else labels[rows])
            for part, rows in self._spans()
        ]
        return self.engine(tasks, merge, not isinstance(self.parts[0].rows, Table))

    def select(self, kept: Mask) -> "Source":
        """These rows only, of which there is at least one."""
        if kept.all():
            return self
        parts = [
            part if count == part.count else part.changed(partial(_selected, kept[rows]), count)
            for part, rows in self._spans()
            if (count := int(np.count_nonzero(kept[rows])))
        ]
        return replace(self, parts=parts, cell_counts=None)

    def blank(self, markers: Sequence[str]) -> "Source":
        if not markers:
            return self
        parts = [part.changed(partial(_blanked, markers), part.count) for part in self.parts]
        return replace(self, parts=parts, cell_counts=None)

    def with_room_for(self, more_columns: int) -> "Source":
        """In tables that are short enough to be given so many more columns, as derived features are."""
        size = _ROOM_CELLS // more_columns if more_columns else len(self)
        if all(part.count <= size for part in self.parts):
            return self
        return replace(self, parts=[Part(partial(_pieces, size, part), part.count) for part in self.parts])

    def _spans(self) -> Iterator[tuple[Part, slice]]:
        start = 0
        for part in self.parts:
            yield part, slice(start, start + part.count)
            start += part.count


def gather(
    tables: Iterable[Table], folder: Path | None, memory_bytes: int = MEMORY_BYTES, *, counted: bool = False
) -> Source:
    """Holds the tables of a file in memory or, once they outgrow it, all in `folder`.

    `counted` counts their cells while they are at hand, which saves training a pass.
    """
    parts: list[Part] = []
    size = written = 0
    counts: list[Indices] = []

    def write(end: int, home: Path) -> None:
        nonlocal written
        while written < end:
            parts[written] = _write(parts[written], home / str(written))
            written += 1

    # A table is written while the next one is decoded.
    with ThreadPoolExecutor(1) as thread:
        writing = None
        for table in tables:
            if not parts:
                header = Header.of(table)
            if counted:
                counts = [sum(counts, table.count_cells())]
            parts.append(Part(table, len(table)))
            size += table.nbytes
            if writing:
                writing.result()
            if folder and size >= memory_bytes:
                writing = thread.submit(write, len(parts), folder)
        if writing:
            writing.result()
    return Source(
        header, [part for part in parts if part.count] or parts[:1], cell_counts=counts[0] if counts else None
    )


def split_table(table: Table, max_rows: int) -> Iterable[Table]:
    row_count = len(table)
    if row_count <= max_rows:
        return (table,)
    starts = range(0, row_count, max_rows)
    return (table.take(np.arange(start, min(start + max_rows, row_count))) for start in starts)


def stored_part(path: Path, first_row: int, count: int) -> Part:
    return Part(partial(_read_stored, path, first_row), count)


def _write(part: Part, stem: Path) -> Part:
    from .files.parts import write_part

    (table,) = part.tables()
    return stored_part(write_part(table, stem), int(table.row_numbers[0]) if part.count else 1, part.count)


def _read_stored(path: Path, first_row: int) -> list[Table]:
    from .files.parts import read_part

    return [read_part(path, first_row)]


def _read_part(
    part: Part,
    read: Callable[[Table, int, Indices | None], Result],
    merge: Callable[[Result, Result], Result],
    start: int,
    labels: Indices | None,
) -> Result:
    def results() -> Iterator[Result]:
        done = 0
        for table in part.tables():
            yield read(table, start + done, None if labels is None else labels[done : done + len(table)])
            done += len(table)

    return reduce(merge, results())


def _unlabelled(read: Callable[[Table], Result], table: Table, start: int, labels: Indices | None) -> Result:
    return read(table)


def _count_cells(table: Table) -> Indices:
    return table.count_cells()


def _selected(kept: Mask, part: Part) -> Iterator[Table]:
    done = 0
    for table in part.tables():
        rows = np.flatnonzero(kept[done : done + len(table)])
        done += len(table)
        if len(rows):
            yield table.take(rows)


def _pieces(size: int, part: Part) -> Iterator[Table]:
    return chain.from_iterable(split_table(table, size) for table in part.tables())


def _blanked(markers: Sequence[str], part: Part) -> Iterator[Table]:
    return (table.blank(markers) for table in part.tables())
