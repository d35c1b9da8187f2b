"""A regularisation path, with what users read along it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Floats, Indices
from ..errors import Invalid
from ..limits import MAX_REPLY_CELLS
from .budget import spent
from .certificate import certify
from .design import design_of
from .freedom import degrees_of_freedom
from .grids import Alphas, make_grid
from .knots import trace_knots
from .occupied import narrowed
from .problem import Objective, Problem, Solutions
from .rows import RowsInMemory
from .scan import moments_of, suits_moments
from .solver import Solver
from .summary import KeptRows, Summary
from .work import check_solves


@dataclass(frozen=True)
class Event:
    alpha: float
    feature: int
    event: Literal["enter", "leave"]


@dataclass(frozen=True)
class Path:
    alphas: Floats
    features: Indices
    coefficients: Floats
    intercepts: Floats
    norms: Floats
    budgets: Floats
    df: Floats  # NaN where it would cost too much
    r2: Floats  # NaN for a constant target
    events: list[Event]
    kkt: float


def compute_path(summary: Summary, objective: Objective, alphas: Alphas, target: int) -> Path:
    if objective.kind == "linear":
        objective = replace(objective, kind="lasso")
    if isinstance(summary, KeptRows) and suits_moments(
        RowsInMemory(summary.block), penalised=alphas != "knots", searching=True
    ):
        summary = moments_of(summary.block, np.flatnonzero(summary.block.weights))
    problem, places = narrowed(Problem(design_of(summary, objective.fit_intercept), objective))
    design, solver = problem.design, Solver(problem)
    if alphas == "knots":
        grid, penalised = trace_knots(solver, target)
        penalised = replace(penalised, kkt=certify(problem, target, grid, penalised))
    else:
        grid = make_grid(solver, alphas, target, summary.n_features)
        if (
            len(grid) * (min(design.count, design.width) if objective.l1_share else design.width)
            > MAX_REPLY_CELLS
        ):
            raise Invalid(
                "too_much_work",
                f"{len(grid):,} alphas of {design.width:,} features are more than the {MAX_REPLY_CELLS:,} "
                "numbers that a path may hold. Ask for fewer `alphas`.",
            )
        check_solves(solver, len(grid), 1)
        penalised = solver.penalised(target, grid)
    solutions = solver.relax(target, penalised) if objective.relax else penalised
    features, coefficients = solutions.features, solutions.coefficients
    intercepts = design.intercepts(features, coefficients, target)
    if objective.restricted or objective.relax:
        errors = design.summary.squared_errors(features, coefficients, intercepts, target)
    else:
        errors = _squared_errors(problem, target, grid, solutions)
    assert solutions.kkt is not None
    return Path(
        alphas=grid,
        features=places[features],
        coefficients=coefficients,
        intercepts=intercepts,
        norms=np.linalg.norm(coefficients, ord=1 if objective.l1_share else 2, axis=1),
        budgets=spent(problem, penalised),
        df=degrees_of_freedom(solver, np.zeros(len(grid)) if objective.relax else grid, solutions),
        r2=1 - errors / (design.target_spreads[target] or np.nan),
        events=_events(grid, replace(solutions, features=places[features])),
        kkt=float(solutions.kkt.max()),
    )


def _squared_errors(problem: Problem, target: int, alphas: Floats, solutions: Solutions) -> Floats:
    """‖r‖² = yᵀy − βᵀFᵀy − βᵀFᵀr, and at an optimum Fᵀr is the gradient of the penalty."""
    features, beta, (l1, l2) = solutions.features, solutions.coefficients, problem.strengths(alphas)
    penalty = l1 * (np.abs(beta) @ problem.l1_weights[features]) + l2 * (
        beta**2 @ problem.l2_weights[features]
    )
    errors: Floats = problem.design.yty[target] - beta @ problem.design.xty[target, features] - penalty
    return errors.clip(0)


def _events(alphas: Floats, solutions: Solutions) -> list[Event]:
    """Each change is placed at the neighbouring alpha where the coefficient is zero: on knots, exactly."""
    changes = np.diff((solutions.coefficients != 0).astype(np.int8), axis=0)
    events = [
        Event(float(alphas[row + left]), int(solutions.features[column]), "leave" if left else "enter")
        for row, column, left in zip(*np.nonzero(changes), (changes[changes != 0] < 0).tolist(), strict=True)
    ]
    return sorted(events, key=lambda event: (-event.alpha, event.event == "enter"))
