"""Least squares, with an optional ridge: Cholesky while the condition number allows, else an SVD."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..arrays import Floats, Indices
from ..limits import MAX_GRAM_FEATURES
from .design import EPSILON, Design, spread
from .problem import Problem

CHOLESKY_CONDITION, ROUGH_CONDITION = 1e8, 1e6


@dataclass(frozen=True)
class LeastSquares:
    coefficients: Floats  # a row per target
    # M with MMᵀ the (pseudo-)inverse of the Gram matrix: a row per feature, a column per unit of rank.
    inverse_root: Floats
    # Of the Gram matrix of columns scaled to unit norm, without its null directions.
    condition: float
    # Groups of features that depend on each other exactly. Constant features are in none.
    aliased: list[Indices]
    # For each group, an orthonormal basis of the directions in which its columns of unit norm vary.
    spans: list[Floats]

    @property
    def rank(self) -> int:
        return int(self.inverse_root.shape[1])

    def aliased_span(self) -> Floats:
        """All `spans` as one basis, with a row per aliased feature in the order of the groups."""
        return np.asarray(linalg.block_diag(*self.spans))


def least_squares(problem: Problem, l2: float = 0.0, *, rough: bool = False) -> LeastSquares:
    """Where the solution is not unique, the one of least norm in the units that `standardize` sets.

    `rough` gives up the last few digits for speed, which suits a fold.
    """
    design = problem.design
    usable = np.flatnonzero(design.usable)
    ridge = l2 * problem.l2_weights[usable]
    norms = np.sqrt(design.norms[usable] ** 2 + ridge)
    if not len(usable):
        return LeastSquares(np.zeros_like(design.xty), np.zeros((design.width, 0)), 1.0, [], [])
    if not design.has_precise_factor or (rough and len(usable) < design.count):
        root, condition = _cholesky_root(design, usable, norms)
        if condition <= (ROUGH_CONDITION if design.has_precise_factor else CHOLESKY_CONDITION):
            inverse_root = spread(usable, root.T, design.width).T
            return LeastSquares(design.xty @ inverse_root @ inverse_root.T, inverse_root, condition, [], [])

    factor, targets = design.factor()
    scaled = factor[:, usable] / norms
    if l2:
        scaled = np.vstack([scaled, np.diag(np.sqrt(ridge) / norms)])
    left, values, right = linalg.svd(scaled, full_matrices=False, check_finite=False)
    # A direction is null if rounding the inputs could account for it; a large mean leaves fewer digits.
    sizes = np.sqrt(design.weight) * np.abs(design.means[usable]) / norms
    kept = values > design.resolution * values[0] + EPSILON * np.abs(right) @ sizes / 2
    directions, values = right[kept].T, values[kept]
    root = directions / values / norms[:, None]
    groups = _dependent_groups(directions)
    spans = [_span(directions[group]) for group in groups]
    for group, span in zip(groups, spans, strict=True):
        _shorten(root, group, span, norms[group], problem.scales[usable[group]])
    if groups:
        errors = (design.resolution + EPSILON * sizes.max()) * np.linalg.norm(directions / values, axis=1)
        if (extended := _extend_groups(groups, directions, 10 * errors)) is not None:
            groups, spans = extended, [_span(directions[group]) for group in extended]
    inverse_root = spread(usable, root.T, design.width).T
    coefficients = targets.T @ left[: len(factor), kept] @ inverse_root.T
    condition = float(values[0] / values[-1]) ** 2 if len(values) else 1.0
    return LeastSquares(coefficients, inverse_root, condition, [usable[group] for group in groups], spans)


def _cholesky_root(design: Design, usable: Indices, norms: Floats) -> tuple[Floats, float]:
    correlations = design.gram(usable, usable) / norms / norms[:, None]
    np.fill_diagonal(correlations, 1)
    upper, failed = lapack.dpotrf(correlations)
    if failed:
        return upper, np.inf
    reciprocal, _ = lapack.dpocon(upper, np.abs(correlations).sum(axis=0).max())
    return lapack.dtrtri(upper)[0] / norms[:, None], 1 / max(reciprocal, 1e-300)


def _dependent_groups(directions: Floats) -> list[Indices]:
    """The connected parts of the projection I − VVᵀ on the null space."""
    if directions.shape[0] == directions.shape[1]:
        return []
    from scipy.sparse.csgraph import connected_components

    involved = np.flatnonzero(1 - np.vecdot(directions, directions) > 1e-12)
    if len(involved) > MAX_GRAM_FEATURES:
        return [involved]
    links = np.abs(directions[involved] @ directions[involved].T) > 1e-8
    count, labels = connected_components(links, directed=False)
    return [involved[labels == label] for label in range(count)]


def _extend_groups(groups: list[Indices], directions: Floats, tolerances: Floats) -> list[Indices] | None:
    """Add the features that take a tiny part in a dependence, as b does in t = a + b if a dwarfs b.

    Such a feature's entry of I − VVᵀ exceeds its rounding error. Returns None if there is none.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    members = np.concatenate(groups)
    others = np.setdiff1d(np.arange(len(directions)), members)
    if len(members) > MAX_GRAM_FEATURES:
        return None
    rows, columns = np.nonzero(np.abs(directions[others] @ directions[members].T) > tolerances[others, None])
    if not len(rows):
        return None
    leaders = np.repeat([group[0] for group in groups], [len(group) for group in groups])
    links = (np.concatenate([members, others[rows]]), np.concatenate([leaders, members[columns]]))
    graph = coo_array((np.ones(len(links[0])), links), shape=(len(directions),) * 2)
    labels = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.unique(labels[members])]


def _span(directions: Floats) -> Floats:
    """An orthonormal basis for a group's rows of V, whose singular values are all 0 or 1."""
    if len(directions) < directions.shape[1]:
        values, vectors = linalg.eigh(directions @ directions.T, check_finite=False)
        return np.asarray(vectors[:, values > 0.5])
    values, vectors = linalg.eigh(directions.T @ directions, check_finite=False)
    return np.asarray(directions @ vectors[:, values > 0.5])


def _shorten(root: Floats, group: Indices, directions: Floats, norms: Floats, scales: Floats) -> None:
    """Takes out of a group's rows of `root` their null component, as measured in `scales`."""
    # Householder QR keeps the digits of small rows only if the large ones come first.
    order = np.argsort(-norms / scales)
    basis = linalg.qr((directions * (norms / scales)[:, None])[order], mode="economic", pivoting=True)[0]
    rows, scales = group[order], scales[order, None]
    root[rows] = basis @ (basis.T @ (root[rows] * scales)) / scales
