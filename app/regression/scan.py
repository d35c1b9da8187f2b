"""The one pass over a block of rows that yields its moments."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from ..arrays import Floats, Indices, Matrix, dense, is_sparse
from ..limits import MAX_GRAM_FEATURES
from .chunks import narrow_products, shifted_chunks
from .jit import INDICES, MATRIX, OUT_MATRIX, VECTOR, kernel
from .products import LANES
from .rows import Block, Rows
from .summary import Moments, tolerating_overflow, triangle

# Rows per BLAS call: the shifted copy stays in cache, and the call is long enough to run at full speed.
CHUNK_ROWS = 384
# Up to this width, `add_products` is faster than BLAS.
NARROW_COLUMNS = 56 * LANES
# A cache line of the mirror image is filled at once.
MIRRORED_ROWS = 8
SMALL_WIDTH = 256
SPARSE_WIDTH = 1_000
# From this many sparse rows to a column, a search gains by summing them once.
SEARCHED_ROWS_PER_COLUMN = 20


def suits_moments(rows: Rows, penalised: bool, *, searching: bool = False) -> bool:
    """Whether cross-products serve better than the rows themselves."""
    many_passes = searching and rows.count >= SEARCHED_ROWS_PER_COLUMN * rows.width
    widest = SPARSE_WIDTH if rows.sparse and penalised and not many_passes else MAX_GRAM_FEATURES
    return rows.width <= min(max(rows.count, SMALL_WIDTH), widest)


@tolerating_overflow
def moments_of(block: Block, rows: Indices | None = None, *, precise: bool = False) -> Moments:
    """The moments of a block, or of some of its rows. `precise` adds a QR factor."""
    chosen = np.arange(len(block)) if rows is None else rows
    probe = block.take(chosen[:: max(1, len(chosen) // 32)])
    cells = np.concatenate([dense(probe.x), probe.y], axis=1)
    shift = _rough_mean(cells, probe.weights)
    # A shift fills a sparse column, so only those that are mostly filled get one.
    shifted = 2 * np.count_nonzero(cells, axis=0) > len(cells) if is_sparse(block.x) else True
    moments = _shifted_moments(block, chosen, shift * shifted)
    # Centring cancels weight · offset² from the diagonal, so a poor shift costs digits.
    if (poor := moments.weight * moments.offset**2 > 100 * moments.cross.diagonal()).any():
        moments = _shifted_moments(block, chosen, moments.means * (shifted | poor))
    if not precise:
        return moments
    factor = np.empty((0, len(moments.shift) + 1))
    for chunk in shifted_chunks(block, chosen, moments.means, max(CHUNK_ROWS, 4 * len(moments.shift))):
        factor = triangle(np.vstack([factor, chunk]))
    # The first column is the constant, so what lies below its row is the factor of the centred rest.
    return replace(moments, precise_factor=factor[1:, 1:])


def shift_full_columns(x: Matrix, weights: Floats) -> tuple[Matrix, Floats]:
    """Takes a rough mean from the columns of a CSR matrix that are mostly filled.

    The other columns have a mean no larger than their deviation, and can be centred implicitly without loss.
    """
    filled = np.bincount(x.indices, np.repeat(weights, np.diff(x.indptr)), minlength=x.shape[1])
    full = np.flatnonzero(filled > weights.sum() / 2)
    shift = np.zeros(x.shape[1])
    if not len(full):
        return x, shift
    shift[full] = _rough_mean(x[:, full].toarray(), weights)
    if (np.bincount(x.indices, minlength=x.shape[1])[full] == x.shape[0]).all():
        # SciPy sorts indices in place, so they cannot be shared.
        return sparse.csr_array((x.data - shift[x.indices], x.indices.copy(), x.indptr), x.shape), shift
    return x - sparse.kron(np.ones((x.shape[0], 1)), sparse.csr_array(shift[None]), format="csr"), shift


def _rough_mean(values: Floats, weights: Floats) -> Floats:
    """Exact for a constant column, which therefore centres to exact zeros."""
    anchor = values[weights.argmax()]
    mean: Floats = anchor + (weights / weights.sum()) @ (values - anchor)
    return mean


def _shifted_moments(block: Block, rows: Indices, shift: Floats) -> Moments:
    columns, x = len(shift) + 1, block.x
    if is_sparse(x):
        sums = np.zeros((columns, columns))
        places = (np.asarray(x.indices, np.int64), np.asarray(x.indptr, np.int64))
        _add_sparse_products(x.data, *places, block.y, block.weights, rows, shift, sums)
    elif columns <= NARROW_COLUMNS:
        sums = narrow_products(block, rows, shift)
    else:
        sums = np.zeros((columns, columns))
        for chunk in shifted_chunks(block, rows, shift, CHUNK_ROWS):
            blas.dsyrk(1.0, chunk.T, 1.0, sums.T, lower=False, overwrite_c=True)
    return _centred(sums, shift, block, rows)


def _centred(products: Floats, shift: Floats, block: Block, rows: Indices) -> Moments:
    """From the lower triangle of the weighted cross-products of [1, X − shift, Y − shift]."""
    weight, cross = float(products[0, 0]), np.empty((len(shift), len(shift)))
    offset = products[1 : len(shift) + 1, 0] / weight
    _centre(products, offset, cross)
    log_weight = float(np.log(block.weights[rows]).sum()) if block.is_weighted else 0.0
    return Moments(len(rows), weight, log_weight, shift, offset, cross, block.x.shape[1])


@kernel(MATRIX, VECTOR, OUT_MATRIX, reorder=False)
def _centre(products: Floats, offset: Floats, cross: Floats) -> None:
    size = len(offset)
    for top in range(0, size, MIRRORED_ROWS):
        for column in range(top, size):
            for row in range(top, min(top + MIRRORED_ROWS, column + 1)):
                value = products[column + 1, row + 1] - products[0, 0] * offset[row] * offset[column]
                cross[row, column] = cross[column, row] = 0 if row == column and value < 0 else value


@kernel(VECTOR, INDICES, INDICES, MATRIX, VECTOR, INDICES, VECTOR, OUT_MATRIX, reorder=False)
def _add_sparse_products(
    cells: Floats,
    columns: Indices,
    starts: Indices,
    y: Floats,
    weights: Floats,
    rows: Indices,
    shift: Floats,
    sums: Floats,
) -> None:
    """A row's entries are the constant, the shifted columns and the targets, and then its other cells."""
    width, size = len(shift) - y.shape[1], len(shift) + 1
    places, values, slots = np.zeros(size, np.int64), np.ones(size), np.zeros(size, np.int64)
    n_filled = 1
    for column in range(len(shift)):
        if shift[column] or column >= width:
            places[n_filled], slots[column] = column + 1, n_filled
            n_filled += 1
    for row in rows:
        count = n_filled
        for slot in range(1, n_filled):
            column = places[slot] - 1
            values[slot] = (y[row, column - width] if column >= width else 0.0) - shift[column]
        for cell in range(starts[row], starts[row + 1]):
            if slots[columns[cell]]:
                values[slots[columns[cell]]] += cells[cell]
            else:
                places[count], values[count] = columns[cell] + 1, cells[cell]
                count += 1
        for first in range(count):
            place, weighted = places[first], weights[row] * values[first]
            for second in range(first, count):
                sums[max(place, places[second]), min(place, places[second])] += weighted * values[second]
