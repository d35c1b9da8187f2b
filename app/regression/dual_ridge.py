"""Wide ridge from the inner products K of the rows. A fold predicts K_test (K_train + l2)⁻¹ y."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..arrays import Floats, Indices
from .design import RowDesign
from .problem import Problem
from .ridge import is_graded, shrunk_rank

CHUNK_CELLS = 100_000
# Below this share of the largest, an eigenvalue of a product has too few digits; below the second, none.
RELIABLE, NULL = 1e-7, 1e-14


@dataclass(frozen=True)
class RowSpectrum:
    """K = vectors · values · vectorsᵀ, without its null directions. G has the same eigenvalues."""

    problem: Problem
    values: Floats
    vectors: Floats  # a row per row of the design

    def solve(self, target: int, l2: Floats) -> Floats:
        design = self.problem.design
        assert isinstance(design, RowDesign)

        def invert(right: Floats) -> Floats:
            solved: Floats = (right @ self.vectors / (self.values + l2[:, None])) @ self.vectors.T
            return solved

        return _refined(self.problem, invert, target, l2)

    def degrees_of_freedom(self, l2: Floats) -> Floats:
        return shrunk_rank(self.values, l2)


def row_spectrum_of(problem: Problem, products: Floats) -> RowSpectrum | None:
    """None if digits would be lost."""
    assert isinstance(problem.design, RowDesign)
    weights = problem.design.summary.block.weights
    found = _decompose(problem, products, weights, (products.diagonal() * weights).max())
    if found is None:
        return None
    vectors = np.zeros((len(weights), len(found[0])))
    vectors[weights > 0] = found[1]
    return RowSpectrum(problem, found[0], vectors)


def row_products(problem: Problem) -> Floats:
    """(x − centres) B⁻¹ (x − centres)ᵀ for all rows, even of zero weight. B holds the penalty's weights."""
    design = problem.design
    assert isinstance(design, RowDesign)
    count, scales = len(design.root_weights), design.usable / np.sqrt(problem.l2_weights)
    if design.sparse:
        scaled, centres = design.x.multiply(scales).tocsr(), design.centres * scales
        overlaps = scaled @ centres - centres @ centres / 2
        return np.asarray((scaled @ scaled.T).toarray() - overlaps - overlaps[:, None])
    upper, size = np.zeros((count, count), order="F"), max(CHUNK_CELLS // count, 256)
    for start in range(0, design.width, size):
        columns = slice(start, start + size)
        chunk = design.x[:, columns] - design.centres[columns]
        chunk *= scales[columns]
        linalg.blas.dsyrk(1.0, chunk.T, 1.0, upper, trans=True, overwrite_c=True)
    return np.asarray(upper + np.triu(upper, 1).T)


def coefficients_at(problem: Problem, products: Floats, target: int, l2: float) -> Floats | None:
    """β = B⁻¹Fᵀ(K + l2)⁻¹y as one row, with a step of refinement. None if digits would be lost."""
    design = problem.design
    assert isinstance(design, RowDesign)
    shifted = products * design.root_weights * design.root_weights[:, None]
    if l2 <= RELIABLE * np.abs(shifted).sum(axis=1).max():
        return None
    shifted[np.diag_indices(len(shifted))] += l2
    factor = linalg.cho_factor(shifted, check_finite=False)
    return _refined(
        problem, lambda right: linalg.cho_solve(factor, right.T, check_finite=False).T, target, np.array([l2])
    )


def _refined(problem: Problem, invert: Callable[[Floats], Floats], target: int, l2: Floats) -> Floats:
    """A row of coefficients per l2, where `invert` multiplies rows by each (K + l2)⁻¹."""
    design = problem.design
    assert isinstance(design, RowDesign)
    y = design.targets[target, None]
    duals = invert(y)
    beta = design.correlate(duals) / problem.l2_weights
    rest = y - design.fitted(np.arange(design.width), beta) - l2[:, None] * duals
    beta += design.correlate(invert(rest)) / problem.l2_weights
    return beta


def held_out_residuals(
    problem: Problem, products: Floats, weights: Floats, test: Indices, l2: Floats
) -> Floats | None:
    """Alphas × rows × targets, training on the rows with these weights. None if digits would be lost."""
    design, train = problem.design, np.flatnonzero(weights)
    assert isinstance(design, RowDesign)
    y, shares, roots = design.summary.block.y, weights / weights.sum(), np.sqrt(weights[train])
    size = (products.diagonal() * weights).max()
    if design.fit_intercept:
        products = products - shares @ products
        products -= (products @ shares)[:, None]
        y = y - y[train[0]]
        y -= shares @ y
    found = _decompose(problem, products, weights, size)
    if found is None:
        return None
    values, vectors = found[0], found[1] * roots[:, None]
    duals = (vectors.T @ y[train]) / (values + l2[:, None])[:, :, None]
    residuals: Floats = y[test] - products[np.ix_(test, train)] @ vectors @ duals
    return residuals


def _decompose(
    problem: Problem, products: Floats, weights: Floats, size: float
) -> tuple[Floats, Floats] | None:
    """Eigenvalues and vectors of K on the weighted rows, whose rounding is that of `size` or more."""
    design, train = problem.design, np.flatnonzero(weights)
    roots = np.sqrt(weights[train])
    values, vectors = linalg.eigh(
        products[np.ix_(train, train)] * roots * roots[:, None], driver="evd", check_finite=False
    )
    size = max(size, values[-1])
    kept = values > RELIABLE * size
    if kept.sum() < len(train) - design.fit_intercept:
        graded = is_graded((design.norms / np.sqrt(problem.l2_weights))[design.usable])
        if graded or (values[~kept] > NULL * size).any():
            return None
    return values[kept], vectors[:, kept]
