"""Ridge on cross-products at many alphas, from G = QTQᵀ with T tridiagonal.

This is the first step of an eigendecomposition, and a quarter of its cost. It has no degrees of freedom to
offer and no refinement, so it serves folds.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..arrays import Floats
from .design import GramDesign
from .problem import Problem
from .ridge import is_graded

# Below this width, the calls cost more than the eigenvectors do.
LEAST_WIDTH = 100
MOST_CONDITION = 1e7


class Tridiagonal:
    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.design, GramDesign)
        self._scales = scales = problem.design.usable / np.sqrt(problem.l2_weights)
        matrix = problem.design.matrix * scales * scales[:, None]
        room = int(lapack.dsytrd_lwork(len(scales), lower=True)[0])
        reduced, self._diagonal, self._beside, self._tau, _ = lapack.dsytrd(matrix.T, True, room, True)
        self._reflectors = np.asfortranarray(reduced[1:, :-1])
        self._rights = self._rotated(problem.design.xty * scales, "T")
        self._least, self._most = (
            linalg.eigvalsh_tridiagonal(self._diagonal, self._beside, "i", (place, place))[0]
            for place in (0, len(scales) - 1)
        )

    def solve(self, target: int, l2: Floats) -> Floats | None:
        """A row of coefficients per l2. None if digits would be lost."""
        if self._most + l2.min() > MOST_CONDITION * (self._least + l2.min()):
            return None
        solved = [lapack.dptsv(self._diagonal + shift, self._beside, self._rights[target])[2] for shift in l2]
        return self._rotated(np.array(solved), "N") * self._scales

    def _rotated(self, rows: Floats, transposed: str) -> Floats:
        """Q or Qᵀ times each row. Q leaves the first entry alone."""
        room = 64 * len(rows) + 65 * 64
        rest = lapack.dormqr("L", transposed, self._reflectors, self._tau, rows[:, 1:].T, room)[0]
        return np.column_stack([rows[:, 0], rest.T])


def suits_tridiagonal(problem: Problem) -> bool:
    """Of a ridge that penalises every feature."""
    design = problem.design
    if not isinstance(design, GramDesign) or design.width < LEAST_WIDTH:
        return False
    return not is_graded((design.norms / np.sqrt(problem.l2_weights))[design.usable])
