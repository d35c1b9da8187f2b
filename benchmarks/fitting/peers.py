"""The peers that run in this process, at their defaults unless a tolerance is passed."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold

from benchmarks.harness import Missing
from betahat.arrays import Floats

from .problems import N_FOLDS, Answer, Problem

SPLITTER = KFold(N_FOLDS, shuffle=True, random_state=0)


def gram_matrix(problem: Problem) -> Any:
    return problem.x.T @ problem.x


def linear_regression(problem: Problem) -> Answer:
    return _answer(linear_model.LinearRegression().fit(problem.by_columns, problem.y), 0)


def ridge(problem: Problem, alpha: float) -> Answer:
    return _answer(linear_model.Ridge(alpha).fit(problem.x, problem.y), alpha / len(problem.y), l1_ratio=0)


def ridge_cv(problem: Problem, alphas: Floats) -> Answer:
    model = linear_model.RidgeCV(alphas).fit(problem.x, problem.y)
    return _answer(model, model.alpha_ / len(problem.y), l1_ratio=0)


def lasso_cv(problem: Problem) -> Answer:
    model = linear_model.LassoCV(alphas=problem.grid, cv=SPLITTER).fit(problem.by_columns, problem.y)
    return _answer(model, model.alpha_)


def lasso_lars_cv(problem: Problem) -> Answer:
    model = linear_model.LassoLarsCV(cv=SPLITTER).fit(problem.x, problem.y)
    return _answer(model, model.alpha_)


def descent_path(problem: Problem, **options: float) -> Answer:
    return _centred_path(
        problem, lambda x, y, **more: linear_model.lasso_path(x, y, alphas=problem.grid, **more)[1], options
    )


def celer_path(problem: Problem, **options: float) -> Answer:
    solve = _installed("celer").celer_path
    return _centred_path(
        problem, lambda x, y, **more: solve(x, y, "lasso", alphas=problem.grid, **more)[1], options
    )


def lars_path(problem: Problem) -> Answer:
    def solve(x: Floats, y: Floats) -> Floats:
        # The default of 500 steps would end the path early.
        knots, _, path = linear_model.lars_path(
            x, y, Gram="auto", method="lasso", alpha_min=problem.grid[-1], max_iter=10**5, copy_X=False
        )
        # A feature that leaves is left with a rounding error of either sign.
        path[np.abs(path) < 1e-14] = 0
        places = np.interp(-problem.grid, -knots, np.arange(len(knots)))
        before = np.minimum(places.astype(int), len(knots) - 2)
        return path[:, before] * (before + 1 - places) + path[:, before + 1] * (places - before)

    return _centred_path(problem, solve, {})


def statsmodels_summary(problem: Problem) -> Answer:
    """The figures of betahat's table. `summary()` would add tests of the residuals, so it is not called."""
    api = _installed("statsmodels.api")
    model = api.OLS(problem.y, api.add_constant(problem.x)).fit()
    for figure in ("bse", "pvalues", "rsquared_adj", "f_pvalue", "aic", "bic"):
        getattr(model, figure)
    model.conf_int()
    return Answer(np.zeros(1), model.params[:1], model.params[None, 1:])


def _centred_path(problem: Problem, solve: Callable[..., Floats], options: dict[str, Any]) -> Answer:
    """Path functions fit no intercept, so this centres as their estimators do."""
    x = problem.by_columns
    if not problem.fit_intercept:
        return Answer(problem.grid, np.zeros(len(problem.grid)), solve(x, problem.y, **options).T)
    means = x.mean(axis=0)
    coefficients = solve(x - means, problem.y - problem.y.mean(), **options).T
    return Answer(problem.grid, problem.y.mean() - coefficients @ means, coefficients)


def _answer(model: Any, alpha: float, l1_ratio: float = 1) -> Answer:
    return Answer(np.array([alpha]), np.array([model.intercept_]), model.coef_[None], l1_ratio)


def _installed(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise Missing(f"pip install {module.partition('.')[0]}") from error
