"""betahat's entries. Each includes the certificate that every fit computes."""

import numpy as np

from betahat.arrays import Floats
from betahat.regression.cross_validation import Search
from betahat.regression.fit import Fit, fit, summarise
from betahat.regression.folds import make_folds
from betahat.regression.inference import coefficient_table, uncertainty_of
from betahat.regression.paths import compute_path
from betahat.regression.problem import Kind, Objective
from betahat.regression.rows import Block, RowsInMemory

from .problems import N_FOLDS, Answer, Problem


def single_fit(problem: Problem, kind: Kind, alpha: float) -> Answer:
    return _answer(fit(_rows(problem), Objective(kind), alpha=alpha))


def fit_with_summary(problem: Problem) -> Answer:
    model = fit(_rows(problem), Objective("linear"))
    uncertainty = uncertainty_of(model)
    assert uncertainty is not None
    coefficient_table(
        uncertainty,
        lambda: model.design.summary,
        model.coefficients[0],
        model.intercepts[0],
        0,
        0.95,
        "classical",
        None,
    )
    return _answer(model)


def lasso_path(problem: Problem) -> Answer:
    objective = Objective("lasso", fit_intercept=problem.fit_intercept)
    path = compute_path(summarise(_rows(problem)), objective, tuple(problem.grid), 0)
    return Answer(path.alphas, path.intercepts, path.coefficients, features=path.features)


def lasso_cv(problem: Problem) -> Answer:
    search = Search(make_folds(len(problem.y), N_FOLDS, "shuffle", 0, None), tuple(problem.grid))
    return _answer(fit(_rows(problem), Objective("lasso"), search=search))


def ridge_leave_one_out(problem: Problem, alphas: Floats) -> Answer:
    search = Search(make_folds(len(problem.y), "loo", "shuffle", 0, None), tuple(alphas))
    return _answer(fit(_rows(problem), Objective("ridge"), search=search))


def _rows(problem: Problem) -> RowsInMemory:
    return RowsInMemory(Block(problem.x, problem.y[:, None], np.ones(len(problem.y))))


def _answer(model: Fit) -> Answer:
    alpha = model.alphas[0] / model.design.count if model.objective.kind == "ridge" else model.alphas[0]
    return Answer(np.array([alpha]), model.intercepts, model.coefficients, model.objective.l1_share)
