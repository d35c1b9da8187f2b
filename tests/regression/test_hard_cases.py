"""Small inputs of the kinds on which regression libraries have gone wrong."""

import numpy as np
import pytest
from scipy import sparse

from betahat.errors import Invalid
from betahat.regression.cross_validation import Search
from betahat.regression.folds import make_folds
from betahat.regression.problem import Constraints
from tests.regression.support import assert_close, chained, fit_arrays, path_of, table_of, terms

X = np.array([[1, 2], [2, 1], [3, 4], [4, 3], [5, 7], [6, 5]])
Y = np.array([3, 4, 8, 8, 14, 12])
WEIGHTS = np.array([3, 1, 0, 2, 1, 4])
WEIGHTED = WEIGHTS > 0
LEAST_SQUARES = [0.12800875, 1.08752735, 1.15426696]
NEAR_TWINS = np.column_stack([X[:, 0], [1.01, 1.99, 3.02, 3.98, 5.01, 5.99]]), [2, 1, 5, 2, 6, 5]


def printed(values, within=1e-8):
    return pytest.approx(values, abs=within)


@pytest.mark.parametrize(
    ("x", "y", "weights"),
    [(X[WEIGHTED], Y[WEIGHTED], WEIGHTS[WEIGHTED]), (X.repeat(WEIGHTS, axis=0), Y.repeat(WEIGHTS), None)],
)
def test_weights_are_repeats(x, y, weights):
    assert terms(fit_arrays(x, y, weights=weights)) == printed([-0.07469600, 1.10480602, 1.13549508])
    lasso = fit_arrays(x, y, "lasso", alpha=0.5, weights=weights)
    assert terms(lasso) == printed([0.50492183, 1.10162131, 0.97944412])
    assert path_of(x, y, 5, weights=weights)[0].alphas[0] == printed(8.32231405)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_column_gets_zero(standardize):
    model = fit_arrays(np.column_stack([X, np.full(6, 0.1)]), Y, standardize=standardize)
    assert terms(model) == printed([*LEAST_SQUARES, 0])
    assert model.coefficients[0, 2] == 0
    assert model.constant_features.tolist() == [2]
    assert_close(table_of(model).se, [*table_of(fit_arrays(X, Y)).se, np.nan])


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_a_column_constant_in_one_fold_gets_zero_there(kind):
    x = np.column_stack([X, [0.1, 0.1, 0.1, 0.1, 0.7, 0.3]])
    search = Search(make_folds(6, 3, "blocks", 0, None), (0.1,))
    residuals = fit_arrays(x, Y, kind, search=search, standardize=True).choices[0].residuals[4:]
    without = terms(fit_arrays(X[:4], Y[:4], kind, alpha=0.1, standardize=True))
    assert_close(residuals, Y[4:] - without[0] - X[4:] @ without[1:])


def test_timestamps():
    times, y = 1.7e12 + 1000 * np.arange(6), 5 + 2 * np.arange(6)
    intercept, slope = terms(fit_arrays(times[:, None], y))
    assert slope == pytest.approx(0.002, rel=1e-15)
    assert intercept + slope * times == printed(y, 1e-6)


def test_mixed_scales():
    x = np.column_stack([[4e5, 2.5e5, 9e5, 1.5e6, 3.2e6, 6e5, 2.1e6, 5e6], [0, 1, 0, 1, 1, 0, 1, 0]])
    np.testing.assert_allclose(terms(fit_arrays(x, 10 + x @ [1e-6, 5])), [10, 1e-6, 5], rtol=1e-13)


def test_the_lasso_does_not_stall_on_near_twins():
    assert terms(fit_arrays(*NEAR_TWINS, "lasso", alpha=1e-4)) == printed(
        [0.00852990, -97.9212, 98.91876289], 1e-7
    )


def test_ends_of_the_range():
    assert terms(fit_arrays(*NEAR_TWINS, "lasso", alpha=0.0)) == printed([0, -99, 100])
    elastic = fit_arrays(*NEAR_TWINS, "elastic_net", alpha=0.1, l1_ratio=0.0)
    assert_close(terms(elastic), terms(fit_arrays(*NEAR_TWINS, "ridge", alpha=0.6)))


def test_ties_enter_together():
    x, y = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), [2, 0, 0, -2]
    assert terms(fit_arrays(x, y, "lasso", alpha=0.5)) == printed([0, 0.5, 0.5])
    path, coefficients = path_of(x, y, "knots")
    assert [(event.alpha, event.event) for event in path.events] == [(1, "enter")] * 2
    assert coefficients[-1] == printed([1, 1])


@pytest.mark.parametrize("copies", [2, 6])
def test_duplicate_columns_share_their_coefficient(copies):
    multiples = np.arange(1, copies + 1)
    model = fit_arrays(np.column_stack([X[:, 1], X[:, :1] * multiples]), Y)
    intercept, a, b = LEAST_SQUARES
    assert terms(model) == printed([intercept, b, *(a * multiples / (multiples @ multiples))])
    assert [group.tolist() for group in model.least_squares.aliased] == [multiples.tolist()]
    assert_close(table_of(model).se, [*table_of(fit_arrays(X, Y)).se[[0, 2]], *[np.nan] * copies])


def test_one_feature():
    assert terms(fit_arrays(X[:, :1], Y, "lasso", alpha=0.5)) == printed([1.26666667, 1.97142857])


@pytest.mark.parametrize("kind", ["linear", "ridge", "lasso", "elastic_net"])
def test_a_constant_target_or_a_single_row(kind):
    search = None if kind == "linear" else Search(make_folds(6, 3, "shuffle", 0, None))
    assert terms(fit_arrays(X, np.full(6, 4), kind, search=search)).tolist() == [4, 0, 0]
    assert terms(fit_arrays(X[:1], [4], kind, alpha=float(kind != "linear"))).tolist() == [4, 0, 0]
    assert np.isnan(path_of(X, np.full(6, 4), 3, kind)[0].r2).all()


def test_a_zero_penalty_factor():
    model = fit_arrays(X, Y, "lasso", alpha=100, penalty_factors=np.array([0.0, 1]))
    assert terms(model) == printed([0.66666667, 2.14285714, 0])


def test_bounds_are_in_the_units_of_the_user():
    model = fit_arrays(X, Y, standardize=True, upper=np.array([np.inf, 1]))
    assert terms(model) == printed([0.2, 1.22857143, 1])
    assert_close(model.bound_multipliers[0], [0, 2 * X[:, 1] @ (Y - 0.2 - X @ model.coefficients[0])])


def test_scaling_does_not_leak_into_folds():
    x, y = np.array([[*range(1, 9), 60]]).T, [1, 3, 2, 5, 4, 7, 6, 9, 10]
    search = Search(make_folds(9, 3, "blocks", 0, None), (0.01, 0.1, 0.3, 1, 2))
    model = fit_arrays(x, y, "lasso", search=search, standardize=True)
    assert model.choices[0].curve.mse == printed([16.782, 47.841, 201.501, 267.552, 300.486], 5e-4)
    assert model.alphas[0] == 2


def test_leave_one_out_on_integers():
    model = fit_arrays(X, Y, "ridge", search=Search(make_folds(6, "loo", "shuffle", 0, None), (1,)))
    assert model.choices[0].curve.mse == printed([0.90249924])


def test_weighted_standard_errors():
    table = table_of(fit_arrays(X[WEIGHTED], Y[WEIGHTED], weights=WEIGHTS[WEIGHTED]))
    assert table.df_residual == 2
    assert table.se == printed([0.59917693, 0.23496897, 0.27592075])


def test_p_values_do_not_hang_on_units():
    assert table_of(fit_arrays(X * [1, 1e-9], Y)).p == printed([0.81837566, 0.01430744, 0.00810502])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_weighted_ridge(form):
    model = fit_arrays(form(X[WEIGHTED] * 1.0), Y[WEIGHTED], "ridge", alpha=1, weights=WEIGHTS[WEIGHTED])
    assert terms(model) == printed([0.04166667, 1.10416667, 1.10416667])


@pytest.mark.parametrize(
    ("y", "expected", "alpha"),
    [([3, 2], np.array([6, 4]) / 13**0.5, 13**0.5 / 2 - 1), ([0.5, 0.5], [0.5, 0.5], 0)],
)
def test_a_ridge_budget(y, expected, alpha):
    model = fit_arrays(np.eye(2), y, "ridge", budget=4, fit_intercept=False)
    assert_close([*model.coefficients[0], model.alphas[0]], [*expected, alpha], 1e-13)


@pytest.mark.parametrize(("y", "expected", "multiplier"), [([1, 1], [0, 0], 2), ([-1, -1], [-1, -1], 0)])
def test_an_inequality_and_its_multiplier(y, expected, multiplier):
    constraints = Constraints(np.ones((1, 2)), np.array([-np.inf]), np.zeros(1))
    model = fit_arrays(np.eye(2), y, constraints=constraints, fit_intercept=False)
    assert [*model.coefficients[0], *model.multipliers[0]] == printed([*expected, multiplier], 1e-13)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("copies", [1, 600])
@pytest.mark.parametrize("unit", [1e-200, 1e200, 1e307])
def test_values_that_cannot_be_squared_are_refused(unit, copies, form):
    with pytest.raises(Invalid, match="too large or too small"):
        fit_arrays(form(np.tile(X * unit, copies)), Y, "lasso", alpha=1)


@pytest.mark.parametrize("seed", range(12))
def test_unpenalised_near_twins_in_wide_rows_do_not_diverge(seed):
    """The free features can fit every row, but twins cancel at coefficients near 1e6, which costs digits."""
    rng = np.random.default_rng(seed)
    x = chained(rng, 150, 400, 0.999)
    x[:, 200:] = x[:, :200] + 10 ** -rng.uniform(5, 8) * rng.normal(size=(150, 200))
    y = x @ rng.normal(size=400) + rng.normal(size=150)
    model = fit_arrays(x, y, "lasso", alpha=0.01, penalty_factors=(np.arange(400) % 200 >= 170) * 1.0)
    assert model.kkt < 1e-5
    assert np.abs(y - model.intercepts - x @ model.coefficients[0]).max() < 1e-2 * y.std()
