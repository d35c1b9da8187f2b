"""From rows to a model: summarise, choose alpha, solve, refine and certify."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from ..arrays import Floats, Indices
from .budget import alpha_for_budget
from .certificate import bound_multipliers, certify
from .cross_validation import Choice, CrossValidation, Progress, Search, has_shortcut
from .design import Design, GramDesign, design_of
from .layout import Layout
from .least_squares import CHOLESKY_CONDITION, LeastSquares, least_squares
from .occupied import narrowed, narrowed_rows, occupied_features
from .partition import Partition
from .problem import Objective, Problem, Solutions
from .refine import refine, residual_sums
from .rows import Block, Rows, RowsInMemory, collect
from .scan import moments_of, suits_moments
from .solver import Solver
from .summary import KeptRows, Moments, Summary, merge, merge_moments
from .targets import TargetRows, select_targets
from .work import check_folds, check_solves

SAMPLE_ROWS = 4_000
SAMPLE_CELLS = 10_000_000
# Up to this many cells, a further pass takes too little time to ask whether it is needed.
SMALL_CELLS = 200_000
# Cross-products cost log₁₀(condition) digits of the coefficients, and −log₁₀(1 − R²) of the residual sum.
REFINE_CONDITION = 1e4
REFINE_UNEXPLAINED = 1e-5


@dataclass(frozen=True)
class Fit:
    """Arrays have a row, or an entry, per target."""

    objective: Objective
    alphas: Floats
    l1_ratios: Floats
    design: Design
    coefficients: Floats
    intercepts: Floats
    rss: Floats
    kkt: float
    multipliers: Floats | None  # in the documented objective's units; for an inequality, not negative
    bound_multipliers: Floats | None
    least_squares: LeastSquares | None  # only without penalty and restrictions
    choices: Sequence[Choice] = ()
    sample: Block | None = None

    @property
    def constant_features(self) -> Indices:
        return np.flatnonzero(~self.design.usable)


def fit(
    rows: Rows,
    objective: Objective,
    *,
    alpha: float | Sequence[float] = 0.0,
    l1_ratios: Sequence[float] = (),
    budget: float | None = None,
    search: Search | None = None,
    layout: Layout | None = None,
    progress: Progress = lambda share: None,
) -> Fit:
    """Alpha comes from `search` if there is one, else from `budget`, else from `alpha`, as in `solve`."""
    layout = layout or Layout()
    folds = None if search is None or has_shortcut(rows, objective, search, layout) else search.folds
    tall = suits_moments(rows, objective.kind != "linear")
    if folds is not None and (tall or not rows.sparse):
        check_folds(rows, folds)
    partition = Partition(rows, folds, tall, _sample_size(rows, search))
    design = design_of(layout.without_indicators(partition.whole), objective.fit_intercept)
    choices = []
    if search is not None:
        choices = _choose(rows, partition, design, layout, objective, search, progress)
        alpha, l1_ratios = [choice.alpha for choice in choices], [choice.l1_ratio for choice in choices]
    result = solve(design, objective, alpha, budget, rows, l1_ratios)
    return replace(result, choices=choices, sample=partition.sample)


def _choose(
    rows: Rows,
    partition: Partition,
    design: Design,
    layout: Layout,
    objective: Objective,
    search: Search,
    progress: Progress,
) -> list[Choice]:
    """Cross-validation. Sparse rows lose their empty columns, and may now be worth summarising."""
    width, searched = design.width, objective
    features = occupied_features(partition.whole, objective, layout)
    if features is not None:
        rows, layout = narrowed_rows(partition.whole, layout, features)
        searched = objective.subset(features)
    if rows.sparse and not partition.tall:
        # Only now is the width known on which the folds will work.
        check_folds(rows, search.folds)
    tall = suits_moments(rows, True, searching=True)
    if features is not None or (tall and not partition.tall):
        if features is None:
            assert isinstance(partition.whole, KeptRows)
            rows = RowsInMemory(partition.whole.block)
        partition = Partition(rows, search.folds, tall, len(partition.sample))
        design = design_of(layout.without_indicators(partition.whole), objective.fit_intercept)
    return CrossValidation(rows, partition, design, layout, progress, width).choose(searched, search)


def summarise(rows: Rows) -> Summary:
    if suits_moments(rows, True):
        return rows.reduce(moments_of, merge_moments, by_columns=True)
    return KeptRows(collect(rows))


def summarize_batch(summary: Summary, rows: Rows, objective: Objective) -> Summary:
    """Summarize `rows` in a form that merges with `summary`, and with any later update of it."""
    if isinstance(summary, KeptRows):
        return KeptRows(collect(rows))
    # The rows cannot be read again, so a linear fit takes all the digits that the new ones have.
    precise = summary.precise_factor is not None or (
        objective.kind == "linear" and not rows.sparse and _well_conditioned(summary, objective)
    )
    return rows.reduce(partial(moments_of, precise=precise), merge_moments, by_columns=True)


def update(
    summary: Summary,
    batch: Summary,
    objective: Objective,
    alpha: float | Sequence[float],
    budget: float | None,
    l1_ratios: Sequence[float] = (),
) -> Fit:
    """Fit the rows behind `summary` and behind `batch`, which `summarize_batch` returned."""
    if isinstance(summary, Moments) and isinstance(batch, KeptRows):
        batch = summarize_batch(summary, RowsInMemory(batch.block), objective)
    summary = merge(summary, batch)
    if isinstance(summary, KeptRows):
        rows = RowsInMemory(summary.block)
        if suits_moments(rows, objective.kind != "linear"):
            summary = moments_of(summary.block, precise=objective.kind == "linear" and not rows.sparse)
    return solve(design_of(summary, objective.fit_intercept), objective, alpha, budget, None, l1_ratios)


def solve(
    design: Design,
    objective: Objective,
    alpha: float | Sequence[float],
    budget: float | None,
    rows: Rows | None,
    l1_ratios: Sequence[float] = (),
) -> Fit:
    """Solve for every target. With `rows`, it reads them again where that gains digits.

    `alpha` may have an entry per target. `l1_ratios` has one per target, or is empty to use the objective's.
    """
    target_count = len(design.yty)
    alphas = np.broadcast_to(np.asarray(alpha, float), target_count).tolist()
    groups: dict[tuple[float, float], list[int]] = {}
    for target, penalty in enumerate(
        zip(alphas, l1_ratios or [objective.l1_ratio] * target_count, strict=True)
    ):
        groups.setdefault(penalty, []).append(target)
    fits = []
    for (group_alpha, l1_ratio), targets in groups.items():
        group_design, group_rows = design, rows
        if len(groups) > 1:
            group_design = design_of(select_targets(design.summary, targets), design.fit_intercept)
            group_rows = None if rows is None else TargetRows(rows, targets)
        group_objective = replace(objective, l1_ratio=l1_ratio)
        fits.append(_solve_at_alpha(group_design, group_objective, group_alpha, budget, group_rows))
    return fits[0] if len(fits) == 1 else _join_fits(fits, list(groups.values()), design)


def _join_fits(fits: list[Fit], target_groups: list[list[int]], design: Design) -> Fit:
    order = np.argsort(np.concatenate(target_groups))

    def concatenate_targets(arrays: list[Floats | None]) -> Any:
        return None if arrays[0] is None else np.concatenate(cast(list[Floats], arrays))[order]

    return Fit(
        objective=fits[0].objective,
        alphas=concatenate_targets([each.alphas for each in fits]),
        l1_ratios=concatenate_targets([each.l1_ratios for each in fits]),
        design=design,
        coefficients=concatenate_targets([each.coefficients for each in fits]),
        intercepts=concatenate_targets([each.intercepts for each in fits]),
        rss=concatenate_targets([each.rss for each in fits]),
        kkt=max(each.kkt for each in fits),
        multipliers=concatenate_targets([each.multipliers for each in fits]),
        bound_multipliers=concatenate_targets([each.bound_multipliers for each in fits]),
        least_squares=next((each.least_squares for each in fits if each.least_squares), None),
    )


def _solve_at_alpha(
    design: Design, objective: Objective, alpha: float, budget: float | None, rows: Rows | None
) -> Fit:
    problem = Problem(design, objective)
    occupied, places = narrowed(problem)
    if budget is not None:
        alpha = alpha_for_budget(occupied, budget)
    (l1,), (l2,) = problem.strengths(np.array([alpha]))
    direct = isinstance(design, GramDesign) if l2 else design.can_factor
    if not l1 and direct and not (objective.restricted or objective.relax):
        return _fit_least_squares(problem, alpha, l2, rows)

    solver, targets = Solver(occupied), range(len(design.xty))
    check_solves(solver, 1, len(targets))
    parts = [solver.solve(target, np.array([alpha])) for target in targets]
    parts = [replace(part, features=places[part.features]) for part in parts]
    solutions = Solutions.join(parts)
    coefficients = solutions.dense(design.width)
    intercepts, rss = _intercepts_and_rss(design, coefficients)
    if rows is not None and isinstance(design, GramDesign) and _nearly_perfect(design, rss):
        rss = residual_sums(rows, design, coefficients, intercepts)[:, -1]
    multipliers = held = None
    if objective.constraints and solutions.multipliers is not None:
        signs = np.where(np.isfinite(objective.constraints.high), 1, -1)
        multipliers = solutions.multipliers * signs * problem.loss_scale + 0.0
    if objective.lower is not None or objective.upper is not None:
        held = np.array([_held_by_bounds(problem, target, alpha, parts[target]) for target in targets])
    assert solutions.kkt is not None
    return Fit(
        objective,
        np.full(len(rss), alpha),
        np.full(len(rss), objective.l1_ratio),
        design,
        coefficients,
        intercepts,
        rss,
        solutions.kkt.max(),
        multipliers,
        held,
        None,
    )


def _fit_least_squares(problem: Problem, alpha: float, l2: float, rows: Rows | None) -> Fit:
    result = least_squares(problem, l2)
    design, summary = problem.design, problem.design.summary
    small = design.count * design.width <= SMALL_CELLS
    wants_factor = isinstance(summary, Moments) and (_doubtful(design, result) or (small and not l2))
    if wants_factor and rows is not None and not rows.sparse:
        summary = rows.reduce(partial(_precise_moments, design.width), merge_moments)
        design = design_of(summary, design.fit_intercept)
        problem = Problem(design, problem.objective)
        result = least_squares(problem, l2)
    coefficients = result.coefficients
    intercepts, rss = _intercepts_and_rss(design, coefficients)
    if rows is not None and (small or result.condition > REFINE_CONDITION or _nearly_perfect(design, rss)):
        coefficients, intercepts, rss = refine(problem, rows, l2, result)
    kkt = max(
        certify(problem, target, np.array([alpha]), Solutions.of(beta[None]))[0]
        for target, beta in enumerate(coefficients)
    )
    return Fit(
        problem.objective,
        np.full(len(rss), alpha),
        np.full(len(rss), problem.objective.l1_ratio),
        design,
        coefficients,
        intercepts,
        rss,
        kkt,
        None,
        None,
        None if l2 else result,
    )


def _doubtful(design: Design, result: LeastSquares) -> bool:
    """Whether cross-products have too few digits to settle the rank."""
    return bool(result.rank < design.usable.sum() or result.condition > CHOLESKY_CONDITION)


def _well_conditioned(summary: Moments, objective: Objective) -> bool:
    design = design_of(summary, objective.fit_intercept)
    return not _doubtful(design, least_squares(Problem(design, objective)))


def _precise_moments(width: int, block: Block) -> Moments:
    return moments_of(block.first_features(width), precise=True)


def _intercepts_and_rss(design: Design, coefficients: Floats) -> tuple[Floats, Floats]:
    intercepts, rss = np.empty(len(coefficients)), np.empty(len(coefficients))
    for target, beta in enumerate(coefficients):
        features = np.flatnonzero(beta)
        intercept = design.intercepts(features, beta[None, features], target)
        (intercepts[target],) = intercept
        (rss[target],) = design.summary.squared_errors(features, beta[None, features], intercept, target)
    return intercepts, rss


def _nearly_perfect(design: Design, rss: Floats) -> bool:
    return bool((rss < REFINE_UNEXPLAINED * design.yty).any())


def _held_by_bounds(problem: Problem, target: int, alpha: float, solution: Solutions) -> Floats:
    if not problem.objective.relax:
        return bound_multipliers(problem, target, alpha, solution)
    selected = solution.dense(problem.design.width)[0] != 0
    return np.where(selected, bound_multipliers(problem, target, 0.0, solution), 0.0)


def _sample_size(rows: Rows, search: Search | None) -> int:
    """Rows kept for the residual plot and for conformal intervals: fewer where each has many cells."""
    cells = 1 if rows.sparse else rows.width
    if search is not None:
        alphas = len(search.alphas) if isinstance(search.alphas, tuple) else search.alphas
        cells = max(
            cells, (alphas if isinstance(alphas, int) else rows.width) * max(len(search.l1_ratios), 1)
        )
    return int(np.clip(SAMPLE_CELLS // max(cells, 1), 1_000, SAMPLE_ROWS)) if search else 1_000
