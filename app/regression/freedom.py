"""Degrees of freedom along a path: the trace of the hat matrix, without the intercept."""

from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..arrays import Floats, Indices
from ..limits import MAX_GRAM_FEATURES
from .design import RowDesign
from .problem import Problem, Solutions
from .ridge import spectrum_of
from .row_products import RowProducts, suits_row_products
from .solver import Solver

# Keeps a singular Gram matrix of columns of unit norm invertible.
JITTER = 1e-12


def degrees_of_freedom(solver: Solver, alphas: Floats, solutions: Solutions) -> Floats:
    """Of the coefficients that are free to move. NaN where it would cost too much."""
    problem, features, coefficients = solver.problem, solutions.features, solutions.coefficients
    l2 = problem.strengths(alphas)[1]
    if solver.row_spectrum is not None:
        return solver.row_spectrum.degrees_of_freedom(l2)
    if solver.is_plain_ridge:
        return solver.spectrum.degrees_of_freedom(l2)
    free = (
        (coefficients != 0)
        & (coefficients > problem.lower[features])
        & (coefficients < problem.upper[features])
    )
    hat, constraints = _Hat(problem, features), problem.objective.constraints
    if not l2.any() and solutions.multipliers is None:
        most = problem.design.count - problem.design.fit_intercept
        counts = np.asarray(np.minimum(free.sum(axis=1), most), float)
        # An L1 penalty keeps only independent columns, but those that it spares may depend on each other.
        spared = free & (alphas[:, None] * problem.l1_weights[features] == 0)
        ranks: dict[bytes, float] = {}  # Many alphas share their free coefficients.
        for row in np.flatnonzero(spared.sum(axis=1) > 1).tolist():
            if (key := free[row].tobytes()) not in ranks:
                ranks[key] = hat.trace(np.flatnonzero(free[row]), 0.0, np.zeros((0, 0)))
            counts[row] = np.fmin(counts[row], np.round(ranks[key]))
        return counts
    freedom = np.empty(len(alphas))
    for row, chosen in enumerate(free):
        normals = np.zeros((0, chosen.sum()))
        if constraints and solutions.multipliers is not None:
            normals = constraints.matrix[np.ix_(solutions.multipliers[row] != 0, features[chosen])]
        freedom[row] = hat.trace(np.flatnonzero(chosen), l2[row], normals)
    return freedom


class _Hat:
    """Hat matrices of subsets of `features`, which share their products."""

    def __init__(self, problem: Problem, features: Indices) -> None:
        self.problem, self.design, self.features = problem, problem.design, features

    def trace(self, places: Indices, l2: float, normals: Floats) -> float:
        """tr G(G + l2·B)⁻¹ within the null space of the binding constraints' `normals`."""
        design, features = self.design, self.features[places]
        if not len(features):
            return 0.0
        if isinstance(design, RowDesign) and not len(normals):
            if len(features) > design.count and (trace := self._by_rows(features, l2)) is not None:
                return trace
            if len(features) > (min(design.count, 1_000) if design.sparse else design.count):
                if len(features) > MAX_GRAM_FEATURES or design.sparse:
                    return np.nan
                return float(spectrum_of(self.problem.subset(features)).degrees_of_freedom(np.array([l2]))[0])
        ridge = l2 * self.problem.l2_weights[features]
        norms = np.maximum(np.sqrt(design.norms[features] ** 2 + ridge), 1e-100)
        if len(normals):
            normals = normals / norms
            basis = linalg.null_space(normals / np.abs(normals).max(axis=1, keepdims=True, initial=1e-300))
            if not l2 or not basis.size:
                return float(basis.shape[1])
            gram = basis.T @ (self._gram(places) / norms / norms[:, None]) @ basis
            return float(
                np.trace(np.linalg.solve(gram + (basis.T * (ridge / norms**2 + JITTER)) @ basis, gram))
            )
        ridge += JITTER * norms**2
        hessian = self._gram(places)
        hessian[np.diag_indices(len(places))] += ridge
        return len(places) - _weighted_inverse_trace(lapack.dpotrf(hessian.T, overwrite_a=True)[0], ridge)

    def _by_rows(self, features: Indices, l2: float) -> float | None:
        """The same trace, as tr K(K + l2)⁻¹. None if K has too few digits for it."""
        if not (l2 and suits_row_products(self.problem, np.array([l2])) and self.problem.l2_weights.all()):
            return None
        sizes = self.design.norms[features] ** 2 / self.problem.l2_weights[features]
        factor = self._row_products.factor(features, l2) if l2 > 1e-8 * sizes.sum() else None
        return (
            None
            if factor is None
            else len(factor) - _weighted_inverse_trace(factor, np.full(len(factor), l2))
        )

    def _gram(self, places: Indices) -> Floats:
        if len(self.features) > MAX_GRAM_FEATURES:
            return self.design.gram(self.features[places], self.features[places])
        return self._whole_gram[places].take(places, axis=1)

    @cached_property
    def _whole_gram(self) -> Floats:
        return self.design.gram(self.features, self.features)

    @cached_property
    def _row_products(self) -> RowProducts:
        return RowProducts(self.problem, self.problem.l2_weights)


def _weighted_inverse_trace(upper: Floats, weights: Floats) -> float:
    """Σ weightsⱼ · (UᵀU)⁻¹ⱼⱼ"""
    inverse = lapack.dtrtri(upper, overwrite_c=True)[0]
    return float(weights @ np.einsum("ij,ij->i", inverse, inverse))
