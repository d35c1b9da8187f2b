"""Kernels on the columns of a matrix that is stored by rows."""

import numpy as np

from ..arrays import Floats, Indices
from .jit import INDICES, MATRIX, OUT_MATRIX, VECTOR, kernel


@kernel(MATRIX, VECTOR, reorder=False)
def column_moments(x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Shift, offset and centred sum of squares. The shift is the heaviest row, so it is no outlier."""
    shift = x[weights.argmax()].copy()
    sums, squares = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for row in range(len(x)):
        weight, values = weights[row], x[row]
        for column in range(x.shape[1] if weight > 0 else 0):
            difference = values[column] - shift[column]
            sums[column] += weight * difference
            squares[column] += weight * difference * difference
    offset = sums / weights.sum()
    return shift, offset, np.maximum(squares - sums * offset, 0.0)


@kernel(OUT_MATRIX, VECTOR, VECTOR, VECTOR)
def uncentre(products: Floats, totals: Floats, centres: Floats, norms: Floats) -> None:
    """products −= totals ⊗ centres, with exact zeros for constant columns."""
    for row in range(len(products)):
        values, total = products[row], totals[row]
        for column in range(len(centres)):
            values[column] = values[column] - total * centres[column] if norms[column] > 0 else 0.0


@kernel(MATRIX, VECTOR, VECTOR, VECTOR, INDICES, INDICES, OUT_MATRIX, reorder=False)
def gather(
    x: Floats, centres: Floats, norms: Floats, roots: Floats, features: Indices, places: Indices, out: Floats
) -> None:
    """out[place] = roots · (x[:, feature] − centre), with exact zeros for constant columns."""
    # A few rows at a time, so that both the rows read and the lines written stay in the cache.
    for first in range(0, len(x), 16):
        rows, row_roots = x[first : first + 16], roots[first : first + 16]
        for position, feature in enumerate(features):
            target, centre, kept = out[places[position], first:], centres[feature], norms[feature] > 0
            for row in range(len(rows)):
                target[row] = row_roots[row] * (rows[row, feature] - centre) * kept


@kernel(MATRIX, INDICES, INDICES, VECTOR)
def combine(x: Floats, rows: Indices, features: Indices, coefficients: Floats) -> Floats:
    """x[rows][:, features] @ coefficients, without the two copies."""
    sums = np.empty(len(rows))
    for position, row in enumerate(rows):
        values, total = x[row], 0.0
        for place in range(len(features)):
            total += coefficients[place] * values[np.uint64(features[place])]
        sums[position] = total
    return sums
