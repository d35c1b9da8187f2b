"""Newton steps for the free variables, from one factor, while more and more of their motions are barred."""

import numpy as np
from scipy.linalg import blas, lapack

from ..arrays import Floats

# A pivot below this, where the variables have unit scale, is rounding.
FLAT = 1e-13
# What is left of a step after it has shrunk to this share has too few digits to follow.
SPENT = 1e-7


class Face:
    """With LLᵀ the Hessian, the step is L⁻ᵀu for u = L⁻¹·force, and barring a motion projects u."""

    def __init__(self, hessian: Floats, forces: Floats, noise: Floats) -> None:
        """A variable that depends on the others rests, unless it pulls by more than their `noise`.

        Then it gets a tiny pivot, and the step runs along the null direction until something stops it.
        """
        factor, order, rank, _ = lapack.dpstrf(hessian, tol=FLAT, lower=True)
        rank, order = rank if hessian.diagonal().max() > FLAT else 0, order - 1
        first, later, kept = order[:rank], order[rank:], np.arange(rank)
        if len(later):
            shares = blas.dtrsm(1.0, factor[:rank, :rank], factor[rank:, :rank], side=1, lower=True)
            net = forces[later] - shares @ forces[first]
            pulling = np.abs(net) > noise[later] + np.abs(shares) @ noise[first]
            kept = np.append(kept, rank + np.flatnonzero(pulling))
            factor = np.asfortranarray(factor[np.ix_(kept, kept)])
            factor[rank:, rank:] = np.sqrt(FLAT) * np.eye(len(kept) - rank)
        self.moving, self._factor = order[kept], factor
        self._aim = self._solve(forces[self.moving]) if len(kept) else np.zeros(0)
        self._least = SPENT * np.linalg.norm(self._aim)
        self._barred, self._n_barred = np.empty((len(kept), len(kept))), 0

    def step(self) -> Floats | None:
        """For the `moving` variables, or None if there is no way left to go."""
        return self._solve(self._aim, transposed=True) if np.linalg.norm(self._aim) > self._least else None

    def bar(self, normal: Floats, travelled: float) -> None:
        """After this share of the step, keeps all further motion orthogonal to `normal`."""
        whitened, barred = self._solve(normal / np.abs(normal).max()), self._barred[: self._n_barred]
        least = SPENT * np.linalg.norm(whitened)
        for _ in range(2):
            whitened -= barred @ whitened @ barred
        length = np.linalg.norm(whitened)
        if length <= least:
            self._least = np.inf
            return
        whitened /= length
        self._barred[self._n_barred], self._n_barred = whitened, self._n_barred + 1
        self._aim = (1 - travelled) * (self._aim - (self._aim @ whitened) * whitened)

    def _solve(self, vector: Floats, transposed: bool = False) -> Floats:
        solved: Floats = blas.dtrsv(self._factor, vector, lower=True, trans=transposed)
        return solved
