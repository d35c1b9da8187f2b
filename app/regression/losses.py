"""The squared error as descent sees it: through sparse columns, or through their sparse cross-products."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..arrays import Floats, Indices, Matrix
from .design import RowDesign, spread

# Cross-products cost a pass over the rows for each column that is mostly filled.
GRAM_FILLED = 200


def sparse_products(design: RowDesign) -> Matrix | None:
    """XᵀWX without centring, if it has fewer entries than X, as with a few numbers beside many levels."""
    if not design.sparse:
        return None
    filled = 2 * np.diff(design.x.indptr) > design.x.shape[0]
    others = np.bincount(design.x[:, ~filled].indices).astype(float)
    # A filled column may meet every other. The rest meet only in pairs within a row.
    if filled.sum() > GRAM_FILLED or 2 * filled.sum() * design.width + others @ others > 2 * design.x.nnz:
        return None
    weighted = _weighted_columns(design, np.arange(design.width))
    products = sparse.csc_array(weighted.T @ weighted)
    return products if products.nnz < weighted.nnz else None


def _weighted_columns(design: RowDesign, features: Indices) -> Matrix:
    columns = sparse.csc_array(design.columns(features), copy=True)
    usable = np.repeat(design.usable[features], np.diff(columns.indptr))
    columns.data *= design.root_weights[columns.indices] * usable
    return columns


class RowLoss:
    """The squared error on some features, whose columns are `columns − root_weights ⊗ centres`."""

    is_gram = False

    def __init__(self, design: RowDesign, target: int, features: Indices) -> None:
        self.columns, self.centres = _weighted_columns(design, features), _centres(design, features)
        self._root_weights, self._y = design.root_weights, design.targets[target]

    def state(self, beta: Floats) -> Floats:
        """What a sweep keeps up to date: the residual."""
        residual: Floats = self._y - self.columns @ beta + self._root_weights * (self.centres @ beta)
        return residual

    def at(self, beta: Floats, free: Indices) -> tuple[Floats, Callable[[Floats], Floats]]:
        """For the free features: Fᵀr, and a product with their cross-products before centring."""
        columns = self.columns if len(free) == len(beta) else self.columns[:, free]
        transposed, residual = columns.T, self.state(beta)
        gradient = transposed @ residual - self.centres[free] * (self._root_weights @ residual)
        return gradient, lambda step: transposed @ (columns @ step)


class GramLoss:
    """The same from cross-products. They give only the change from a `gradient` that the rows gave at
    `anchor`, and so lose few digits."""

    is_gram = True

    def __init__(
        self, design: RowDesign, products: Matrix, features: Indices, anchor: Floats, gradient: Floats
    ) -> None:
        self.columns, self.centres = products[:, features][features], _centres(design, features)
        self._weight, self._anchor, self._gradient = design.weight, anchor, gradient

    def state(self, beta: Floats) -> Floats:
        """What a sweep keeps up to date: Fᵀr."""
        step = beta - self._anchor
        gradient: Floats = self._gradient - self.columns @ step
        return gradient + self._weight * (self.centres @ step) * self.centres

    def at(self, beta: Floats, free: Indices) -> tuple[Floats, Callable[[Floats], Floats]]:
        return self.state(beta)[free], lambda step: (self.columns @ spread(free, step, len(beta)))[free]


def _centres(design: RowDesign, features: Indices) -> Floats:
    return design.centres[features] * design.usable[features]
