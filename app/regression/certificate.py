"""The optimality (KKT) conditions, measured on columns scaled to unit norm."""

import numpy as np

from ..arrays import Floats, Indices
from .compensated import combine_rows, two_sum
from .jit import FLOAT, INDICES, MATRIX, VECTOR, kernel
from .problem import Problem, Solutions

ALPHAS_AT_ONCE = 32


def certify(problem: Problem, target: int, alphas: Floats, solutions: Solutions) -> Floats:
    """The largest violation at each alpha, over the gradient at β = 0 (absolute where that vanishes)."""
    if solutions.kkt is not None:
        return solutions.kkt
    worst = np.empty(len(alphas))
    for start in range(0, len(alphas), ALPHAS_AT_ONCE):
        batch = slice(start, start + ALPHAS_AT_ONCE)
        gradients = problem.design.gradients(solutions.features, solutions.coefficients[batch], target)
        worst[batch] = worst_violations(
            problem, gradients, solutions.features, solutions.coefficients[batch], alphas[batch]
        )
    return worst / reference_gradient(problem, target)


def certify_constrained(
    problem: Problem, target: int, alpha: float, solution: Solutions, remainders: Floats
) -> Floats:
    """The same at one alpha under linear constraints. `remainders` are what rounding took from multipliers.

    A multiplier may have to cancel a penalty that dwarfs the gradient, and then it needs those digits.
    """
    constraints = problem.objective.constraints
    assert constraints is not None
    assert solution.multipliers is not None
    (l1,), (l2,) = problem.strengths(np.array([alpha]))
    beta, (multipliers,) = solution.dense(problem.design.width)[0], solution.multipliers
    push, push_remainder = combine_rows(multipliers, np.ascontiguousarray(constraints.matrix))
    gradient = problem.design.gradients(solution.features, solution.coefficients, target)[0]
    gradient -= push_remainder + remainders @ constraints.matrix
    push_and_ridge, threshold = two_sum(push, l2 * problem.l2_weights * beta), l1 * problem.l1_weights
    gradient -= push_and_ridge[1]
    upward = gradient - (push_and_ridge[0] + np.where(beta < 0, -threshold, threshold))
    downward = (push_and_ridge[0] - np.where(beta > 0, -threshold, threshold)) - gradient
    pulls = np.maximum(upward * (beta < problem.upper), downward * (beta > problem.lower))
    worst: Floats = np.maximum(
        (pulls * problem.inverse_norms).max(initial=0),
        _constraint_violations(problem, solution, solution.multipliers),
    )
    return worst / reference_gradient(problem, target)


def bound_multipliers(problem: Problem, target: int, alpha: float, solution: Solutions) -> Floats:
    """For each feature, how fast the objective would fall if the bound that holds it gave way."""
    (l1,), (l2,) = problem.strengths(np.array([alpha]))
    beta = solution.dense(problem.design.width)[0]
    gradient = problem.design.gradients(solution.features, solution.coefficients, target)[0]
    gradient -= l2 * problem.l2_weights * beta
    if problem.objective.constraints and solution.multipliers is not None:
        gradient -= solution.multipliers[0] @ problem.objective.constraints.matrix
    threshold = l1 * problem.l1_weights
    upward = np.where(beta == problem.upper, gradient - np.where(beta < 0, -threshold, threshold), 0)
    downward = np.where(beta == problem.lower, -gradient - np.where(beta > 0, -threshold, threshold), 0)
    multipliers: Floats = np.maximum(np.maximum(upward, downward), 0) * problem.loss_scale
    return multipliers


def reference_gradient(problem: Problem, target: int) -> float:
    design = problem.design
    largest = float(np.max(np.abs(design.xty[target]) / unit_norms(problem), initial=0))
    return largest if largest > 1e-14 * np.sqrt(design.yty[target]) else 1.0


def unit_norms(problem: Problem) -> Floats:
    return np.where(problem.design.usable, problem.design.norms, 1)


def worst_violations(
    problem: Problem,
    gradients: Floats,
    features: Indices,
    coefficients: Floats,
    alphas: Floats,
    among: Indices | None = None,
) -> Floats:
    """`among` lists the features that `gradients` covers, if not all; `features` are then places in it."""
    l1, l2 = problem.strengths(alphas)
    every = (problem.l1_weights, problem.l2_weights, problem.lower, problem.upper, problem.inverse_norms)
    limits = every if among is None else tuple(values[among] for values in every)
    coefficients = np.ascontiguousarray(coefficients)
    return _worst_violations(gradients, features, coefficients, l1, l2, *limits)


def _constraint_violations(problem: Problem, solutions: Solutions, multipliers: Floats) -> Floats:
    constraints = problem.objective.constraints
    assert constraints is not None
    values = solutions.coefficients @ constraints.matrix[:, solutions.features].T
    above, below = values - constraints.high, constraints.low - values
    # A multiplier other than zero claims that its side holds with equality.
    gaps = np.where(multipliers > 0, np.abs(above), np.where(multipliers < 0, np.abs(below), 0))
    lengths = np.linalg.norm(constraints.matrix / unit_norms(problem), axis=1)
    worst: Floats = (np.maximum(gaps, np.maximum(above, below)) / np.where(lengths > 0, lengths, 1)).max(
        axis=1
    )
    return worst


@kernel(FLOAT, FLOAT, FLOAT, FLOAT, FLOAT)
def pull(gradient: float, beta: float, threshold: float, lower: float, upper: float) -> float:
    """How fast the objective falls as a coefficient moves: positive upward, negative downward, 0 at rest."""
    upward = gradient - (threshold if beta >= 0 else -threshold) if beta < upper else 0.0
    downward = gradient + (threshold if beta <= 0 else -threshold) if beta > lower else 0.0
    return max(upward, 0.0) + min(downward, 0.0)


@kernel(MATRIX, INDICES, MATRIX, VECTOR, VECTOR, VECTOR, VECTOR, VECTOR, VECTOR, VECTOR)
def _worst_violations(
    gradients: Floats,
    features: Indices,
    coefficients: Floats,
    l1: Floats,
    l2: Floats,
    l1_weights: Floats,
    l2_weights: Floats,
    lower: Floats,
    upper: Floats,
    inverse_norms: Floats,
) -> Floats:
    worst = np.zeros(len(gradients))
    beta, violations = np.zeros(len(lower)), np.zeros(len(lower))
    for row in range(len(gradients)):
        for position in range(len(features)):
            beta[features[position]] = coefficients[row, position]
        gradient, l1_here, l2_here = gradients[row], l1[row], l2[row]
        for j in range(len(beta)):
            smooth = gradient[j] - l2_here * l2_weights[j] * beta[j]
            violations[j] = (
                abs(pull(smooth, beta[j], l1_here * l1_weights[j], lower[j], upper[j])) * inverse_norms[j]
            )
        # Floats that are not negative order as their bits do, and a maximum of integers vectorises.
        bits, largest = violations.view(np.int64), 0
        for j in range(len(bits)):
            largest = max(largest, bits[j])
        worst.view(np.int64)[row] = largest
    return worst
