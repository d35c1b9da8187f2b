"""However the rows arrive (in blocks, later, or sparse), the fit is the one that memory gives."""

import numpy as np
import pytest
from scipy import sparse

from betahat.regression import design
from betahat.regression.archive import pack_summary, unpack_summary
from betahat.regression.cross_validation import Search
from betahat.regression.fit import fit
from betahat.regression.folds import make_folds
from betahat.regression.problem import Objective
from tests.regression.support import (
    RowsInBlocks,
    assert_close,
    fit_arrays,
    rows_of,
    table_of,
    update_with_rows,
)

every_kind = pytest.mark.parametrize(
    ("kind", "alpha"), [("linear", 0.0), ("ridge", 2.0), ("lasso", 0.02), ("elastic_net", 0.02)]
)


def drifting(count, width, drift, milliseconds=1e3):
    """Each third of the rows has means of its own, and one column holds timestamps."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, width))
    y = x[:, :4] @ rng.normal(size=(4, 2)) + rng.normal(size=(count, 2))
    x[:, 1:3] += drift * (3 * np.arange(count) // count)[:, None] ** [1, 2]
    x[:, 0] = 1.7e12 + milliseconds * x[:, 0]
    return x, y + x[:, 1:2], rng.uniform(0.2, 3, count)


def assert_same_fit(actual, expected):
    assert_close(actual.coefficients, expected.coefficients)
    assert_close(actual.intercepts, expected.intercepts)
    assert actual.kkt < 1e-10


@every_kind
@pytest.mark.parametrize(("count", "width", "drift"), [(300, 8, 1e3), (30_000, 8, 1e3), (45, 300, 10)])
def test_blocks_and_updates(kind, alpha, count, width, drift):
    x, y, weights = drifting(count, width, drift)
    objective, rows = Objective(kind, standardize=True), rows_of(x, y, weights)
    expected = fit(rows, objective, alpha=alpha)
    assert_same_fit(fit(RowsInBlocks(rows, count // 7), objective, alpha=alpha), expected)
    first, *later = (
        rows_of(x[part], y[part], weights[part]) for part in np.split(np.arange(count), [5, count // 2])
    )
    model = fit(first, objective, alpha=alpha)
    for more in later:
        stored = unpack_summary(pack_summary(model.design.summary))
        model = update_with_rows(stored, RowsInBlocks(more, count // 7), objective, alpha, None)
    assert_same_fit(model, expected)
    np.testing.assert_allclose(model.rss, expected.rss, rtol=1e-7, atol=1e-15 * expected.design.yty.max())


@pytest.mark.parametrize("count", [300, 90_000])
def test_an_updated_linear_fit_keeps_its_digits_when_the_means_jump(count):
    x, y, weights = drifting(count, 8, 1e6)
    start = fit(rows_of(x[: count // 3], y[: count // 3], weights[: count // 3]), Objective("linear"))
    rest = slice(count // 3, None)
    model = update_with_rows(
        start.design.summary, rows_of(x[rest], y[rest], weights[rest]), Objective("linear"), 0.0, None
    )
    expected = fit_arrays(x, y, weights=weights)
    np.testing.assert_allclose(model.coefficients, expected.coefficients, atol=1e-9)
    tables = [table_of(one, target=1) for one in (model, expected)]
    assert_close(tables[0].se, tables[1].se)
    assert tables[0].aic == pytest.approx(tables[1].aic, rel=1e-9)


def test_an_update_turns_kept_rows_into_moments_and_keeps_a_budget():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 270)), rng.normal(size=400)
    start = fit_arrays(x[:50], y[:50], "lasso", budget=1)
    model = update_with_rows(
        start.design.summary, rows_of(x[50:], y[50:]), Objective("lasso"), start.alphas[0], 1
    )
    assert "cross" in pack_summary(model.design.summary)
    assert_same_fit(model, fit_arrays(x, y, "lasso", budget=1))


@pytest.mark.parametrize(
    ("kind", "folds", "split"), [("lasso", 5, "shuffle"), ("lasso", 5, "time"), ("ridge", "loo", "shuffle")]
)
@pytest.mark.parametrize(("count", "width"), [(6_000, 8), (45, 300)])
def test_cross_validation_in_blocks(kind, folds, split, count, width):
    rows, search = (
        rows_of(*drifting(count, width, 10, 1e8)),
        Search(make_folds(count, folds, split, 0, None), 12),
    )
    objective = Objective(kind, standardize=kind == "lasso")
    expected, model = (fit(form, objective, search=search) for form in (rows, RowsInBlocks(rows, count // 7)))
    assert_close(model.choices[0].curve.mse, expected.choices[0].curve.mse)
    np.testing.assert_allclose(model.choices[0].residuals, expected.choices[0].residuals, atol=1e-9)
    assert_same_fit(model, expected)


def scattered(count, width):
    rng = np.random.default_rng(0)
    x = sparse.random_array((count, width), density=0.1, rng=rng).toarray()
    x[:, 0], x[:, 1], x[:, 2] = rng.normal(1e6, 1, count), 0, 0.1
    return x, x[:, :9] @ rng.normal(size=9) + rng.normal(size=count), rng.uniform(0.2, 3, count)


@pytest.fixture(params=["factored", "too large to factor"])
def factor_limit(request, monkeypatch):
    if request.param != "factored":
        monkeypatch.setattr(design, "MAX_GRAM_FEATURES", 0)


@every_kind
@pytest.mark.usefixtures("factor_limit")
@pytest.mark.parametrize(("count", "width"), [(200, 20), (40, 200), (40, 1_100)])
@pytest.mark.parametrize("standardize", [True, False])
def test_sparse_fits(kind, alpha, count, width, standardize):
    x, y, weights = scattered(count, width)
    objective = Objective(kind, standardize=standardize)
    model = fit(RowsInBlocks(rows_of(sparse.csr_array(x), y, weights), 17), objective, alpha=alpha)
    expected = fit(rows_of(x, y, weights), objective, alpha=alpha)
    if kind == "lasso" and standardize:
        # Scaled, columns with one entry in the same row are equal, and may share a coefficient in any way.
        assert_close(model.rss, expected.rss)
    else:
        assert_same_fit(model, expected)


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
@pytest.mark.usefixtures("factor_limit")
@pytest.mark.parametrize("width", [20, 1_100])
def test_sparse_cross_validation(kind, width):
    x, y, weights = scattered(60, width)
    search = Search(make_folds(60, 3, "shuffle", 0, None), (1.0, 0.1, 0.01))
    model, expected = (
        fit_arrays(form, y, kind, weights=weights, search=search) for form in (sparse.csr_array(x), x)
    )
    assert_close(model.choices[0].curve.mse, expected.choices[0].curve.mse)
