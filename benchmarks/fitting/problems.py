"""Seeded problems, and a check of their answers that shares no code with any contestant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from betahat.arrays import Floats, Indices, Matrix

N_ALPHAS = 100
N_FOLDS = 10
# Between neighbouring columns of a dense design.
CORRELATION = 0.5
SIGNAL_TO_NOISE = 3


@dataclass(frozen=True)
class Answer:
    """Minimisers of Σ r² / 2n + alpha · (l1_ratio Σ|β| + (1 − l1_ratio) Σβ² / 2): a row for each alpha."""

    alphas: Floats
    intercepts: Floats
    coefficients: Floats
    l1_ratio: float = 1.0
    features: Indices | None = None  # those that `coefficients` lists, if not all


@dataclass(frozen=True)
class Problem:
    x: Matrix
    y: Floats
    fit_intercept: bool = True

    @cached_property
    def by_columns(self) -> Matrix:
        """The layout that coordinate descent wants. Each contestant gets its own layout free of charge."""
        return sparse.csc_matrix(self.x) if sparse.issparse(self.x) else np.asfortranarray(self.x)

    @cached_property
    def alpha_max(self) -> float:
        return float(np.abs((self.y - self.fit_intercept * self.y.mean()) @ self.x).max() / len(self.y))

    @cached_property
    def grid(self) -> Floats:
        count, width = self.x.shape
        return self.alpha_max * np.geomspace(1, 1e-2 if width > count else 1e-3, N_ALPHAS)

    def kkt_error(self, answer: Answer) -> float:
        """The worst violation of the optimality conditions, over alpha; at alpha 0, over `alpha_max`."""
        worst = 0.0
        for alpha, intercept, values in zip(
            answer.alphas, answer.intercepts, answer.coefficients, strict=True
        ):
            beta = np.zeros(self.x.shape[1])
            beta[slice(None) if answer.features is None else answer.features] = values
            residuals = self.y - intercept - self.x @ beta
            gradient = residuals @ self.x / len(residuals) - alpha * (1 - answer.l1_ratio) * beta
            kink = alpha * answer.l1_ratio
            violations = np.where(beta == 0, np.abs(gradient) - kink, np.abs(gradient - kink * np.sign(beta)))
            violations = np.append(violations, self.fit_intercept * abs(residuals.mean()))
            worst = np.maximum(worst, violations.max() / (alpha or self.alpha_max))
        return float(worst)


def dense_problem(count: int, width: int) -> Problem:
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(width, count))
    for column in range(1, width):
        columns[column] = CORRELATION * columns[column - 1] + np.sqrt(1 - CORRELATION**2) * columns[column]
    x = np.ascontiguousarray(columns.T)
    return Problem(x, 1 + _target(x, min(20, width), rng))


def sparse_problem(count: int, width: int, entries: int) -> Problem:
    """It has no intercept, as centring sparse columns slows the peers far more than it slows betahat."""
    rng = np.random.default_rng(0)
    density = entries / (count * width)
    x = sparse.random_array(
        (count, width), density=density, format="csr", rng=rng, data_sampler=rng.standard_normal
    )
    return Problem(x, _target(x, 200, rng), fit_intercept=False)


def _target(x: Matrix, n_effects: int, rng: np.random.Generator) -> Floats:
    beta = np.zeros(x.shape[1])
    beta[rng.choice(len(beta), n_effects, replace=False)] = rng.normal(size=n_effects)
    signal = x @ beta
    return np.asarray(signal + rng.normal(size=len(signal)) * signal.std() / SIGNAL_TO_NOISE)
