"""The errors of each fold, from a fit on the summary of the others."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from .design import Design, design_of
from .dual_ridge import held_out_residuals, row_products
from .grids import group_by_grid
from .layout import FoldEncoding, Layout
from .partition import Partition
from .problem import Objective, Problem
from .routes import suits_dual
from .rows import Block
from .solver import Solver
from .summary import KeptRows, Summary, residuals
from .ties import perturb_penalty

# Folds whose cross-products have no more cells than this together are kept, in case the grid grows.
KEPT_CELLS = 1_000_000
# From the index of an alpha in its grid to a residual per row.
Residuals = Callable[[int], Floats]


class FoldErrors(NamedTuple):
    """The errors of one target in one fold."""

    mse: Floats  # at each alpha
    residuals: Residuals  # of the sampled rows
    mean_weight: float  # of the test rows
    selected: Indices  # at each alpha, the coefficients that are not zero


class Refitting:
    def __init__(self, partition: Partition, whole: Design, layout: Layout, objective: Objective) -> None:
        self.partition, self.whole, self.layout, self.objective = partition, whole, layout, objective
        self._kept: list[_Fold] = []

    def errors(self, grids: Mapping[int, Floats]) -> Iterator[dict[int, FoldErrors]]:
        """Yield each fold's errors by target. `grids` has the alphas of each target to be measured."""
        encodes = len(self.layout.gapped) or self.layout.categories
        dual = not encodes and suits_dual(self.whole, self.objective)
        for fold in self._folds():
            errors = self._by_row_products(fold, grids) if dual else None
            yield errors or {target: fold.errors(target, alphas) for target, alphas in grids.items()}

    def _folds(self) -> Iterable["_Fold"]:
        partition = self.partition
        assert partition.folds is not None
        folds = (_Fold(self, *split) for split in partition.splits())
        if not partition.tall or partition.folds.parts * self.whole.width**2 > KEPT_CELLS:
            return folds
        self._kept = self._kept or list(folds)
        return self._kept

    @cached_property
    def _shared_products(self) -> Floats:
        return row_products(Problem(self.whole, self.objective))

    def _by_row_products(self, fold: "_Fold", grids: Mapping[int, Floats]) -> dict[int, FoldErrors] | None:
        assert isinstance(fold.train, KeptRows)
        assert isinstance(fold.test, KeptRows)
        if self.objective.standardize:
            problem = fold.solver.problem
            products = row_products(problem)
        else:
            problem, products = Problem(self.whole, self.objective), self._shared_products
        test = np.flatnonzero(fold.test.block.weights)
        weights, sampled = fold.test.block.weights[test], np.isin(test, self.partition.sampled)
        errors = {}
        for alphas, targets in group_by_grid(grids):
            l2 = problem.strengths(alphas, fold.train.weight)[1]
            found = held_out_residuals(problem, products, fold.train.block.weights, test, l2)
            if found is None:
                return None
            for target in targets:
                mse = found[:, :, target] ** 2 @ weights / fold.test.weight
                selected = np.full(len(alphas), self.whole.width)
                errors[target] = FoldErrors(
                    mse, found[:, sampled, target].__getitem__, weights.mean(), selected
                )
        return errors


class _Fold:
    def __init__(self, search: Refitting, number: int, train: Summary, test: Summary) -> None:
        self.number, self.train, self.test = number, train, test
        self.whole, self.objective, self.sample = search.whole, search.objective, search.partition.sample
        self.encoding = FoldEncoding(search.layout, train)

    @cached_property
    def solver(self) -> Solver:
        design = design_of(self.encoding.summary, self.objective.fit_intercept, self.whole)
        problem = Problem(design, self.objective)
        return Solver(perturb_penalty(problem) or problem, certified=False)

    def errors(self, target: int, alphas: Floats) -> FoldErrors:
        solutions = self.solver.solve(target, alphas)
        intercepts = self.solver.problem.design.intercepts(solutions.features, solutions.coefficients, target)
        model = self.encoding.restate(solutions, intercepts)
        mse = self.test.squared_errors(*model, target) / self.test.weight
        held = np.flatnonzero(self.sample.folds == self.number)
        # Only one alpha's residuals will be needed, so the coefficients are kept unless they are larger.
        get_residuals: Residuals = partial(_compute_residuals, self.sample, held, model, target)
        if len(model[0]) > len(held):
            get_residuals = residuals(self.sample, held, *model, target).__getitem__
        selected = np.count_nonzero(solutions.coefficients, axis=1)
        return FoldErrors(mse, get_residuals, self.test.weight / self.test.count, selected)


def _compute_residuals(
    sample: Block, held: Indices, model: tuple[Indices, Floats, Floats], target: int, alpha_index: int
) -> Floats:
    features, coefficients, intercepts = model
    found: Floats = residuals(
        sample, held, features, coefficients[[alpha_index]], intercepts[[alpha_index]], target
    )[0]
    return found
