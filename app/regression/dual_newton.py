"""More features in use than there are rows: Newton's method on the residual.

A residual r implies β(r) = clip(soft(Fᵀr, l1·a) / (l2·b)), and the optimum has r = y − Fβ(r). That is the
gradient of a convex function and is piecewise linear, so a full step that stays on one piece solves it.
"""

import numpy as np
from scipy.linalg import lapack

from ..arrays import Floats, Indices, Mask
from .certificate import reference_gradient, unit_norms, worst_violations
from .descent import TOLERANCE
from .design import RowDesign, spread
from .problem import Problem, Solutions
from .row_products import RowProducts

MAX_STEPS, MAX_CHECKS, MAX_REFINEMENTS = 200, 20, 6
# Features whose gradient is expected within this share of their threshold are taken along.
NEAR = 0.85
# Each refinement leaves about this share of the error that a tether causes.
TETHER = 1e-4
# Without an L2 penalty, every feature is tethered by this share of its own curvature.
# Less takes more Newton steps, and more takes more rounds.
LASSO_TETHER = 3e-4


def newton_path(problem: Problem, target: int, alphas: Floats, beta: Floats) -> list[Solutions]:
    """A solution per descending alpha, from the start `beta`, for as long as l2 leaves enough digits."""
    design, ridged = problem.design, problem.strengths(alphas)[1].any()
    weights = _positive_weights(problem) if ridged else LASSO_TETHER * unit_norms(problem) ** 2
    products = RowProducts(problem, weights)
    assert isinstance(design, RowDesign)
    reference, support = reference_gradient(problem, target), np.flatnonzero(beta)
    residual = previous = design.targets[target] - design.fitted(support, beta[None, support])[0]
    gradient, parts = design.correlate(residual[None])[0], []
    candidates = _Candidates(problem, target, products)
    for index, (l1, l2) in enumerate(zip(*problem.strengths(alphas), strict=True)):
        stride = 0.0
        if index > 1 and alphas[index - 2] > alphas[index - 1]:
            stride = min((alphas[index - 1] - alphas[index]) / (alphas[index - 2] - alphas[index - 1]), 1)
        previous, residual = residual, residual + stride * (residual - previous)
        thresholds, worst = l1 * problem.l1_weights, np.full(1, np.inf)
        for _ in range(MAX_CHECKS):
            if not candidates.covers((np.abs(gradient) >= thresholds) | (beta != 0) | candidates.forced):
                candidates.choose((np.abs(gradient) >= NEAR * thresholds) | (beta != 0) | candidates.forced)
            elif worst[0] <= TOLERANCE * reference:
                break
            if (found := candidates.solve(beta, residual, l1, l2)) is None:
                break
            beta, residual = found
            gradient, support = design.correlate(residual[None])[0], np.flatnonzero(beta)
            worst = worst_violations(
                problem, gradient[None], support, beta[None, support], alphas[index, None]
            )
        if not worst[0] <= TOLERANCE * reference:
            break
        parts.append(Solutions(support, beta[None, support], kkt=worst / reference))
    return parts


def _positive_weights(problem: Problem) -> Floats:
    """An unpenalised feature gets a slight L2 weight, as a tether to its last value and not to zero."""
    weights, squares = problem.l2_weights, unit_norms(problem) ** 2
    penalised = weights > 0
    return np.where(penalised, weights, TETHER * squares / (squares[penalised] / weights[penalised]).sum())


class _Candidates:
    """The features that may be other than zero, with their columns of F as rows."""

    def __init__(self, problem: Problem, target: int, products: RowProducts) -> None:
        self.problem, self.products, self.design = problem, products, products.design
        self.y, self.forced = self.design.targets[target], (problem.lower > 0) | (problem.upper < 0)
        self.choose(self.forced)

    def covers(self, wanted: Mask) -> bool:
        return not (wanted & ~self._chosen).any()

    def choose(self, wanted: Mask) -> None:
        self._chosen, self.features = wanted, np.flatnonzero(wanted)
        self.columns = self.design.transposed(self.features)
        self.lower, self.upper = self.problem.lower[self.features], self.problem.upper[self.features]

    def solve(self, last: Floats, residual: Floats, l1: float, l2: float) -> tuple[Floats, Floats] | None:
        """All coefficients and their residual, from a guess at the latter."""
        self.thresholds = l1 * self.problem.l1_weights[self.features]
        self.penalised, l2 = l2 * self.problem.l2_weights[self.features] > 0, l2 or 1.0
        self.ridge = l2 * self.products.l2_weights[self.features]
        gradient = self.columns @ residual + self.ridge * last[self.features] * ~self.penalised
        beta = self._implied(gradient)
        for _ in range(MAX_STEPS):
            piece = self._piece(beta)
            free = np.flatnonzero(np.abs(piece) == 1)
            if (factor := self.products.factor(self.features[free], l2)) is None:
                return None
            step = l2 * lapack.dpotrs(factor, self.y - beta @ self.columns - residual)[0]
            change = self.columns @ step
            beta = self._implied(gradient + change)
            if (self._piece(beta) == piece).all():
                break
            length = self._length(residual, gradient, step, change)
            if length == 0:
                break
            residual, gradient = residual + length * step, gradient + length * change
            beta = self._implied(gradient)
        assert factor is not None
        residual = self._refine(beta, free, factor)
        return spread(self.features, beta, self.design.width), residual

    def _implied(self, gradient: Floats) -> Floats:
        excess = gradient - np.clip(gradient, -self.thresholds, self.thresholds)
        return np.clip(excess / self.ridge, self.lower, self.upper)

    def _piece(self, beta: Floats) -> Floats:
        """±1 where a coefficient is free, ±2 at a bound, and 0 where the L1 penalty holds it."""
        signs = np.where(self.thresholds > 0, np.sign(beta), 1)
        return np.where(beta == self.upper, 2, np.where(beta == self.lower, -2, signs))

    def _length(self, residual: Floats, gradient: Floats, step: Floats, change: Floats) -> float:
        """The best share of the step."""
        from scipy.optimize import brentq

        start, curvature = (residual - self.y) @ step, step @ step

        def slope(length: float) -> float:
            return float(start + length * curvature + change @ self._implied(gradient + length * change))

        if slope(1) <= 0:
            return 1.0
        return float(brentq(slope, 0, 1, xtol=1e-15, rtol=1e-2, disp=False)) if slope(0) < 0 else 0.0

    def _refine(self, beta: Floats, free: Indices, factor: Floats) -> Floats:
        """Dividing by l2 cost β digits, which Newton steps on β itself win back. Returns the residual."""
        pushes, step = self.thresholds * np.sign(beta), np.zeros(len(beta))
        residual: Floats = self.y - beta @ self.columns
        last_size = np.inf
        for _ in range(MAX_REFINEMENTS):
            step[free] = ((self.columns @ residual - pushes) / self.ridge - beta * self.penalised)[free]
            if (size := np.abs(step).max(initial=0)) > last_size / 10:
                break
            # Woodbury: (G + D)⁻¹ = D⁻¹ − D⁻¹Fᵀ (I + F D⁻¹Fᵀ)⁻¹ F D⁻¹
            absorbed = self.columns @ lapack.dpotrs(factor, step @ self.columns)[0]
            step[free] -= (absorbed / self.products.l2_weights[self.features])[free]
            beta[:] = np.clip(beta + step, self.lower, self.upper)
            residual, last_size = self.y - beta @ self.columns, size
        return residual
