"""Linear constraints where alpha is huge, columns differ in scale, or many constraints meet in a point."""

import mpmath
import numpy as np
import pytest

from betahat.errors import Invalid
from betahat.regression.problem import Constraints
from tests.regression.random_problems import random_problem
from tests.regression.support import assert_close, fit_arrays, path_of, problem

# Once a false refusal, a singular matrix, a cycle, or a certificate as large as 10.
FOUND = [47, 63, 70, 101, 118, 143, 208, 217, 228, 236, 260, 790, 919, 2780, 2907]
# Once stopped short of the optimum, or refused as not settling.
FOUND += [2055, 2377, 2674, 2741, 3004, 3873, 4155, 4242, 4837, 5312, 6654, 6769, 6980]


def sum_to_one(width):
    return Constraints(np.ones((1, width)), np.ones(1), np.ones(1))


def backward_error(x, y, model, weights):
    """The largest violation of a condition of optimality, over the size of the terms in that condition."""
    objective, constraints, beta = model.objective, model.objective.constraints, model.coefficients[0]
    weights = np.ones(len(y)) if weights is None else weights
    shares = weights / weights.sum()
    anchored = x - x[0]
    centred = anchored - shares @ anchored
    scales = np.sqrt(shares @ centred**2) if objective.standardize else np.ones(len(beta))
    scales = np.where(scales > 0, scales, 1)
    if objective.fit_intercept:
        x, y = centred, y - shares @ y
    loss = 2 * weights if objective.kind in ("linear", "ridge") else shares
    strengths = (
        model.alphas[0] * scales * (1 if objective.penalty_factors is None else objective.penalty_factors)
    )
    kink = strengths * objective.l1_share
    shrinkage = strengths * scales * beta * (2 if objective.kind == "ridge" else 1 - objective.l1_share)
    multipliers = model.multipliers[0] * np.where(np.isfinite(constraints.high), 1, -1)
    slope = shrinkage + multipliers @ constraints.matrix - (loss * (y - x @ beta)) @ x
    norms = np.sqrt(loss @ x**2)
    size = norms * (np.sqrt(loss @ y**2) + np.abs(beta) @ norms) + np.abs(shrinkage) + kink
    size += np.abs(multipliers) @ np.abs(constraints.matrix)
    lower = -np.inf if objective.lower is None else objective.lower
    upper = np.inf if objective.upper is None else objective.upper
    assert ((beta >= lower) & (beta <= upper)).all()
    up = (-slope - np.where(beta < 0, -kink, kink)) * (beta < upper)
    down = (slope - np.where(beta > 0, -kink, kink)) * (beta > lower)

    values = constraints.matrix @ beta
    above, below = values - constraints.high, constraints.low - values
    gaps = np.where(multipliers > 0, np.abs(above), np.where(multipliers < 0, np.abs(below), 0))
    violations = np.append(np.maximum(up, down), np.max([gaps, above, below], axis=0))
    return (violations / (np.append(size, np.abs(constraints.matrix) @ np.abs(beta)) + 1e-300)).max()


@pytest.mark.parametrize("seed", [*FOUND, *range(1_000, 1_100)])
def test_random_problems_are_solved_to_rounding(seed):
    x, y, options = random_problem(seed)
    options["relax"] = False
    top = path_of(x, y, 3, **options)[0].alphas[0]
    for alpha in [0] if options["kind"] == "linear" else top * np.array([1e6, 1, 1e-2, 1e-5, 0]):
        assert backward_error(x, y, fit_arrays(x, y, alpha=alpha, **options), options.get("weights")) < 1e-11


@pytest.mark.parametrize("design", ["tall", "correlated", "badly scaled", "wide badly scaled"])
@pytest.mark.parametrize("alpha", [1e8, 1e14, 1e20])
def test_a_huge_lasso_penalty_leaves_least_squares_on_the_simplex(design, alpha):
    """With Σβ = 1, the penalty is the same for all β ≥ 0, so the rows alone decide among those."""
    x, y = problem(design, 0)
    constraints = sum_to_one(x.shape[1])
    expected = fit_arrays(x, y, constraints=constraints, lower=np.zeros(x.shape[1]))
    model = fit_arrays(x, y, "lasso", alpha=alpha, constraints=constraints)
    assert_close(model.coefficients, expected.coefficients, 1e-11)
    assert model.kkt < 1e-12


@pytest.mark.parametrize("alpha", [0, 1e-6, 1, 1e6, 1e12, 1e18])
def test_every_coefficient_of_a_badly_scaled_ridge_is_exact(alpha):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 7)) * np.logspace(-6, 6, 7), rng.normal(size=40)
    matrix, values = np.array([np.ones(7), np.arange(7.0) % 3]), np.array([1.0, -2.0])
    with mpmath.workdps(100):
        exact = np.vectorize(mpmath.mpf)(x)
        hessian = exact.T @ exact + np.diag([mpmath.mpf(alpha)] * 7)
        system = mpmath.matrix(np.block([[hessian, matrix.T], [matrix, np.zeros((2, 2))]]).tolist())
        expected = np.array(list(mpmath.lu_solve(system, [*(y @ exact), *values])), float)
    constraints = Constraints(matrix, values, values)
    model = fit_arrays(x, y, "ridge", alpha=alpha, fit_intercept=False, constraints=constraints)
    np.testing.assert_allclose(model.coefficients[0], expected[:7], rtol=1e-11)
    np.testing.assert_allclose(model.multipliers[0], 2 * expected[7:], rtol=1e-11)


def test_ordered_coefficients_of_an_identity_design_are_an_isotonic_regression():
    from scipy.optimize import isotonic_regression

    y = np.linspace(-2, 2, 120) + np.random.default_rng(0).normal(size=120)
    rising = Constraints(np.diff(np.eye(120), axis=0), np.zeros(119), np.full(119, np.inf))
    path, coefficients = path_of(np.eye(120), y, 10, fit_intercept=False, constraints=rising)
    pooled = isotonic_regression(y).x
    assert_close(coefficients, np.sign(pooled) * np.maximum(np.abs(pooled) - 120 * path.alphas[:, None], 0))
    assert path.kkt < 1e-12


def test_constraints_that_cannot_hold_are_refused_by_the_solver_too():
    with pytest.raises(Invalid, match="No coefficients meet"):
        fit_arrays(*problem("tall", 0), constraints=sum_to_one(30), upper=np.zeros(30))
