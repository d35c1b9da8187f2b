"""A large ridge problem at every alpha at once, from the Lanczos process.

Adding l2 to a matrix leaves its Krylov space as it is, so one basis serves a whole grid.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..arrays import Floats
from .design import EPSILON, RowDesign
from .problem import Problem

STEPS_PER_CHECK = 10


def krylov_ridge(problem: Problem, target: int, l2: Floats, max_steps: int) -> Floats | None:
    """A row of coefficients per l2, or None if the steps run out. It works on the shorter side of F."""
    design = problem.design
    every, roots = np.arange(design.width), np.sqrt(problem.l2_weights)
    if isinstance(design, RowDesign) and design.count < design.width:
        # β = B⁻¹Fᵀ(FB⁻¹Fᵀ + l2)⁻¹y
        duals = _solve_shifted(
            lambda vectors: design.fitted(every, design.correlate(vectors) / problem.l2_weights),
            design.targets[target],
            l2,
            max_steps,
        )
        return None if duals is None else design.correlate(duals) / problem.l2_weights
    scaled = _solve_shifted(
        lambda vectors: design.times(every, vectors / roots) / roots,
        design.xty[target] / roots,
        l2,
        max_steps,
    )
    return None if scaled is None else scaled / roots


def _solve_shifted(
    times: Callable[[Floats], Floats], right: Floats, shifts: Floats, max_steps: int
) -> Floats | None:
    """(A + shift)⁻¹·right for each shift, where `times` multiplies rows by the semidefinite A."""
    size = float(np.linalg.norm(right))
    if not size:
        return np.zeros((len(shifts), len(right)))
    basis, diagonal, beside = np.empty((max_steps + 1, len(right))), np.zeros(max_steps), np.zeros(max_steps)
    basis[0] = right / size
    for step in range(max_steps):
        known, (vector,) = basis[: step + 1], times(basis[step, None])
        # Orthogonalising twice keeps the basis orthonormal to rounding.
        for _ in range(2):
            overlaps = known @ vector
            vector -= overlaps @ known
            diagonal[step] += overlaps[-1]
        beside[step] = np.linalg.norm(vector)
        exhausted = beside[step] <= 100 * EPSILON * diagonal.max()
        if exhausted or (step + 1) % STEPS_PER_CHECK == 0:
            values, vectors = linalg.eigh_tridiagonal(diagonal[: step + 1], beside[:step])
            loadings = vectors[0] / (values.clip(0) + shifts[:, None])
            # Each residual is the next basis vector times this share of `size`.
            if exhausted or beside[step] * np.abs(loadings @ vectors[-1]).max() <= 10 * EPSILON:
                solutions: Floats = size * (loadings @ vectors.T) @ known
                return solutions
        basis[step + 1] = vector / beside[step]
    return None
