"""Each route of ridge on sparse rows, against the normal equations solved directly."""

import numpy as np
import pytest
from scipy import sparse

from betahat.regression import routes, solver
from betahat.regression.cross_validation import Search
from betahat.regression.folds import make_folds
from tests.regression.support import assert_close, fit_arrays, path_of, terms

ALPHAS = (300.0, 10.0, 0.5)


def sparse_problem(count, width):
    """With a full column whose mean dwarfs its deviation, and a repeated row."""
    rng = np.random.default_rng(count)
    x = rng.normal(size=(count, width)) * (rng.random((count, width)) < 0.03)
    x[:, 0] = rng.normal(40, 1, count)
    x[1] = x[0]
    return x, x[:, :40].sum(axis=1) + rng.normal(size=count), rng.uniform(0.5, 2, count)


def direct_ridge(x, y, weights, alpha, standardize):
    """The intercept followed by the coefficients, and the trace of the hat matrix."""
    means, level = np.average(x, axis=0, weights=weights), np.average(y, weights=weights)
    gram = (x - means).T * weights @ (x - means)
    variances = gram.diagonal() / weights.sum()
    penalties = alpha * np.where(standardize & (variances > 0), variances, 1)
    inverse = np.linalg.inv(gram + np.diag(penalties))
    beta = np.zeros(x.shape[1])
    # An explicit inverse loses digits, which refinement brings back.
    for _ in range(3):
        beta += inverse @ ((weights * (y - level - (x - means) @ beta)) @ (x - means) - penalties * beta)
    return np.append(level - means @ beta, beta), np.sum(inverse * gram)


def check_search(x, y, weights, standardize):
    folds = make_folds(len(y), 3, "shuffle", 0, None)
    model = fit_arrays(
        sparse.csr_array(x),
        y,
        "ridge",
        weights=weights,
        search=Search(folds, ALPHAS),
        standardize=standardize,
    )
    errors = np.empty((3, len(ALPHAS)))
    for fold, position in np.ndindex(errors.shape):
        test = folds.labels == fold
        line, _ = direct_ridge(x[~test], y[~test], weights[~test], ALPHAS[position], standardize)
        errors[fold, position] = np.average((y - line[0] - x @ line[1:])[test] ** 2, weights=weights[test])
    assert_close(model.choices[0].curve.mse, errors.mean(axis=0))
    assert_close(terms(model), direct_ridge(x, y, weights, model.alphas[0], standardize)[0])
    assert model.kkt < 1e-12


def forbid(monkeypatch, *names):
    for name in names:
        monkeypatch.setattr(solver, name, lambda *_, name=name: pytest.fail(f"{name} is the wrong route"))


@pytest.fixture
def iterating(monkeypatch):
    """Makes problems that are small enough to check look worth iterating on."""
    monkeypatch.setattr(routes, "TRIAL_SHARE", np.inf)
    monkeypatch.setattr("betahat.regression.scan.SPARSE_WIDTH", 0)


@pytest.mark.parametrize("standardize", [False, True])
def test_few_rows_go_through_the_dual(standardize, monkeypatch):
    forbid(monkeypatch, "spectrum_of", "descend_path", "krylov_ridge")
    x, y, weights = sparse_problem(60, 400)
    check_search(x, y, weights, standardize)
    path, coefficients = path_of(sparse.csr_array(x), y, ALPHAS, "ridge", weights, standardize=standardize)
    for position, alpha in enumerate(ALPHAS):
        line, freedom = direct_ridge(x, y, weights, alpha, standardize)
        assert_close(np.append(path.intercepts[position], coefficients[position]), line)
        assert_close(path.df[position], freedom)


@pytest.mark.usefixtures("iterating")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(900, 200), (200, 400), (4_000, 200)])
def test_large_problems_are_iterated(shape, standardize, monkeypatch):
    forbid(monkeypatch, "spectrum_of", "row_spectrum_of")
    check_search(*sparse_problem(*shape), standardize)


@pytest.mark.usefixtures("iterating")
def test_iteration_that_runs_out_gives_way_to_a_decomposition(monkeypatch):
    monkeypatch.setattr(routes, "MAX_BASIS_CELLS", 2_000)
    check_search(*sparse_problem(900, 200), False)


@pytest.mark.usefixtures("iterating")
def test_undamped_dependence_is_not_iterated(monkeypatch):
    forbid(monkeypatch, "descend_path", "krylov_ridge")
    x, y, weights = sparse_problem(900, 200)
    x[:, 2] = x[:, 1]
    model = fit_arrays(sparse.csr_array(x), y, "ridge", weights=weights, alpha=1e-6)
    assert_close(model.coefficients[0, 1], model.coefficients[0, 2], 1e-6)


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_a_search_on_many_rows_sums_them_once_and_keeps_them_sparse(kind, monkeypatch):
    x, y, weights = sparse_problem(1_200, 50)
    search = Search(make_folds(len(y), 4, "shuffle", 0, None), 20)
    expected = fit_arrays(x, y, kind, weights=weights, search=search)
    monkeypatch.setattr("betahat.regression.scan.SPARSE_WIDTH", 0)
    model = fit_arrays(sparse.csr_array(x), y, kind, weights=weights, search=search)
    assert sparse.issparse(model.design.summary.block.x)
    assert_close(model.choices[0].curve.mse, expected.choices[0].curve.mse)
    assert_close(model.choices[0].residuals, expected.choices[0].residuals)
    assert_close(terms(model), terms(expected))
