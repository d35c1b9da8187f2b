"""A further pass over the rows, in twice the precision, for the digits that cross-products lose."""

from functools import partial

import numpy as np

from ..arrays import Floats, Indices, is_sparse
from .compensated import add_product, scalar_two_sum, two_sum
from .design import EPSILON, Design
from .jit import FLOAT, INDICES, VECTOR, kernel
from .least_squares import LeastSquares
from .problem import Problem
from .rows import Block, Rows

MAX_STEPS = 12


def refine(problem: Problem, rows: Rows, l2: float, start: LeastSquares) -> tuple[Floats, Floats, Floats]:
    """Iterative refinement of least squares. Returns coefficients, intercepts and each target's Σ w r²."""
    design, root = problem.design, start.inverse_root
    centres = design.means if design.fit_intercept else np.zeros(design.width)
    coefficients = start.coefficients.copy()
    intercepts = (design.target_means - coefficients @ centres) * design.fit_intercept
    last_size = np.inf
    for _ in range(MAX_STEPS):
        sums = residual_sums(rows, design, coefficients, intercepts)
        gradients, totals, squares = sums[:, :-2], sums[:, -2] * design.fit_intercept, sums[:, -1]
        whitened = (gradients - l2 * problem.l2_weights * coefficients) @ root
        steps = whitened @ root.T
        size = float(np.abs(steps * design.norms).max(initial=0))
        if size > last_size / 2:
            break
        coefficients += steps
        intercepts += totals / design.weight - steps @ centres
        if not l2:
            squares = squares - np.vecdot(whitened, whitened) - totals**2 / design.weight
        # Each step multiplies the error by about ε · condition, and even the smallest term should be exact.
        smallest = np.abs(coefficients * design.norms).min(initial=np.inf, where=design.usable)
        if size * min(1, 100 * EPSILON * start.condition) <= EPSILON * smallest:
            break
        last_size = size
    return coefficients, intercepts, np.maximum(squares, 0)


def residual_sums(rows: Rows, design: Design, coefficients: Floats, intercepts: Floats) -> Floats:
    """For each target: Σ w r x, where x is centred if there is an intercept, then Σ w r, then Σ w r²."""
    halves = rows.reduce(partial(_block_sums, coefficients, intercepts), _add_halves)
    centres = design.means * design.fit_intercept
    sums = np.array([_centre(high, low, centres) for high, low in zip(*halves, strict=True)])
    # Beside a large mean the intercept is too coarse to bring Σ w r to zero, so the centres must be exact.
    sums[:, :-2] -= sums[:, -2, None] * design.mean_remainders * design.fit_intercept
    return sums


def _block_sums(coefficients: Floats, intercepts: Floats, block: Block) -> Floats:
    """High and low halves, as the sums of two blocks may cancel."""
    x = block.first_features(coefficients.shape[1]).x
    if is_sparse(x):
        cells = x.data, x.indices.astype(np.int64), x.indptr.astype(np.int64)
    else:
        cells = x.reshape(-1), np.zeros(0, np.int64), np.arange(len(x) + 1) * x.shape[1]
    halves = [
        _exact_sums(*cells, np.ascontiguousarray(y), block.weights, np.ascontiguousarray(beta), intercept)
        for y, beta, intercept in zip(block.y.T, coefficients, intercepts, strict=True)
    ]
    return np.stack(halves, axis=1)


def _add_halves(left: Floats, right: Floats) -> Floats:
    high, error = two_sum(left[0], right[0])
    return np.array([high, left[1] + right[1] + error])


@kernel(VECTOR, INDICES, INDICES, VECTOR, VECTOR, VECTOR, FLOAT, reorder=False)
def _exact_sums(
    cells: Floats,
    columns: Indices,
    starts: Indices,
    y: Floats,
    weights: Floats,
    beta: Floats,
    intercept: float,
) -> Floats:
    """Σ w r x, Σ w r and Σ w r² over the rows of a CSR matrix, or without `columns` of a dense one."""
    width, dense = len(beta), len(columns) == 0
    sums = np.zeros((2, width + 2))
    highs, lows = sums[0], sums[1]
    for row in range(len(y)):
        values, places = cells[starts[row] : starts[row + 1]], columns[starts[row] : starts[row + 1]]
        high, low = scalar_two_sum(y[row], -intercept)
        for cell in range(len(values)):
            high, low = add_product(high, low, -values[cell], beta[cell if dense else places[cell]], 0.0)
        residual, low = scalar_two_sum(high, low)
        high, low = add_product(0.0, 0.0, weights[row], residual, low)
        for j in range(len(values) if dense else 0):
            highs[j], lows[j] = add_product(highs[j], lows[j], values[j], high, low)
        for cell, j in enumerate(places):
            highs[j], lows[j] = add_product(highs[j], lows[j], values[cell], high, low)
        highs[width], lows[width] = add_product(highs[width], lows[width], 1.0, high, low)
        highs[width + 1] += high * residual
    return sums


@kernel(VECTOR, VECTOR, VECTOR, reorder=False)
def _centre(highs: Floats, lows: Floats, centres: Floats) -> Floats:
    """Takes centres · Σ w r from Σ w r x, and only then rounds."""
    sums, width = highs + lows, len(centres)
    for j in range(width):
        high, low = add_product(highs[j], lows[j], -centres[j], highs[width], lows[width])
        sums[j] = high + low
    return sums
