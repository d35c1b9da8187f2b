"""Whether to decompose a ridge problem or to iterate on it. Costs are rough counts of operations."""

import numpy as np
from scipy import linalg

from ..limits import MAX_GRAM_FEATURES
from .design import Design, RowDesign
from .problem import Objective, Problem

# An operation that waits on memory, in those of a matrix product.
UNCACHED = 20
# What a step of iteration costs however few the entries.
STEP_OVERHEAD = 5 * 10**6
# Iteration may fail, so it gets only this share of the cost of the decomposition that would follow.
TRIAL_SHARE = 0.25
# Columns of like size, as after scaling, seldom need more than the first count.
FEWEST_SCALED_STEPS, FEWEST_STEPS, MOST_STEPS = 40, 150, 600
MAX_BASIS_CELLS = 30_000_000
MAX_UNDAMPED = 256


def is_uniform_ridge(objective: Objective) -> bool:
    """Whether every feature has an L2 penalty, and nothing else holds it."""
    exempt = objective.penalty_factors is not None and not objective.penalty_factors.all()
    return objective.l1_share == 0 and not (objective.restricted or objective.relax or exempt)


def iteration_steps(design: Design, *, preconditioned: bool = False) -> int:
    """How many steps of iteration are worth trying for each target. 0 if a decomposition is cheap."""
    side = length = min(design.count, design.width)
    decomposing, cells, fewest = 3.0 * side**3, design.width**2, FEWEST_SCALED_STEPS
    if isinstance(design, RowDesign):
        if not design.sparse:
            return 0
        x, length = design.summary.block.x, min(len(design.root_weights), design.width)
        # Each line of the longer side adds the products of all pairs of its entries.
        entries = np.diff((design.x if design.count < design.width else x).indptr).astype(float)
        decomposing, cells = 10 * side**3 + UNCACHED * entries @ entries, 4 * (x.size + design.width)
        fewest = FEWEST_SCALED_STEPS if preconditioned else FEWEST_STEPS
    steps = float(MOST_STEPS)
    if side <= MAX_GRAM_FEATURES:
        steps = min(steps, TRIAL_SHARE * decomposing / (len(design.xty) * (STEP_OVERHEAD + UNCACHED * cells)))
    return int(min(steps, MAX_BASIS_CELLS / length)) if steps >= fewest else 0


def suits_dual(design: Design, objective: Objective) -> bool:
    if not (is_uniform_ridge(objective) and isinstance(design, RowDesign) and design.count < design.width):
        return False
    few_rows = len(design.root_weights) <= MAX_GRAM_FEATURES
    return not design.sparse or (few_rows and not iteration_steps(design))


def is_damped(problem: Problem, l2: float, least: float) -> bool:
    """Whether G + l2·B, on columns of unit norm, has no eigenvalue far below `least`.

    Only then does a small gradient mean a small error. The penalty sees to it, apart from dependence among
    the columns that dwarf theirs.
    """
    design = problem.design
    undamped = np.flatnonzero(l2 * problem.l2_weights < least * design.norms**2)
    if not 0 < len(undamped) <= MAX_UNDAMPED:
        return not len(undamped)
    norms = design.norms[undamped]
    return bool(linalg.eigvalsh(design.gram(undamped, undamped) / norms / norms[:, None])[0] > np.sqrt(least))
