"""Ridge at every alpha from one decomposition, of the smaller side of the design."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..arrays import Floats, Mask
from .problem import Problem


@dataclass(frozen=True)
class Spectrum:
    """β(l2) = unpenalised + directions · loadings / (values + l2)"""

    values: Floats
    directions: Floats  # a row per value
    loadings: Floats  # a row per target
    unpenalised: Floats  # a row per target
    unpenalised_rank: int
    resolved: Mask  # which values stand clear of the rounding errors of the summary

    def solve(self, target: int, l2: Floats) -> Floats:
        shrunk: Floats = (self.loadings[target] / (self.values + l2[:, None])) @ self.directions
        shrunk += self.unpenalised[target]
        return shrunk

    def degrees_of_freedom(self, l2: Floats) -> Floats:
        return self.unpenalised_rank + shrunk_rank(self.values, l2)


def shrunk_rank(values: Floats, l2: Floats) -> Floats:
    """Σ value / (value + l2) for each l2."""
    rank: Floats = (values / (values + l2[:, None])).sum(axis=1)
    return rank


def spectrum_of(problem: Problem) -> Spectrum:
    design = problem.design
    factor, targets = design.factor()
    exempt = np.flatnonzero((problem.l2_weights == 0) & design.usable)
    penalised = (problem.l2_weights > 0) & design.usable
    unpenalised, rank = np.zeros_like(design.xty), 0
    if len(exempt):
        # Unpenalised features are regressed out of the target and of the other features.
        columns, norms = factor[:, exempt], design.norms[exempt, None]
        inverse, rank = linalg.pinv(columns / norms.T, rtol=1e-7, return_rank=True)
        on_features, on_targets = inverse @ factor / norms, inverse @ targets / norms
        factor, targets = factor - columns @ on_features, targets - columns @ on_targets
        unpenalised[:, exempt] = on_targets.T
    inverse_roots = penalised / np.sqrt(np.where(penalised, problem.l2_weights, 1))
    factor *= inverse_roots
    sizes = design.norms * inverse_roots
    left, singular, directions = _decompose(factor, sizes[penalised])
    # What a direction's singular value would be if none of its columns cancelled.
    # One that rounding has made up lies among columns of zeros, and is held to the smallest that vary.
    extents = np.maximum(np.abs(directions) @ sizes, sizes.min(where=penalised, initial=np.inf))
    directions *= inverse_roots
    if len(exempt):
        directions[:, exempt] = -directions @ on_features.T
    # A value below rounding is raised to it, or a tiny alpha would run off along its direction.
    values, loadings = np.maximum(singular, 1e-13 * extents) ** 2, targets.T @ left * singular
    return Spectrum(values, directions, loadings, unpenalised, rank, singular > design.resolution * extents)


def is_graded(norms: Floats) -> bool:
    """Whether columns differ so much in size that the small ones would drown in a product of rows."""
    return bool(len(norms) and norms.max() > 1e3 * norms.min())


def _decompose(matrix: Floats, norms: Floats) -> tuple[Floats, Floats, Floats]:
    """The singular value decomposition, without null directions. `norms` are those of the columns in use."""
    if not len(norms) or not len(matrix):
        return np.zeros((len(matrix), 0)), np.zeros(0), np.zeros((0, matrix.shape[1]))
    graded = is_graded(norms)
    if not graded and len(matrix) <= 2 * matrix.shape[1]:
        values, left = linalg.eigh(matrix @ matrix.T, driver="evd", check_finite=False)
        kept = values > 1e-14 * max(values[-1], norms.max() ** 2)
        # The eigenvalues of a product lose as many digits as they span.
        if not (values[kept] < 1e-5 * values[-1]).any():
            singular = np.sqrt(values[kept])
            return left[:, kept], singular, (left[:, kept] / singular).T @ matrix
    # With the large columns first, QR iteration finds small singular values to their own precision.
    order = np.argsort(-np.vecdot(matrix.T, matrix.T))
    right, singular, left = linalg.svd(
        matrix.T[order], full_matrices=False, check_finite=False, lapack_driver="gesvd" if graded else "gesdd"
    )
    directions = np.empty((len(singular), len(order)))
    directions[:, order] = right.T
    kept = singular > 1e-14 * np.abs(directions) @ np.linalg.norm(matrix, axis=0) + 1e-14 * norms.min()
    return left.T[:, kept], singular[kept], directions[kept]
