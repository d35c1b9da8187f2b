"""A canonical choice among a lasso's equally good solutions.

Sparse data, and above all its folds, often has many optima. They predict other rows differently, so the
choice must not depend on the solver or on rounding. Two kinds of dependence cause this:

- Duplicates: columns that are equal up to sign once divided by their penalty weights, as are those whose only
  entry is in the same row. The first of them gets the whole coefficient.
- Cycles such as x₁ + x₂ = x₃ + x₄ among columns of equal norm, as in binary data. A fixed, tiny
  perturbation of the penalty factors selects one optimum.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices
from .problem import Problem, Solutions

# Relative to the largest value that a product of a column with a probe can have.
TOLERANCE = 1e-12
PROBE_COUNT = 3
# Well above the solvers' rounding errors, and it changes a fold's error only in its ninth digit.
PERTURBATION = 2e-9
MIN_CYCLE_LENGTH = 4


@dataclass(frozen=True)
class Duplicates:
    """Column j is `factors[j]` times column `representatives[j]`, the first of its duplicates."""

    representatives: Indices
    factors: Floats

    def consolidate_coefficients(self, solutions: Solutions) -> Solutions:
        """Move each coefficient to its representative, which changes neither the fit nor the penalty."""
        representatives = self.representatives[solutions.features]
        if (representatives == solutions.features).all():
            return solutions
        features, indices = np.unique(representatives, return_inverse=True)
        coefficients = np.zeros((len(solutions.coefficients), len(features)))
        np.add.at(coefficients.T, indices, (solutions.coefficients * self.factors[solutions.features]).T)
        return Solutions(features, coefficients)


def find_duplicates(problem: Problem) -> Duplicates | None:
    """Find the duplicates among the penalized columns that are unbounded or only nonnegative."""
    design, is_free = problem.design, np.isneginf(problem.lower)
    is_eligible = design.usable & (problem.l1_weights > 0) & np.isposinf(problem.upper)
    features = np.flatnonzero(is_eligible & (is_free | (problem.lower == 0)))
    weights = problem.l1_weights[features]
    # Duplicates have equal products with the target, which are known. Most problems end here.
    products = np.sort(np.abs(design.xty[0, features]) / weights)
    if len(features) < 2 or (np.diff(products) > TOLERANCE * products[-1]).all():
        return None

    # Each row of `signatures` holds the columns' products with one random combination of the columns.
    probes = np.random.default_rng(0).normal(size=(PROBE_COUNT, len(features))) / design.norms[features]
    signatures = design.times(features, probes)[:, features]
    probe_norms = np.sqrt(np.abs(np.vecdot(signatures, probes)))
    signs = np.where(is_free[features] & (signatures[0] < 0), -1.0, 1.0)
    signatures *= signs / weights / probe_norms[:, None]
    order = np.lexsort((signatures[0], is_free[features]))
    tolerances = TOLERANCE * (design.norms[features] / weights)[order[1:]]
    is_duplicate = (np.abs(np.diff(signatures[:, order])) <= tolerances).all(axis=0)
    starts = np.flatnonzero(np.append(True, ~is_duplicate | np.diff(is_free[features][order])))
    first = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))

    representatives, factors = np.arange(design.width), np.ones(design.width)
    representatives[features[order]] = features[first]
    factors[features[order]] = (signs * weights)[order] / (signs * weights)[first]
    return Duplicates(representatives, factors)


def perturb_penalty(problem: Problem) -> Problem | None:
    """Return the lasso with perturbed penalty factors, or None if its columns cannot form a cycle."""
    design, objective = problem.design, problem.objective
    if objective.l1_share < 1 or objective.constraints is not None:
        return None
    norms = np.sort(design.norms[design.usable])
    first, last = norms[: 1 - MIN_CYCLE_LENGTH], norms[MIN_CYCLE_LENGTH - 1 :]
    if (last - first > TOLERANCE * last).all():
        return None
    factors = np.ones(design.width) if objective.penalty_factors is None else objective.penalty_factors.copy()
    # Only columns that vary get a draw, because sparse input may have had its empty ones removed.
    factors[design.usable] *= 1 + PERTURBATION * np.random.default_rng(0).uniform(-0.5, 0.5, len(norms))
    return Problem(design, replace(objective, penalty_factors=factors))
