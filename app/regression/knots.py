"""The exact lasso path: straight lines between the alphas at which a feature enters or leaves.

At a knot, the direction d in which β moves as l1 falls minimises ½dᵀGd − Σ aⱼsⱼdⱼ, where sⱼ is the sign of
the gradient, a feature at its threshold may move only with sⱼ, and the others rest. Solving that problem, and
not admitting one feature at a time, is what makes ties come out right.
"""

from math import isqrt

import numpy as np

from ..arrays import Floats, Mask
from ..errors import Invalid
from ..limits import MAX_KNOTS, MAX_REPLY_CELLS
from .active_set import L1_WEIGHT, LINEAR, LOWER, ROUNDING, UPPER
from .certificate import unit_norms
from .design import spread
from .problem import Problem, Solutions
from .solver import Solver
from .working_set import WorkingSet

TIE = 1e-11


def trace_knots(solver: Solver, target: int) -> tuple[Floats, Solutions]:
    problem, design = solver.problem, solver.problem.design
    # The path ends with about this many features in use, and each has had its knot.
    if (rank := min(design.count, int(design.usable.sum()))) ** 2 > MAX_REPLY_CELLS:
        raise Invalid(
            "too_much_work",
            f"An exact path on which {rank:,} features may enter is past the limit of "
            f"{isqrt(MAX_REPLY_CELLS):,}. Give `alphas` a count instead.",
        )
    alphas = [solver.alpha_max(target)]
    first = solver.penalised(target, np.array(alphas))
    beta, weights = first.dense(design.width)[0], problem.l1_weights
    gradient = design.gradients(first.features, first.coefficients, target)[0]
    l1, working = alphas[0] * design.weight, WorkingSet(problem, target)
    if l1:
        beta[weights > 0] = 0
    parts, arrived = [Solutions.of(beta[None])], np.zeros(design.width, bool)
    for _ in range(MAX_KNOTS):
        if l1 == 0:
            return np.array(alphas), solver.break_ties(Solutions.join(parts))
        if len(parts) * np.count_nonzero(beta) > MAX_REPLY_CELLS:
            break
        noise = 4 * ROUNDING * (working.y_norm + np.abs(beta) @ design.norms) * design.norms
        tied = (arrived | (np.abs(gradient) >= l1 * weights * (1 - TIE) - noise)) & design.usable
        moving = (beta != 0) | (weights == 0)
        signs = np.where(beta != 0, np.sign(beta), np.sign(gradient) * tied)
        direction = _direction(problem, working, signs, moving & design.usable)
        support = np.flatnonzero(direction)
        slope = design.times(support, direction[None, support])[0]

        # As l1 falls by t, the gradient becomes gradient − t · slope, and a threshold (l1 − t) · weights.
        at_end = gradient - l1 * slope
        side = np.sign(at_end)
        drift = 16 * (noise + ROUNDING * l1 * (np.abs(direction) @ design.norms) * design.norms)
        enters = ~moving & (direction == 0) & (np.abs(at_end) > drift) & (side != signs)
        leaves = (beta * direction < 0) & (weights > 0)
        falls = np.full(design.width, np.inf)
        falls[enters] = (l1 * weights - side * gradient)[enters] / (weights - side * slope)[enters]
        falls[leaves] = -beta[leaves] / direction[leaves]
        fall = float(np.clip(falls.min(), 0, l1))
        fall = l1 if fall >= l1 * (1 - TIE) else fall
        arrived = falls <= fall + TIE * l1
        beta, gradient, l1 = beta + fall * direction, gradient - fall * slope, l1 - fall
        beta[arrived & leaves] = 0
        if l1 / design.weight < alphas[-1] * (1 - TIE):
            alphas.append(l1 / design.weight)
            parts.append(Solutions.of(beta[None]))
    raise Invalid("too_much_work", "The exact path has too many knots. Give `alphas` a count instead.")


def _direction(problem: Problem, working: WorkingSet, signs: Floats, moving: Mask) -> Floats:
    working.admit(np.flatnonzero((signs != 0) | moving))
    features, terms = working.features, working.solver.terms[:, : working.solver.size]
    terms[LINEAR], terms[L1_WEIGHT] = (problem.l1_weights * signs)[features], 0
    terms[LOWER] = np.where((moving | (signs < 0))[features], -np.inf, 0)
    terms[UPPER] = np.where((moving | (signs > 0))[features], np.inf, 0)
    scale = np.abs(terms[LINEAR] / unit_norms(problem)[features]).max(initial=0)
    return spread(features, working.solver.solve(np.zeros(1), np.zeros(1), scale)[0], len(signs))
