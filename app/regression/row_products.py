"""K = Σ fⱼfⱼᵀ / bⱼ over a set of dense columns that changes little along a path."""

import numpy as np
from scipy.linalg import blas, lapack

from ..arrays import Floats, Indices
from ..limits import MAX_GRAM_FEATURES
from .design import RowDesign
from .problem import Problem


class RowProducts:
    """With more features than rows, (G + l2·B)⁻¹ is best reached through the smaller (K + l2)⁻¹."""

    def __init__(self, problem: Problem, l2_weights: Floats) -> None:
        assert isinstance(problem.design, RowDesign)
        self.design, self.l2_weights = problem.design, l2_weights
        self._members = np.zeros(self.design.width, bool)
        self._upper = np.zeros((len(self.design.x),) * 2, order="F")
        self._sizes = self.design.norms**2 / self.l2_weights
        self._removed = 0.0

    def factor(self, features: Indices, l2: float) -> Floats | None:
        """The upper Cholesky factor of K + l2 for these features, or None if it is too near singular."""
        members = np.zeros_like(self._members)
        members[features] = True
        leaving = np.flatnonzero(self._members & ~members)
        self._removed += self._sizes[leaving].sum()
        # What is taken out leaves its rounding errors behind, which must stay small beside the rest.
        if self._removed > self._sizes[features].sum():
            self._upper[:], self._members[:], self._removed = 0, False, 0.0
        else:
            self._add(leaving, -1.0)
        self._add(np.flatnonzero(members & ~self._members), 1.0)
        self._members, shifted = members, self._upper.copy("F")
        shifted[np.diag_indices(len(shifted))] += l2
        upper, failed = lapack.dpotrf(shifted, overwrite_a=True)
        return None if failed else upper

    def _add(self, features: Indices, sign: float) -> None:
        if len(features):
            columns = self.design.transposed(features) / np.sqrt(self.l2_weights[features, None])
            blas.dsyrk(sign, columns.T, 1.0, self._upper, overwrite_c=True)


def suits_row_products(problem: Problem, l2: Floats) -> bool:
    design = problem.design
    dense = isinstance(design, RowDesign) and not design.sparse and len(design.x) <= MAX_GRAM_FEATURES
    return bool(dense and l2.all() == l2.any() and (problem.l2_weights * design.norms).any())
