"""The routes that only some hundreds of features in use can reach."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from betahat.errors import Invalid
from betahat.regression import solver
from betahat.regression.cross_validation import Search
from betahat.regression.folds import make_folds
from tests.regression.support import assert_close, chained, fit_arrays, kkt_error, path_of

DESIGNS = {
    "tall": lambda rng: rng.normal(size=(900, 330)),
    "chained": lambda rng: chained(rng, 500, 330, 0.95),
    "square": lambda rng: rng.normal(size=(330, 330)),
    "duplicated": lambda rng: np.tile(rng.normal(size=(500, 165)), 2),
    "one-hot": lambda rng: np.hstack(
        [np.eye(levels)[rng.integers(levels, size=900)] for levels in (300, 30)]
    ),
    "badly scaled": lambda rng: rng.normal(size=(600, 330)) * 10 ** rng.uniform(-1, 1, 330),
    "wide": lambda rng: rng.normal(size=(280, 700)),
}


def dense_solution(design, seed=0):
    rng = np.random.default_rng(seed)
    x = DESIGNS[design](rng)
    return x, x @ rng.normal(size=x.shape[1]) + rng.normal(size=len(x)), rng.uniform(0.5, 2, len(x))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("l1_ratio", "bound"), [(0.5, np.inf), (0.02, np.inf), (0.9, 1.0)])
def test_an_elastic_net_that_reuses_its_factor_is_optimal(design, l1_ratio, bound):
    x, y, weights = dense_solution(design)
    bounds = {"lower": np.full(x.shape[1], -bound), "upper": np.full(x.shape[1], bound)}
    path, coefficients = path_of(x, y, 40, "elastic_net", weights, l1_ratio=l1_ratio, **bounds)
    assert ((coefficients != 0) & (abs(coefficients) < bound)).sum(axis=1).max() > 140
    assert path.kkt < 1e-12
    for alpha, intercept, beta in zip(path.alphas, path.intercepts, coefficients, strict=True):
        assert kkt_error(x, y, intercept, beta, alpha, l1_ratio=l1_ratio, weights=weights, **bounds) < 1e-9


@pytest.mark.parametrize("design", ["tall", "chained", "duplicated", "one-hot", "badly scaled"])
@pytest.mark.parametrize("alphas", [(300.0, 10.0, 0.5), (10.0, 1e-5)])
def test_ridge_folds_have_the_errors_of_refits(design, alphas, monkeypatch):
    if min(alphas) > 0.1:
        monkeypatch.setattr(solver, "spectrum_of", lambda _: pytest.fail("no eigenvectors are needed"))
    x, y, weights = dense_solution(design)
    y = np.column_stack([y, y[::-1]])
    folds = make_folds(len(y), 4, "shuffle", 0, None)
    model = fit_arrays(x, y, "ridge", weights=weights, search=Search(folds, alphas))
    errors = np.empty((4, len(alphas), 2))
    for fold, index in np.ndindex(errors.shape[:2]):
        test = folds.labels == fold
        refit = Ridge(alphas[index], solver="svd").fit(x[~test], y[~test], weights[~test])
        errors[fold, index] = np.average((y - refit.predict(x))[test] ** 2, axis=0, weights=weights[test])
    for choice, expected in zip(model.choices, errors.mean(axis=0).T, strict=True):
        assert_close(choice.curve.mse, expected, 1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_descent_on_the_cross_products_of_many_levels_is_optimal(seed, monkeypatch):
    monkeypatch.setattr("betahat.regression.scan.SPARSE_WIDTH", 0)
    monkeypatch.setattr("betahat.regression.working_set.SPARSE_SUPPORT", 5)
    monkeypatch.setattr("betahat.regression.descent.RowLoss", lambda *_: pytest.fail("the rows are too slow"))
    rng = np.random.default_rng(seed)
    numbers = chained(rng, 3_000, 6, 0.9) + np.array([0, 1, 25, 1e4, 0, 0])
    numbers[:, -1] = 3
    x = np.hstack([numbers, *(np.eye(levels)[rng.integers(levels, size=3_000)] for levels in (150, 8))])
    y, weights = (
        (x - x.mean(axis=0)) @ rng.normal(size=164) + rng.normal(size=3_000),
        rng.uniform(0.5, 2, 3_000),
    )
    l1_ratio, lower = (1.0, 0.4)[seed % 2], np.full(164, (-np.inf, -0.5)[seed // 2 % 2])
    path, coefficients = path_of(
        sparse.csr_array(x), y, 30, "elastic_net", weights, l1_ratio=l1_ratio, lower=lower
    )
    assert np.count_nonzero(coefficients[-1]) > 50
    assert path.kkt < 1e-11
    for alpha, intercept, beta in zip(path.alphas, path.intercepts, coefficients, strict=True):
        assert kkt_error(x, y, intercept, beta, alpha, l1_ratio=l1_ratio, weights=weights, lower=lower) < 1e-8


@pytest.mark.parametrize("alphas", [20, "knots"])
def test_a_path_of_kept_sparse_rows_is_that_of_dense_ones(alphas, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 40)) * (rng.random((900, 40)) < 0.1)
    y = x @ rng.normal(size=40) + rng.normal(size=900)
    expected = path_of(x, y, alphas)
    monkeypatch.setattr("betahat.regression.scan.SPARSE_WIDTH", 0)
    path, coefficients = path_of(sparse.csr_array(x), y, alphas)
    assert_close(path.alphas, expected[0].alphas)
    assert_close(coefficients, expected[1])


def test_an_exact_path_that_cannot_be_held_is_refused_at_once():
    with pytest.raises(Invalid, match=r"6,000 features may enter.*5,000"):
        path_of(sparse.eye_array(6_000, format="csr"), np.arange(6_000), "knots")


@pytest.mark.parametrize("seed", range(6))
def test_descent_does_not_stall_among_nearly_parallel_columns(seed, monkeypatch):
    monkeypatch.setattr("betahat.regression.scan.SPARSE_WIDTH", 0)
    monkeypatch.setattr("betahat.regression.working_set.SPARSE_SUPPORT", 3)
    monkeypatch.setattr("betahat.regression.working_set.FEW_ROWS", 0)
    rng = np.random.default_rng(seed)
    x = np.hstack([chained(rng, 400, 6, 0.99999), np.eye(60)[rng.integers(60, size=400)]])
    y = x @ rng.normal(size=66) + rng.normal(size=400)
    path, coefficients = path_of(sparse.csr_array(x), y, 20)
    for alpha, intercept, beta in zip(path.alphas, path.intercepts, coefficients, strict=True):
        assert kkt_error(x, y, intercept, beta, alpha) < 1e-8
