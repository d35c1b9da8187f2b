"""Heteroscedasticity-consistent covariances, in the coordinates u = [1 / √weight, whitened row].

The training rows are orthonormal in these coordinates, so the sandwich's bread is the identity.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ..arrays import Floats
from .rows import Block, Rows
from .uncertainty import Uncertainty

RobustCovariance = Literal["hc0", "hc1", "hc2", "hc3"]
# The power of 1 − leverage that divides each squared residual.
LEVERAGE_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}
# A row whose leverage is this near 1 is fitted exactly, so its residual does not estimate its variance.
LEVERAGE_TOLERANCE = 1e-10
# Relative to the largest eigenvalue, a smaller one makes a covariance singular.
SINGULARITY_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Sandwich:
    # Σ (w r)² / (1 − h)^power · uuᵀ
    covariance: Floats
    # Σ w uuᵀ over the rows of leverage 1, for HC2 and HC3: it projects on the estimates that they determine.
    undetermined: Floats
    # Σ w u (x − centers)β: the coefficients in these coordinates. The first entry is unused.
    estimates: Floats

    def merge(self, other: "Sandwich") -> "Sandwich":
        return Sandwich(
            self.covariance + other.covariance,
            self.undetermined + other.undetermined,
            self.estimates + other.estimates,
        )

    def compute_variances(self, contrasts: Floats) -> Floats:
        """Return the variance of each row of `contrasts`, or NaN where a row of leverage 1 determines it."""
        variances = np.maximum(np.vecdot(contrasts @ self.covariance, contrasts), 0)
        undetermined = np.vecdot(contrasts @ self.undetermined, contrasts)
        return np.where(
            undetermined > LEVERAGE_TOLERANCE * np.vecdot(contrasts, contrasts), np.nan, variances
        )

    def compute_wald_statistic(self, contrasts: Floats) -> float:
        """Return the F statistic for all the orthonormal rows of `contrasts` being zero, or NaN."""
        if not len(contrasts) or np.isnan(self.compute_variances(contrasts)).any():
            return np.nan
        eigenvalues, eigenvectors = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        if eigenvalues[0] <= SINGULARITY_TOLERANCE * eigenvalues[-1]:
            return np.nan
        return float(np.mean((contrasts @ self.estimates @ eigenvectors) ** 2 / eigenvalues))


def compute_sandwich(
    uncertainty: Uncertainty,
    coefficients: Floats,
    intercept: float,
    target: int,
    covariance: RobustCovariance,
    rows: Rows,
) -> Sandwich:
    """Estimate the covariance in one pass over the training `rows`."""
    scale = uncertainty.count / uncertainty.df_residual if covariance == "hc1" else 1.0
    read = partial(_sum_block, uncertainty, coefficients, intercept, target, LEVERAGE_POWERS[covariance])
    sums = rows.reduce(read, Sandwich.merge)
    return Sandwich(scale * sums.covariance, sums.undetermined, sums.estimates)


def _sum_block(
    uncertainty: Uncertainty, coefficients: Floats, intercept: float, target: int, power: int, block: Block
) -> Sandwich:
    block, size = block.first_features(len(coefficients)), uncertainty.rank + 1
    slopes = block.x @ coefficients
    scores = block.weights * (block.y[:, target] - (slopes + intercept))
    weighted_fit = block.weights * (slopes - uncertainty.centres @ coefficients)
    covariance, undetermined, estimates = np.zeros((size, size)), np.zeros((size, size)), np.zeros(size)
    for rows in uncertainty.chunks(len(block)):
        whitened, weights = uncertainty.whiten(block.x[rows]), block.weights[rows]
        terms = np.column_stack([np.full(len(whitened), 1 / np.sqrt(uncertainty.weight)), whitened])
        estimates += weighted_fit[rows] @ terms
        complements = 1 - weights * uncertainty.mean_variances(whitened)
        if power and (is_exact := complements <= LEVERAGE_TOLERANCE).any():
            undetermined += (terms[is_exact].T * weights[is_exact]) @ terms[is_exact]
            complements[is_exact] = np.inf
        terms *= (scores[rows] / complements ** (power / 2))[:, None]
        covariance += terms.T @ terms
    return Sandwich(covariance, undetermined, estimates)
