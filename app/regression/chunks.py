"""Dense rows as √w · [1, x − shift, y − shift], a few at a time, so that the copy stays in the cache."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Columns, Floats, Indices, is_sparse
from .jit import INDICES, INT, MATRIX, OUT_MATRIX, VECTOR, floats_at, kernel, prefetch
from .products import LANES, add_products, padded_zeros
from .rows import Block

# A chunk for `add_products` about fills the first cache. Fewer rows would not repay the loading of its sums.
CHUNK_CELLS, LEAST_ROWS, MOST_ROWS = 4_096, 12 * LANES, 128
# The rows of a fold are scattered, so the processor cannot guess which comes next.
ROWS_AHEAD, PREFETCHED_COLUMNS = 8, 128
# From this width on, `add_products` runs long enough to fetch the whole of the next chunk.
FETCHING_COLUMNS = 10 * LANES


def shifted_chunks(block: Block, rows: Indices, shift: Floats, size: int) -> Iterator[Floats]:
    """Each chunk is overwritten by the next."""
    buffer = np.empty((min(size, len(rows)), len(shift) + 1))
    for start in range(0, len(rows), size):
        chosen = rows[start : start + size]
        if is_sparse(block.x):
            part = block.take(chosen)
            _shift_rows(part.x.toarray(), part.y, part.weights, np.arange(len(part)), shift, 0, buffer)
        elif isinstance(block.x, Columns):
            _shift_columns(block.x.addresses, block.y, block.weights, chosen, shift, buffer)
        else:
            _shift_rows(block.x, block.y, block.weights, chosen, shift, PREFETCHED_COLUMNS, buffer)
        yield buffer[: len(chosen)]


def narrow_products(block: Block, rows: Indices, shift: Floats) -> Floats:
    """The cross-products of all chunks, in the lower triangle of a padded matrix."""
    columns = len(shift) + 1
    buffer = padded_zeros(min(max(CHUNK_CELLS // columns, LEAST_ROWS), MOST_ROWS), columns)
    sums = padded_zeros(buffer.shape[1], columns)
    if isinstance(block.x, Columns):
        _add_columns(block.x.addresses, block.y, block.weights, rows, shift, buffer, sums)
    else:
        _add_rows(block.x, block.y, block.weights, rows, shift, buffer, sums)
    return sums


@kernel(reorder=False, inline=True)
def _shift_ends(
    y: Floats, weights: Floats, row: np.uint64, shift: Floats, out: Floats, position: int
) -> float:
    """The constant and the targets of one row. Unsigned places spare the test for negative ones."""
    root: float = np.sqrt(weights[row])
    out[position, 0] = root
    for target in range(y.shape[1]):
        place = np.uint64(len(shift) - y.shape[1] + target)
        out[position, place + np.uint64(1)] = root * (y[row, target] - shift[place])
    return root


@kernel(MATRIX, MATRIX, VECTOR, INDICES, VECTOR, INT, OUT_MATRIX, reorder=False)
def _shift_rows(
    x: Floats, y: Floats, weights: Floats, rows: Indices, shift: Floats, prefetched: int, out: Floats
) -> None:
    """As many of `rows` as `out` holds."""
    width = x.shape[1]
    for position in range(min(len(rows), len(out))):
        row, ahead = np.uint64(rows[position]), np.uint64(rows[min(position + ROWS_AHEAD, len(rows) - 1)])
        for column in range(0, min(width + 7, prefetched), 8):
            prefetch(x[ahead], column)
        prefetch(y[ahead], 0)
        prefetch(weights, ahead)
        root = _shift_ends(y, weights, row, shift, out, position)
        for column in range(width):
            out[position, np.uint64(column + 1)] = root * (x[row, column] - shift[column])


@kernel(INDICES, MATRIX, VECTOR, INDICES, VECTOR, OUT_MATRIX, reorder=False)
def _shift_columns(
    addresses: Indices, y: Floats, weights: Floats, rows: Indices, shift: Floats, out: Floats
) -> None:
    """The same from separate columns, four at a time. The last four may repeat one."""
    count, last = min(len(rows), len(out)), len(addresses) - 1
    for position in range(count):
        _shift_ends(y, weights, np.uint64(rows[position]), shift, out, position)
    for first in range(0, last + 1, 4):
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        column_a, column_b = floats_at(addresses[a]), floats_at(addresses[b])
        column_c, column_d = floats_at(addresses[c]), floats_at(addresses[d])
        shift_a, shift_b, shift_c, shift_d = shift[a], shift[b], shift[c], shift[d]
        for position in range(count):
            row, shifted = rows[position], floats_at(out.ctypes.data + out.strides[0] * position)
            root = shifted[0]
            shifted[a + 1], shifted[b + 1] = (
                root * (column_a[row] - shift_a),
                root * (column_b[row] - shift_b),
            )
            shifted[c + 1], shifted[d + 1] = (
                root * (column_c[row] - shift_c),
                root * (column_d[row] - shift_d),
            )


@kernel(MATRIX, MATRIX, VECTOR, INDICES, VECTOR, OUT_MATRIX, OUT_MATRIX, reorder=False)
def _add_rows(
    x: Floats, y: Floats, weights: Floats, rows: Indices, shift: Floats, buffer: Floats, sums: Floats
) -> None:
    size, prefetched = len(buffer), PREFETCHED_COLUMNS if len(shift) < FETCHING_COLUMNS else 0
    upcoming = np.empty(size, np.int64)
    for start in range(0, len(rows), size):
        _shift_rows(x, y, weights, rows[start:], shift, prefetched, buffer)
        for position in range(size):
            upcoming[position] = (
                x.ctypes.data + x.strides[0] * rows[min(start + size + position, len(rows) - 1)]
            )
        add_products(buffer[: len(rows) - start], len(shift) + 1, sums, upcoming, x.shape[1])


@kernel(INDICES, MATRIX, VECTOR, INDICES, VECTOR, OUT_MATRIX, OUT_MATRIX, reorder=False)
def _add_columns(
    addresses: Indices, y: Floats, weights: Floats, rows: Indices, shift: Floats, buffer: Floats, sums: Floats
) -> None:
    size, width = len(buffer), len(addresses)
    # Each entry of `upcoming` stands for a run of one column, and a column may have several.
    # They assume consecutive rows, and are only a hint.
    runs = max(size // width, 1)
    cells, upcoming = -(-size // runs), np.empty(size, np.int64)
    for position in range(size):
        run = position // width % runs
        upcoming[position] = addresses[position % width] + 8 * (rows[0] + cells * run)
    for start in range(0, len(rows), size):
        _shift_columns(addresses, y, weights, rows[start:], shift, buffer)
        upcoming += 8 * size
        add_products(buffer[: len(rows) - start], len(shift) + 1, sums, upcoming, cells)
