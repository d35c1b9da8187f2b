"""What is raced, against whom, and how much faster betahat should be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import external, ours, peers
from .problems import Problem, dense_problem, sparse_problem

Entries = dict[str, Callable[[Problem], Any]]

RIDGE_ALPHA = 100.0
RIDGE_GRID = np.logspace(-2, 5, 50)
SMALL_ALPHA = 0.01


@dataclass(frozen=True)
class Job:
    title: str
    problem: Callable[[], Problem]
    speed_up: float  # the target: the fastest peer's time over betahat's
    ours: Entries
    peers: Entries


def _tall() -> Problem:
    return dense_problem(100_000, 100)


def _single(solve: Callable[..., Any], alpha: float, l1_ratio: float) -> Callable[[Problem], Any]:
    """An external peer at one alpha of ridge's scale."""
    return lambda problem: solve(problem, np.array([alpha / len(problem.y)]), l1_ratio)


def _path_job(count: int, width: int) -> Job:
    rivals: Entries = {
        "scikit-learn descent": peers.descent_path,
        "scikit-learn LARS": peers.lars_path,
        "celer": peers.celer_path,
        "adelie": lambda problem: external.adelie(problem, problem.grid),
        "glmnet": lambda problem: external.glmnet(problem, problem.grid),
    }
    title = f"lasso path, {count:,} × {width:,}, 100 alphas"
    return Job(title, partial(dense_problem, count, width), 3, {"betahat": ours.lasso_path}, rivals)


def _cv_job(count: int, width: int, speed_up: float) -> Job:
    rivals: Entries = {
        "LassoCV": peers.lasso_cv,
        "LassoLarsCV": peers.lasso_lars_cv,
        "cv.glmnet": lambda problem: external.glmnet(problem, problem.grid, task="cv"),
    }
    title = f"10-fold lasso, {count:,} × {width:,}"
    return Job(title, partial(dense_problem, count, width), speed_up, {"betahat": ours.lasso_cv}, rivals)


JOBS = {
    "linear": Job(
        "linear, 100,000 × 100",
        _tall,
        10,
        {"betahat": partial(ours.single_fit, kind="linear", alpha=0.0)},
        {
            "LinearRegression": peers.linear_regression,
            "adelie": _single(external.adelie, 0, 1),
            "glmnet": _single(external.glmnet, 0, 1),
        },
    ),
    "ridge": Job(
        "ridge, 100,000 × 100",
        _tall,
        2,
        {"betahat": partial(ours.single_fit, kind="ridge", alpha=RIDGE_ALPHA)},
        {
            "Ridge": partial(peers.ridge, alpha=RIDGE_ALPHA),
            "adelie": _single(external.adelie, RIDGE_ALPHA, 0),
            "glmnet": _single(external.glmnet, RIDGE_ALPHA, 0),
        },
    ),
    "one-pass": Job(
        "every kind against one product, 100,000 × 100",
        _tall,
        1 / 1.5,
        {
            "betahat linear": partial(ours.single_fit, kind="linear", alpha=0.0),
            "betahat ridge": partial(ours.single_fit, kind="ridge", alpha=RIDGE_ALPHA),
            "betahat lasso": partial(ours.single_fit, kind="lasso", alpha=SMALL_ALPHA),
            "betahat elastic net": partial(ours.single_fit, kind="elastic_net", alpha=SMALL_ALPHA),
            "betahat lasso path": ours.lasso_path,
        },
        {"X.T @ X": peers.gram_matrix},
    ),
    "path-tall": _path_job(5_000, 1_000),
    "path-wide": _path_job(200, 20_000),
    "path-large": _path_job(1_000, 10_000),
    "cv-tall": _cv_job(100_000, 100, 40),
    "cv-wide": _cv_job(200, 20_000, 3),
    "leave-one-out": Job(
        "leave-one-out ridge, 100,000 × 100, 50 alphas",
        _tall,
        10,
        {"betahat": partial(ours.ridge_leave_one_out, alphas=RIDGE_GRID)},
        {"RidgeCV": partial(peers.ridge_cv, alphas=RIDGE_GRID)},
    ),
    "summary": Job(
        "linear fit with its summary table, 100,000 × 100",
        _tall,
        10,
        {"betahat": ours.fit_with_summary},
        {"statsmodels": peers.statsmodels_summary},
    ),
    "path-sparse": Job(
        "sparse lasso path, 20,000 × 200,000 with 2,000,000 entries, tight tolerances",
        partial(sparse_problem, 20_000, 200_000, 2_000_000),
        2,
        {"betahat": ours.lasso_path},
        # At these tolerances the peers come near betahat's KKT error, without passing it.
        {
            "scikit-learn descent": partial(peers.descent_path, tol=1e-10),
            "celer": partial(peers.celer_path, tol=1e-14),
        },
    ),
}
