"""Refusing, before it starts, work that is out of all proportion. Costs are rough counts of operations."""

from ..errors import Invalid
from ..limits import MAX_FOLDS, MAX_GRAM_FEATURES, MAX_REFIT_WORK
from .design import RowDesign
from .folds import Folds
from .partition import holds_parts
from .routes import UNCACHED
from .rows import Rows
from .solver import Solver

MAX_SOLVE_WORK = 2 * 10**13
MAX_HELD_RESIDUALS = 50_000_000
# What a step costs however small the problem, in a kernel and in Python.
KERNEL_STEP, PYTHON_STEP = 10**6, 3 * 10**7


def check_folds(rows: Rows, folds: Folds) -> None:
    side = min(rows.count, rows.width)
    work = folds.parts * (side**2 * rows.width + rows.count * (1 if holds_parts(rows, folds) else rows.width))
    if folds.parts > MAX_FOLDS or (folds.parts > 20 and work > MAX_REFIT_WORK):
        raise Invalid(
            "too_much_work",
            f"Refitting {rows.width:,} features for each of {folds.parts:,} folds is past the limit. Use "
            "`cv.folds` 10. Leave-one-out has no limit for ridge on dense rows with `standardize` false, if "
            "nothing is imputed, bounded, constrained or unpenalised, and every level has two rows.",
        )


def check_residuals(n_alphas: int, n_rows: int, n_targets: int) -> None:
    if n_alphas * n_rows * n_targets > MAX_HELD_RESIDUALS:
        raise Invalid(
            "too_much_work",
            f"The held-out residuals of {n_targets:,} targets at {n_alphas:,} alphas are more than the "
            f"{MAX_HELD_RESIDUALS:,} that a search may hold. Ask for fewer `alphas`, or fit fewer targets.",
        )


def check_solves(solver: Solver, n_alphas: int, n_paths: int) -> None:
    """`n_paths` counts every fold, target and `l1_ratio`."""
    first, further = _costs(solver)
    work = n_paths * (first + n_alphas * further)
    if n_alphas * n_paths > 1 and work > MAX_SOLVE_WORK:
        raise Invalid(
            "too_much_work",
            f"Solving {n_alphas * n_paths:,} fits of {solver.problem.design.width:,} features is "
            f"{work / MAX_SOLVE_WORK:,.1f} times the limit. Give `alpha` as a number, or use fewer `alphas`, "
            "`cv.folds`, `l1_ratio` values, targets or `constraints`.",
        )


def _costs(solver: Solver) -> tuple[float, float]:
    """Of starting a path, and of each alpha on it, if half of the features that can enter have."""
    design, objective = solver.problem.design, solver.problem.objective
    rank = min(design.count, design.width, MAX_GRAM_FEATURES)
    cells = design.x.size if isinstance(design, RowDesign) else design.width**2
    if solver.is_plain_ridge:
        return PYTHON_STEP, KERNEL_STEP + 4 * cells
    ridged, factoring = objective.l1_share < 1 and objective.kind != "linear", (rank / 2) ** 3
    first, further = PYTHON_STEP + UNCACHED * factoring, KERNEL_STEP + UNCACHED * cells + ridged * factoring
    if objective.relax:
        further += PYTHON_STEP + 4 * factoring
    if objective.constraints is not None:
        count, size = len(objective.constraints.low), design.width + len(objective.constraints.low)
        pivot = PYTHON_STEP + UNCACHED * count * size
        first += 50 * count * pivot
        further += (1 + count / 10) * pivot + 4 * (design.width if ridged else rank / 2) ** 3
    return first, further
