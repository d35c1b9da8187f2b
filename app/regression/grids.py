"""The alphas of a path or a search, and how they go on past an edge."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np

from ..arrays import Floats
from .knots import trace_knots
from .solver import Solver

Alphas: TypeAlias = int | tuple[float, ...] | Literal["knots"]

TALL_L1_SPAN, WIDE_L1_SPAN = 1e-3, 1e-2
# At 100 times the largest eigenvalue ridge keeps 1% of each component; at a 100th of the smallest, 99%.
RIDGE_MARGIN = 100


def make_grid(solver: Solver, alphas: Alphas, target: int, width: int | None = None) -> Floats:
    """Descending alphas for `target`. `width` counts the empty columns left out too."""
    if alphas == "knots":
        return trace_knots(solver, target)[0]
    if not isinstance(alphas, int):
        return np.unique(np.array(alphas, float))[::-1].copy()
    design = solver.problem.design
    if solver.problem.objective.l1_share > 0:
        top = solver.alpha_max(target) or 1.0
        bottom = top * (WIDE_L1_SPAN if (width or design.width) > design.count else TALL_L1_SPAN)
    else:
        smallest, largest = _eigenvalue_range(solver)
        per_alpha = solver.problem.strengths(np.ones(1))[1][0]
        top, bottom = largest * RIDGE_MARGIN / per_alpha, smallest / RIDGE_MARGIN / per_alpha
    return np.geomspace(top, bottom, alphas)


def group_by_grid(grids: Mapping[int, Floats]) -> list[tuple[Floats, list[int]]]:
    """Return each distinct grid with the targets that have it. Ridge grids do not depend on the target."""
    groups: dict[bytes, tuple[Floats, list[int]]] = {}
    for target, alphas in grids.items():
        groups.setdefault(alphas.tobytes(), (alphas, []))[1].append(target)
    return list(groups.values())


def extension(grid: Floats, decades: int, upward: bool) -> Floats:
    """Descending alphas that continue a geometric grid by some decades, with at most as many points."""
    step = np.log10(grid[0] / grid[1])
    # A decade is often a whole number of steps, and rounding must not add one.
    count = int(np.clip(np.ceil(decades / step - 1e-6), 1, max(len(grid) // 2, decades)))
    exponents = np.arange(1, count + 1) * max(step, decades / count)
    more: Floats = (grid[0] * 10**exponents)[::-1].copy() if upward else grid[-1] / 10**exponents
    return more


def _eigenvalue_range(solver: Solver) -> tuple[float, float]:
    problem = solver.problem
    penalised = (problem.l2_weights > 0) & problem.design.usable
    if solver.row_spectrum is not None:
        values = solver.row_spectrum.values
    elif problem.design.can_factor:
        values = solver.spectrum.values[solver.spectrum.resolved]
    else:
        # Too large to decompose. The diagonal lies within the spectrum and its sum above it, but its least
        # entries are those of nearly empty columns, which say little of the eigenvalues that are not zero.
        diagonal = problem.design.norms[penalised] ** 2 / problem.l2_weights[penalised]
        values = diagonal
        if len(diagonal):
            values = np.array([np.median(diagonal), diagonal.max(), diagonal.sum() / RIDGE_MARGIN])
    return (float(values.min()), float(values.max())) if len(values) else (1.0, 1.0)
