"""How far a prediction may be off. The serving process imports this, so it needs NumPy alone."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Indices, Mask, Matrix, dense, is_sparse
from ..errors import Invalid

# Rows are taken in chunks that stay in the cache.
CHUNK_CELLS = 32_768
MIN_CHUNK_ROWS = 256
# Sparse rows up to this width are centred cell by cell, which keeps the digits of timestamps.
DENSE_WIDTH = 256
# In deviations: how far a row may lie from the span of the training rows, and still count as within it.
SPAN_TOLERANCE = 1e-6
ROUNDING = 1e-14


@dataclass(frozen=True)
class Uncertainty:
    """Of an unconstrained linear fit: a prediction at x has variance σ² (1 / weight + ‖(x − centres) M‖²).

    Without an intercept the first term is absent, and the centres are zero. Without residual degrees of
    freedom nothing can be said of σ², and the arrays that have an entry per feature are empty.
    """

    count: int
    rank: int  # of the features, apart from the intercept
    fit_intercept: bool
    weight: float
    log_weight: float  # Σ log w
    rss: Floats  # per target
    tss: Floats  # per target; not centred without an intercept
    centres: Floats
    inverse_root: Floats  # M, with MMᵀ the (pseudo-)inverse of the Gram matrix
    constant: Indices
    aliased: Indices
    aliased_scales: Floats
    # An orthonormal basis of the directions in which the aliased features, over their scales, have varied.
    aliased_span: Floats

    @property
    def df_residual(self) -> int:
        return self.count - self.rank - self.fit_intercept

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> "Uncertainty":
        stored = {field.name: np.asarray(arrays[field.name]) for field in fields(Uncertainty)}
        values: dict[str, Any] = {
            name: array if array.ndim else array.item() for name, array in stored.items()
        }
        return Uncertainty(**values)

    def half_widths(self, x: Matrix, level: float, noise_variances: Floats | float) -> Floats:
        """Return the half widths of t intervals: rows × targets, NaN where not estimable.

        `noise_variances` is in units of σ²: 0 for the mean, and 1 / w for a new row of weight w.
        """
        if self.df_residual < 1:
            raise Invalid(
                "no_residual_df",
                f"The model fits {self.rank + self.fit_intercept:,} terms to {self.count:,} rows, so no "
                "residual degrees of freedom are left to estimate the noise. Fit more rows or fewer "
                "features, or use `ridge`.",
            )
        variances = np.empty(x.shape[0])
        with np.errstate(over="ignore", invalid="ignore"):
            for rows in self.chunks(len(variances)):
                chunk = x[rows]
                variances[rows] = self.mean_variances(self.whiten(chunk))
                if len(self.constant) or len(self.aliased):
                    variances[rows][~(self._at_constants(chunk) & self.within_span(chunk))] = np.nan
            deviations = np.sqrt(variances + noise_variances)
            return np.outer(deviations, self.quantile(level) * np.sqrt(self.rss / self.df_residual))

    def quantile(self, level: float) -> float:
        """The t that a share `level` of the distribution does not exceed in size."""
        from scipy.special import stdtrit

        return float(-stdtrit(self.df_residual, (1 - level) / 2))

    def chunks(self, count: int) -> Iterator[slice]:
        size = max(CHUNK_CELLS // max(len(self.centres), 1), MIN_CHUNK_ROWS)
        return (slice(start, start + size) for start in range(0, count, size))

    def whiten(self, x: Matrix) -> Floats:
        """(x − centres) M: coordinates in which the training rows' Gram matrix is the identity."""
        # BLAS is about 20 times as fast per entry, and an unseen level fills its row with averages.
        if is_sparse(x) and x.shape[1] > DENSE_WIDTH and 20 * x.nnz < x.shape[0] * x.shape[1]:
            whitened: Floats = x @ self.inverse_root - self.centres @ self.inverse_root
            return whitened
        return (dense(x) - self.centres) @ self.inverse_root

    def mean_variances(self, whitened: Floats) -> Floats:
        """Of the predictions for whitened rows, in units of σ²."""
        variances: Floats = np.einsum("ij,ij->i", whitened, whitened) + self.fit_intercept / self.weight
        return variances

    def within_span(self, x: Matrix) -> Mask:
        """Which rows keep the dependences that held among the aliased features in training."""
        centres = self.centres[self.aliased]
        scaled = (dense(x[:, self.aliased]) - centres) / self.aliased_scales
        distances = np.linalg.norm(scaled - scaled @ self.aliased_span @ self.aliased_span.T, axis=1)
        noise = ROUNDING * np.linalg.norm(centres / self.aliased_scales)
        within: Mask = distances <= SPAN_TOLERANCE * (1 + np.linalg.norm(scaled, axis=1)) + noise
        return within

    def _at_constants(self, x: Matrix) -> Mask:
        values = self.centres[self.constant]
        return np.asarray(
            (np.abs(dense(x[:, self.constant]) - values) <= ROUNDING * np.abs(values)).all(axis=1)
        )


def conformal_half_widths(residuals: Floats, level: float) -> Floats:
    """For each target, the ⌈(n + 1) · level⌉-th smallest of n absolute residuals from rows held out."""
    count = len(residuals)
    # A product such as 10 × 0.9 must not be rounded up past a whole number.
    level_below = level * (1 - 1e-13)
    rank = max(math.ceil((count + 1) * level_below), 1)
    if rank > count:
        raise Invalid(
            "too_few_residuals",
            f"An interval at level {level:g} needs {math.ceil(level_below / (1 - level_below)):,} held-out "
            f"residuals, and the model has {count:,}. Lower `level`, or fit more rows.",
        )
    widths: Floats = np.partition(np.abs(residuals), rank - 1, axis=0)[rank - 1]
    return widths
