"""Leave-one-out errors of plain ridge, from leverages: no fold is fitted."""

from functools import partial
from operator import add

import numpy as np

from ..arrays import Floats, is_sparse
from .design import Design
from .ridge import Spectrum
from .rows import Block, Rows

LEVERAGE_ROWS = 512


class LeaveOneOut:
    def __init__(self, design: Design, spectrum: Spectrum) -> None:
        self.spectrum, self.intercept_leverage = spectrum, design.fit_intercept / design.weight
        self.mean_weight = design.weight / design.count
        # Least squares then has r = 0 and h = 1 in every row.
        self.is_saturated = (
            spectrum.resolved.all() and len(spectrum.values) + design.fit_intercept == design.count
        )
        self.means = design.means * design.fit_intercept
        self.target_means = design.target_means * design.fit_intercept

    def errors(self, rows: Rows, alphas: Floats, targets: list[int]) -> tuple[Floats, Floats]:
        """Weighted mean squared errors, and their standard errors, as targets × alphas."""
        mse, fourth_powers = rows.reduce(partial(self._error_sums, alphas, targets), add) / rows.count
        return mse, np.sqrt(np.maximum(fourth_powers - mse**2, 0) / (rows.count - 1))

    def residuals(self, sample: Block, target: int, alpha: float) -> Floats:
        return self._left_out(np.array([alpha]), [target], sample, slice(None))[0, :, 0]

    def _left_out(self, alphas: Floats, targets: list[int], block: Block, rows: slice) -> Floats:
        """r / (1 − h), as targets × rows × alphas."""
        assert not is_sparse(block.x)
        inverses = 1 / (self.spectrum.values[:, None] + alphas)
        components = (block.x[rows] - self.means) @ self.spectrum.directions.T
        if self.is_saturated:
            # Both r and 1 − h are sums over 1 / value − 1 / (value + alpha), in which nothing cancels.
            shrinkage = inverses / self.spectrum.values[:, None]
            residuals: Floats = components @ (self.spectrum.loadings[targets, :, None] * shrinkage)
            residuals /= block.weights[rows, None] * (components**2 @ shrinkage)
            return residuals
        errors: Floats = (block.y[rows] - self.target_means).T[targets, :, None] - components @ (
            self.spectrum.loadings[targets, :, None] * inverses
        )
        components *= components
        errors /= 1 - block.weights[rows, None] * (self.intercept_leverage + components @ inverses)
        return errors

    def _error_sums(self, alphas: Floats, targets: list[int], block: Block) -> Floats:
        """The sums over rows of the weighted squared error, and of its square."""
        total = np.zeros((2, len(targets), len(alphas)))
        for start in range(0, len(block), LEVERAGE_ROWS):
            rows = slice(start, start + LEVERAGE_ROWS)
            errors = self._left_out(alphas, targets, block, rows) ** 2
            errors *= block.weights[rows, None] / self.mean_weight
            total += [errors.sum(axis=1), np.einsum("tij,tij->tj", errors, errors)]
        return total
