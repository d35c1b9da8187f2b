"""Seeded designs, and a check of optimality that shares no code with the solvers."""

import pickle
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse

from betahat.regression.fit import fit, summarise, summarize_batch, update
from betahat.regression.inference import coefficient_table, uncertainty_of
from betahat.regression.paths import compute_path
from betahat.regression.problem import Objective
from betahat.regression.rows import Block, RowsInMemory


def rows_of(x, y, weights=None):
    y = np.asarray(y, float)
    x = sparse.csr_array(x, dtype=float) if sparse.issparse(x) else np.ascontiguousarray(x, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    return RowsInMemory(Block(x, np.ascontiguousarray(y.reshape(len(y), -1)), weights))


def fit_arrays(x, y, kind="linear", *, weights=None, alpha=0.0, budget=None, search=None, **objective):
    return fit(
        rows_of(x, y, weights), Objective(kind, **objective), alpha=alpha, budget=budget, search=search
    )


def update_with_rows(summary, rows, objective, alpha, budget):
    return update(summary, summarize_batch(summary, rows, objective), objective, alpha, budget)


def path_of(x, y, alphas, kind="lasso", weights=None, **objective):
    path = compute_path(summarise(rows_of(x, y, weights)), Objective(kind, **objective), alphas, 0)
    coefficients = np.zeros((len(path.alphas), x.shape[1]))
    coefficients[:, path.features] = path.coefficients
    return path, coefficients


class RowsInBlocks:
    """Rows as a file or a cluster gives them: in blocks, to functions that must survive pickling."""

    def __init__(self, rows, size):
        self.block, self.size = rows.block, size
        self.count, self.width, self.sparse = rows.count, rows.width, rows.sparse

    def reduce(self, read, merge, folds=None, by_columns=False):
        read, merge = pickle.loads(pickle.dumps((read, merge)))
        whole, starts = replace(self.block, folds=folds), range(0, self.count, self.size)
        blocks = (replace(whole.take(np.arange(self.count)[i : i + self.size]), start=i) for i in starts)
        return reduce(merge, map(read, blocks))


def terms(model, target=0):
    return np.append(model.intercepts[target], model.coefficients[target])


def table_of(model, covariance="classical", rows=None, target=0):
    line = (model.coefficients[target], model.intercepts[target])
    return coefficient_table(
        uncertainty_of(model), lambda: model.design.summary, *line, target, 0.95, covariance, rows
    )


def assert_close(actual, expected, tolerance=1e-9):
    """Relative to each entry, or for the small ones to a thousandth of the largest."""
    floor = 1e-3 * tolerance * np.nanmax(np.abs(expected), initial=0)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=floor)


def chained(rng, n, p, correlation):
    x = rng.normal(size=(n, p))
    for column in range(1, p):
        x[:, column] = correlation * x[:, column - 1] + np.sqrt(1 - correlation**2) * x[:, column]
    return x


def _duplicated(rng, n, p):
    x = rng.normal(size=(n, p))
    return np.hstack([x, x[:, : p // 2], -x[:, :2], x[:, :1] + x[:, 1:2]])


def _one_hot(rng):
    return np.hstack([np.eye(levels)[rng.integers(levels, size=90)] for levels in (2, 5, 12)])


DESIGNS = {
    "tall": lambda rng: rng.normal(size=(200, 30)),
    "correlated": lambda rng: chained(rng, 120, 40, 0.99),
    "square": lambda rng: rng.normal(size=(25, 25)),
    "short": lambda rng: rng.normal(size=(12, 60)),
    "wide": lambda rng: rng.normal(size=(40, 600)),
    "wide correlated": lambda rng: chained(rng, 30, 400, 0.995) + 5,
    "wide 0/1": lambda rng: (rng.random((20, 500)) < 0.2).astype(float),
    "wide duplicated": lambda rng: _duplicated(rng, 25, 300),
    "tied": lambda rng: np.array([[(-1.0) ** (i & j).bit_count() for j in range(1, 12)] for i in range(16)]),
    "duplicated": lambda rng: _duplicated(rng, 60, 10),
    "0/1": lambda rng: (rng.random((14, 30)) < 0.4).astype(float),
    "one-hot": _one_hot,
    "badly scaled": lambda rng: (rng.normal(size=(80, 12)) + 3) * np.logspace(-4, 4, 12),
    "wide badly scaled": lambda rng: rng.normal(size=(30, 300)) * 10 ** rng.uniform(-3, 3, 300),
}


def problem(design, seed):
    """Whole-number targets on the whole-number designs, so that ties are exact."""
    rng = np.random.default_rng(seed)
    x = DESIGNS[design](rng)
    if (x == x.round()).all():
        return x, x[:, :4].sum(axis=1) + rng.integers(-1, 2, len(x))
    return x, (x[:, :5] / x[:, :5].std(axis=0)) @ rng.normal(size=5) + rng.normal(size=len(x))


def kkt_error(
    x,
    y,
    intercept,
    beta,
    alpha,
    *,
    l1_ratio=1.0,
    weights=None,
    factors=1.0,
    lower=-np.inf,
    upper=np.inf,
    push=0.0,
):
    """The largest violation of the elastic net's optimality conditions, over alpha. `push` is Aᵀλ."""
    x, beta = np.asarray(x, np.longdouble), np.asarray(beta, np.longdouble)
    weights = np.ones(len(y)) if weights is None else weights
    shares = weights / np.sum(weights, dtype=np.longdouble)
    residuals = y - intercept - x @ beta
    if intercept != 0:
        assert abs(shares @ residuals) <= 1e-10 * (np.abs(y).max() + np.abs(x @ beta).max())
        x = x - shares @ x
    slope = push - (shares * residuals) @ x + alpha * (1 - l1_ratio) * factors * beta
    kink = alpha * l1_ratio * factors
    assert (beta >= lower).all()
    assert (beta <= upper).all()
    going_up = np.where(beta < upper, slope + np.where(beta < 0, -kink, kink), 0)
    going_down = np.where(beta > lower, -slope + np.where(beta > 0, -kink, kink), 0)
    return float(-min(going_up.min(), going_down.min(), 0) / alpha)
