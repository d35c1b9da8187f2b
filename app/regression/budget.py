"""The constrained form of a penalty: the alpha at which the coefficients just spend a budget."""

import numpy as np

from ..arrays import Floats
from ..errors import Invalid
from .design import EPSILON
from .grids import make_grid
from .least_squares import least_squares
from .problem import Problem, Solutions
from .solver import Solver
from .work import check_solves

MAX_DECADES = 40
USUAL_TRIALS = 20
# Spending that grows by less than this share in a decade of alpha has reached its limit.
SETTLED = 1e-8


def spent(problem: Problem, solutions: Solutions) -> Floats:
    """Σ|β| for an L1 penalty and Σβ² for ridge, with the scales and factors that the penalty gives them."""
    if problem.objective.l1_share > 0:
        return np.abs(solutions.coefficients) @ problem.l1_weights[solutions.features]
    return solutions.coefficients**2 @ problem.l2_weights[solutions.features]


def alpha_for_budget(problem: Problem, budget: float) -> float:
    """The multiplier of the budget, 0 where it is slack. Spending falls as alpha rises."""
    from scipy.optimize import brentq

    solver = Solver(problem, certified=False)
    check_solves(solver, 1, USUAL_TRIALS)

    tried: dict[float, float] = {}

    def excess(alpha: float) -> float:
        if alpha not in tried:
            tried[alpha] = float(spent(problem, solver.penalised(0, np.array([alpha])))[0]) - budget
        return tried[alpha]

    # On wide rows, least squares costs more than the whole search, so it is tried last.
    wide = problem.design.width > problem.design.count
    if (not wide or budget == 0) and excess(0) <= 0:
        return 0.0
    if budget == 0 and problem.objective.l1_share == 0:
        raise Invalid("infeasible", "No finite alpha brings ridge down to a budget of 0. Raise `budget`.")
    high, within = float(make_grid(solver, 1, 0)[0]), False
    for _ in range(MAX_DECADES):
        over = excess(high)
        if within := over <= 1e-14 * budget:
            break
        high *= 10
    if not within:
        raise Invalid(
            "infeasible",
            f"No coefficients meet both the budget of {budget:g} and the bounds and constraints, which need "
            f"{over + budget:g}. Raise `budget`, or loosen them.",
        )
    if over >= 0:
        return 0.0 if wide and excess(0) <= 0 else high
    for _ in range(MAX_DECADES):
        lower = excess(high / 10)
        if lower > 0:
            root = float(brentq(excess, high / 10, high, xtol=1e-300, rtol=4 * EPSILON, disp=False))
            # Where alpha is as small as rounding, spending jumps, and the root may lie on the wrong side.
            return min(alpha for alpha, over in tried.items() if alpha >= root and over <= 1e-12 * budget)
        if lower - over <= SETTLED * (budget + lower) and (wide or _has_many_fits(problem)):
            break
        high, over = high / 10, lower
    # Least squares has many solutions here, and the one that spends least is within the budget.
    return 0.0 if wide and excess(0) <= 0 else high


def _has_many_fits(problem: Problem) -> bool:
    return not problem.design.can_factor or bool(least_squares(problem).aliased)
