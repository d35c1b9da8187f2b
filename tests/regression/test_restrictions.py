"""Budgets, refitting without the penalty, and constraints that conflict."""

import numpy as np
import pytest
from scipy.optimize import nnls

from betahat.errors import Invalid
from betahat.regression.constraints import find_conflict
from betahat.regression.cross_validation import Search
from betahat.regression.folds import make_folds
from betahat.regression.problem import Constraints
from tests.regression.random_problems import random_problem
from tests.regression.support import assert_close, fit_arrays, kkt_error, path_of, problem, terms

INF = np.inf


@pytest.mark.parametrize("design", ["tall", "correlated", "wide", "duplicated", "badly scaled"])
@pytest.mark.parametrize(("kind", "power"), [("lasso", 1), ("ridge", 2)])
def test_a_budget_is_spent_at_its_equivalent_alpha(design, kind, power):
    x, y = problem(design, 0)
    penalised = fit_arrays(x, y, kind, alpha=0.05 if kind == "lasso" else 5)
    budget = np.sum(np.abs(penalised.coefficients) ** power)
    model = fit_arrays(x, y, kind, budget=budget)
    assert model.alphas[0] == pytest.approx(penalised.alphas[0], rel=1e-8)
    assert np.sum(np.abs(model.coefficients) ** power) == pytest.approx(budget, rel=1e-11)


@pytest.mark.parametrize("kind", ["lasso", "ridge"])
def test_budgets_at_both_ends(kind):
    x, y = problem("tall", 0)
    slack = fit_arrays(x, y, kind, budget=1e6)
    assert slack.alphas[0] == 0
    assert_close(terms(slack), np.linalg.lstsq(np.column_stack([np.ones(len(y)), x]), y)[0])
    assert np.sum(fit_arrays(x, y, kind, budget=1e-20).coefficients ** 2) < 2e-20


def test_a_wide_lasso_keeps_a_budget_that_the_least_norm_answer_would_break():
    x, y = problem("short", 0)
    least_l1, least_l2 = (
        np.abs(path_of(x, y, "knots")[1][-1]).sum(),
        np.abs(fit_arrays(x, y).coefficients).sum(),
    )
    model = fit_arrays(x, y, "lasso", budget=(least_l1 + least_l2) / 2)
    assert np.abs(model.coefficients).sum() == pytest.approx(least_l1, rel=1e-6)
    assert_close(model.intercepts + x @ model.coefficients[0], y, 1e-6)


def test_a_budget_below_the_bounds_is_refused():
    with pytest.raises(Invalid, match="need 30"):
        fit_arrays(*problem("tall", 0), "lasso", budget=1, lower=np.ones(30))


@pytest.mark.parametrize("design", ["tall", "correlated", "badly scaled"])
def test_positive_least_squares(design):
    x, y = problem(design, 0)
    model = fit_arrays(x, y, lower=np.zeros(x.shape[1]))
    assert_close(model.coefficients[0], nnls(x - x.mean(axis=0), y - y.mean())[0])


@pytest.mark.parametrize("design", ["tall", "wide"])
@pytest.mark.parametrize("alpha", [0.3, 100])
def test_relax_refits_the_selected_features(design, alpha):
    x, y = problem(design, 0)
    selected = np.append(True, fit_arrays(x, y, "lasso", alpha=alpha).coefficients[0] != 0)
    expected = np.zeros(len(selected))
    expected[selected] = np.linalg.lstsq(np.column_stack([np.ones(len(y)), x])[:, selected], y)[0]
    model = fit_arrays(x, y, "lasso", alpha=alpha, relax=True)
    assert_close(terms(model), expected)
    assert model.kkt < 1e-12
    assert_close(path_of(x, y, (200, alpha), relax=True)[1][-1], expected[1:])


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
@pytest.mark.parametrize("restriction", ["relax", "lower", "constraints", "penalty_factors"])
@pytest.mark.parametrize("design", ["tall", "wide"])
def test_folds_keep_the_restrictions(design, kind, restriction):
    x, y = problem(design, 0)
    x = x[:, :260]
    first = (np.arange(x.shape[1]) < 3).astype(float)
    value = {
        "relax": True,
        "lower": np.zeros(x.shape[1]),
        "constraints": Constraints(first[None], np.ones(1), np.ones(1)),
        "penalty_factors": 1 - first,
    }[restriction]
    options, search = (
        {restriction: value, "standardize": True},
        Search(make_folds(len(y), 2, "blocks", 0, None), 3),
    )
    model, held = fit_arrays(x, y, kind, search=search, **options), search.folds.labels == 0
    single = terms(fit_arrays(x[~held], y[~held], kind, alpha=model.alphas[0], **options))
    assert_close(model.choices[0].residuals[held], y[held] - single[0] - x[held] @ single[1:], 1e-7)


def test_standardize_penalises_scaled_columns():
    x, y = problem("badly scaled", 0)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    scales = np.sqrt(np.diag(np.cov(x.T, aweights=weights, ddof=0)))
    model = fit_arrays(x, y, "elastic_net", alpha=0.1, weights=weights, standardize=True)
    line = (model.intercepts[0], model.coefficients[0] * scales)
    assert kkt_error(x / scales, y, *line, 0.1, l1_ratio=0.5, weights=weights) < 1e-10


@pytest.mark.parametrize(
    ("matrix", "low", "high", "lower", "expected"),
    [
        ([[1, 1, 0], [0, 0, 1], [2, 2, 0]], [1, 0, -INF], [INF, 0, 1], -INF, ([0, 2], [])),
        ([[0, 0, 1], [1, 1, 0]], [1, -INF], [INF, -1], 0, ([1], [0, 1])),
        ([[1, -1, 0], [0, 1, -1], [-1, 0, 1]], [1, 0, 0], [INF] * 3, -INF, ([0, 1, 2], [])),
        ([[0, 0, 0]], [1], [INF], -INF, ([0], [])),
        ([[1, 0, 0], [1, 0, 0]], [1e-9, -INF], [INF, 0], -INF, ([0, 1], [])),
        ([[1, 1, 0], [2, 2, 0]], [1, 2], [1, 2], 0, None),
        ([[1, 0, 0], [0, 1, 0], [1, 1, 0]], [0.1, 0.2, 0.3], [0.1, 0.2, 0.3], -INF, None),
        ([[1, 1e-10, 0], [1, 0, 0]], [1, -INF], [INF, 0], -INF, None),
        ([[1, 1, 1]], [-INF], [0], 0, None),
    ],
)
def test_conflicts_are_named(matrix, low, high, lower, expected):
    constraints = Constraints(*(np.array(values, float) for values in (matrix, low, high)))
    conflict = find_conflict(constraints, np.full(3, float(lower)), np.full(3, INF))
    assert (conflict and tuple(part.tolist() for part in conflict)) == expected


@pytest.mark.parametrize("alpha", [0.0, 1e-16, 1e-13, 1e-10])
def test_a_bounded_wide_fit_survives_a_vanishing_ridge(alpha):
    x, y = problem("wide 0/1", 0)
    model = fit_arrays(x, y, "elastic_net", l1_ratio=0.01, alpha=alpha, upper=np.full(x.shape[1], 0.1))
    assert model.kkt < 1e-10
    np.testing.assert_allclose(model.intercepts + x @ model.coefficients[0], y, atol=1e-6)


@pytest.mark.parametrize("kind", ["lasso", "ridge"])
def test_a_budget_below_the_constraints_is_refused(kind):
    x, y = problem("tall", 0)
    constraints = Constraints(np.eye(30)[:1], np.ones(1), np.full(1, INF))
    with pytest.raises(Invalid, match="need 1"):
        fit_arrays(x, y, kind, budget=0.5, constraints=constraints)


def test_unpenalised_features_that_fit_every_row_leave_one_knot():
    x, y = problem("short", 0)
    path, coefficients = path_of(x, y, "knots", penalty_factors=(np.arange(60) >= 12).astype(float))
    assert path.alphas.tolist() == [0]
    assert_close(path.intercepts + x @ coefficients[0], y)


def test_a_budget_is_kept_where_its_alpha_is_as_small_as_rounding():
    x, y, options = random_problem(4134, constrained=False)
    for budget in np.linspace(3.2, 3.23, 7):
        assert np.abs(fit_arrays(x, y, budget=budget, **options).coefficients).sum() <= budget * (1 + 1e-11)
