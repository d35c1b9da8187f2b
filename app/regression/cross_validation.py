"""Choosing alpha, and the share of L1, by the errors on held-out folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ..arrays import Floats, Mask
from .design import Design
from .folds import Folds
from .grids import Alphas, extension, group_by_grid, make_grid
from .layout import Layout
from .leave_one_out import LeaveOneOut
from .partition import Partition
from .problem import Objective, Problem
from .refitting import FoldErrors, Refitting
from .routes import is_uniform_ridge
from .rows import Rows
from .solver import Solver
from .work import check_residuals, check_solves

Progress = Callable[[float], None]
# Errors within this share of the least are ties.
TIE = 1e-12
# The decades by which a grid grows, each time that the best alpha lies at its edge.
EXTENSIONS = (1, 2, 4)
# A curve that falls by less than this share in a decade has reached its limit.
FLAT = 1e-7


@dataclass(frozen=True)
class Search:
    folds: Folds
    alphas: Alphas = 100
    l1_ratios: tuple[float, ...] = ()
    rule: Literal["min", "1se"] = "min"


@dataclass(frozen=True)
class Curve:
    """The errors of one target along its grid, in descending order of alpha."""

    alphas: Floats
    mse: Floats
    se: Floats
    residuals: Sequence[Callable[[], Floats]]  # out of fold, of the sampled rows
    # Where a relaxed fit on all rows has fewer features than any fold's. Its error would jump at the next
    # feature that the folds kept, so theirs says nothing of it.
    sparser: Mask

    @property
    def ties(self) -> Floats:
        return np.asarray(self.alphas[self.mse <= self.mse.min() * (1 + TIE)])

    @property
    def best(self) -> int:
        return self._first_within(self.mse.min() * (1 + TIE))

    @property
    def within_one_se(self) -> int:
        return min(self._first_within(self.mse[self.best] + self.se[self.best]), self.best)

    def _first_within(self, error: float) -> int:
        """If it can be, one that is not `sparser`."""
        within = self.mse <= error
        measured = within & ~self.sparser
        return int(np.argmax(measured if measured.any() else within))

    def falls_towards(self, edge: int, neighbour: int) -> bool:
        """Whether an alpha past this edge could gain more than the rounding errors that it would bring."""
        decades = abs(np.log10(self.alphas[neighbour] / self.alphas[edge]))
        falling = self.mse[neighbour] > self.mse[edge] * (1 + FLAT * decades)
        return bool(falling) and self.best == edge % len(self.mse)

    def followed_by(self, lower: "Curve") -> "Curve":
        alphas, mse, se = np.hstack([[part.alphas, part.mse, part.se] for part in (self, lower)])
        return Curve(
            alphas, mse, se, [*self.residuals, *lower.residuals], np.append(self.sparser, lower.sparser)
        )


@dataclass(frozen=True)
class Choice:
    """The result of the search for one target."""

    alpha: float
    l1_ratio: float
    curve: Curve
    residuals: Floats  # out of fold at the chosen alpha, of the sampled rows
    weights: Floats  # of those rows
    least_errors: list[float]  # for each of `l1_ratios`


def has_shortcut(rows: Rows, objective: Objective, search: Search, layout: Layout) -> bool:
    """Whether leave-one-out errors follow from leverages: only if no fold learns anything of its own."""
    plain = objective.kind == "ridge" and is_uniform_ridge(objective) and not rows.sparse
    learns = objective.standardize or len(layout.gapped) or layout.has_lone_level
    unpenalised = not isinstance(search.alphas, int) and 0 in np.array(search.alphas)
    leaves_one = search.folds.labels is None and not search.folds.ordered
    return leaves_one and plain and not (learns or unpenalised)


class CrossValidation:
    def __init__(
        self, rows: Rows, partition: Partition, design: Design, layout: Layout, progress: Progress, width: int
    ) -> None:
        """`width` counts the features with the empty ones, which `design` may lack."""
        self.rows, self.partition, self.design = rows, partition, design
        self.layout, self.progress, self.width = layout, progress, width
        self.targets = range(len(design.xty))
        self._unreported = 1.0

    def choose(self, objective: Objective, search: Search) -> list[Choice]:
        """Search for each target as if it were fitted alone. The targets share each fold's decomposition."""
        ratios = search.l1_ratios or (objective.l1_ratio,)
        least_errors = np.full((len(self.targets), len(ratios)), np.inf)
        # Only each target's best curve is kept, as its residuals may be large.
        best: dict[int, tuple[float, Curve]] = {}
        for index, ratio in enumerate(ratios):
            for target, curve in self._search(
                replace(objective, l1_ratio=ratio), search, len(ratios)
            ).items():
                least_errors[target, index] = curve.mse.min()
                if least_errors[target].argmin() == index:
                    best[target] = ratio, curve
        choices, weights = [], self.partition.get_test_weights()
        for target in self.targets:
            ratio, curve = best[target]
            chosen = curve.best if search.rule == "min" else curve.within_one_se
            alpha, residuals = float(curve.alphas[chosen]), curve.residuals[chosen]()
            choices.append(Choice(alpha, ratio, curve, residuals, weights, least_errors[target].tolist()))
        return choices

    def _search(self, objective: Objective, search: Search, n_searches: int) -> dict[int, Curve]:
        solver = Solver(Problem(self.design, objective), certified=False)
        grids = {target: make_grid(solver, search.alphas, target, self.width) for target in self.targets}
        alpha_count = max(map(len, grids.values()))
        check_residuals(alpha_count, len(self.partition.sample), len(self.targets))
        if self.partition.folds is None:
            measure = partial(self._by_leverages, LeaveOneOut(self.design, solver.spectrum))
        else:
            check_solves(solver, alpha_count, n_searches * self.partition.folds.parts * len(self.targets))
            refitting = Refitting(self.partition, self.design, self.layout, objective)
            measure = partial(self._by_refitting, refitting, solver)

        curves = measure(grids, 0.8 / n_searches)
        # Above the alpha that zeroes everything, an L1 model no longer changes.
        rising = objective.l1_share == 0 or objective.constraints is not None
        for decades in EXTENSIONS if isinstance(search.alphas, int) and alpha_count > 1 else ():
            grids = {}
            for target, curve in curves.items():
                if curve.falls_towards(-1, -2):
                    grids[target] = extension(curve.alphas, decades, upward=False)
                elif rising and curve.falls_towards(0, 1):
                    grids[target] = extension(curve.alphas, decades, upward=True)
            if not grids:
                break
            for target, added in measure(grids, 0).items():
                curve = curves[target]
                is_above = added.alphas[0] > curve.alphas[0]
                curves[target] = added.followed_by(curve) if is_above else curve.followed_by(added)
        return curves

    def _by_leverages(
        self, shortcut: LeaveOneOut, grids: dict[int, Floats], progress_fraction: float
    ) -> dict[int, Curve]:
        curves = {}
        for alphas, targets in group_by_grid(grids):
            for target, mse, se in zip(targets, *shortcut.errors(self.rows, alphas, targets), strict=True):
                residuals = [
                    partial(shortcut.residuals, self.partition.sample, target, alpha) for alpha in alphas
                ]
                curves[target] = Curve(alphas, mse, se, residuals, np.zeros(len(alphas), bool))
        self._report(progress_fraction)
        return curves

    def _by_refitting(
        self, refitting: Refitting, solver: Solver, grids: dict[int, Floats], progress_fraction: float
    ) -> dict[int, Curve]:
        assert self.partition.folds is not None
        folds = []
        for fold in refitting.errors(grids):
            folds.append(fold)
            self._report(progress_fraction / self.partition.folds.parts)
        return {
            target: self._build_curve(solver, target, alphas, [fold[target] for fold in folds])
            for target, alphas in grids.items()
        }

    def _build_curve(self, solver: Solver, target: int, alphas: Floats, folds: list[FoldErrors]) -> Curve:
        assert self.partition.folds is not None
        errors, sparser = np.array([fold.mse for fold in folds]), np.zeros(len(alphas), bool)
        if self.partition.folds.has_single_units:
            # A weight that is constant within a fold has cancelled in its mean squared error.
            weights = np.array([[fold.mean_weight] for fold in folds])
            errors *= weights / weights.mean()
        if solver.problem.objective.relax:
            selected = np.count_nonzero(solver.solve(target, alphas).coefficients, axis=1)
            sparser = selected < np.min([fold.selected for fold in folds], axis=0)
        se = np.std(errors, axis=0, ddof=1) / np.sqrt(len(errors))
        joined = [partial(_joined, folds, index) for index in range(len(alphas))]
        return Curve(alphas, np.mean(errors, axis=0), se, joined, sparser)

    def _report(self, fraction: float) -> None:
        self._unreported -= fraction
        self.progress(1 - self._unreported)


def _joined(folds: list[FoldErrors], alpha_index: int) -> Floats:
    return np.concatenate([fold.residuals(alpha_index) for fold in folds])
