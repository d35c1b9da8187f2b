"""Empty columns of sparse rows are left out of the work. The same rows, dense, keep them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from betahat.regression.cross_validation import Search
from betahat.regression.fit import fit
from betahat.regression.folds import make_folds
from betahat.regression.layout import Category, Layout
from betahat.regression.problem import Constraints, Objective
from tests.regression.support import assert_close, fit_arrays, path_of, rows_of, terms

COUNT, WIDTH = 40, 400
SEARCH = Search(make_folds(COUNT, 4, "shuffle", 0, None), 8)
# Features 0 and 1 are empty, and these move them off zero.
OPTIONS = {
    "plain": {},
    "scaled": {"standardize": True, "penalty_factors": np.linspace(0.5, 2, WIDTH)},
    "bounded": {"lower": np.append(0.5, np.full(WIDTH - 1, -0.3))},
    "constrained": {"constraints": Constraints(np.eye(WIDTH)[[1]] + np.eye(WIDTH)[5], *np.full((2, 1), 3.0))},
}


def mostly_empty(step):
    rng = np.random.default_rng(step)
    x = np.zeros((COUNT, WIDTH))
    shape = x[:, 5::step].shape
    x[:, 5::step] = rng.normal(size=shape) * (rng.random(shape) < 0.6)
    return x, x[:, 5::step][:, :4].sum(axis=1) + rng.normal(size=COUNT)


def assert_same_search(model, expected):
    assert_close(model.choices[0].curve.alphas, expected.choices[0].curve.alphas)
    assert_close(model.choices[0].curve.mse, expected.choices[0].curve.mse, 1e-8)
    assert_close(terms(model), terms(expected), 1e-8)
    assert model.kkt < 1e-11


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("kind", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("step", [5, 30])
def test_searches_and_paths(step, kind, options):
    x, y = mostly_empty(step)
    forms = sparse.csr_array(x), x
    # A counted ridge grid grows down to alphas at which a restricted fit of wide rows is barely determined.
    restricted_ridge = kind == "ridge" and Objective(kind, **options).restricted
    search = replace(SEARCH, alphas=(100.0, 1.0, 0.01)) if restricted_ridge else SEARCH
    assert_same_search(*(fit_arrays(form, y, kind, search=search, **options) for form in forms))
    (path, found), (dense_path, expected) = (path_of(form, y, 5, kind, **options) for form in forms)
    assert_close(found, expected, 1e-8)
    assert_close(path.r2[1:], dense_path.r2[1:], 1e-8)
    assert {event.feature for event in path.events} <= set(path.features)


def test_gaps_and_levels_keep_their_places():
    x, y = mostly_empty(30)
    x[:, 100:104] = np.eye(4)[np.minimum(np.arange(COUNT) % 3 + 3 * (np.arange(COUNT) == 7), 3)]
    gaps = np.arange(COUNT) % 5 == 0
    x[gaps, 35] = fill = x[~gaps, 35].mean()
    x = np.column_stack([x, gaps])
    layout = Layout(np.array([35]), np.array([fill]), (Category(slice(100, 104), False),))
    search = replace(SEARCH, l1_ratios=(0.2, 0.9))
    assert_same_search(
        *(
            fit(rows_of(form, y), Objective("elastic_net"), search=search, layout=layout)
            for form in (sparse.csr_array(x), x)
        )
    )


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_no_entries_at_all(kind):
    model = fit_arrays(sparse.csr_array((COUNT, WIDTH)), np.arange(COUNT), kind, search=SEARCH)
    assert not model.coefficients.any()
    assert_close(model.intercepts, [np.arange(COUNT).mean()])


@pytest.mark.parametrize("seed", range(40))
def test_columns_of_zeros_do_not_stretch_a_dense_ridge_grid(seed):
    rng = np.random.default_rng(seed)
    x = np.zeros((30, 400))
    x[:, rng.choice(400, 12, replace=False)] = rng.normal(size=(30, 12)) * np.logspace(0, 4, 12)
    smallest = np.linalg.svd(x - x.mean(axis=0), compute_uv=False)[11] ** 2
    path, _ = path_of(x, rng.normal(size=30), 5, "ridge")
    assert path.alphas[-1] == pytest.approx(smallest / 100)
