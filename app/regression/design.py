"""A summary as the solvers see it: G = FᵀF and Fᵀy, for weighted, and with an intercept centred, F."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, Mask, Matrix, dense, is_sparse
from ..errors import Invalid
from ..limits import MAX_GRAM_FEATURES
from .columns import column_moments, gather, uncentre
from .compensated import two_sum
from .rows import Block
from .scan import moments_of, shift_full_columns
from .summary import KeptRows, Moments, Summary, columns_of, tolerating_overflow
from .tiles import Tiles

EPSILON = float(np.finfo(float).eps)


class Design(ABC):
    xty: Floats  # a row per target
    # Whether `factor` has all the digits of the rows, and not just the half that cross-products keep.
    has_precise_factor: bool
    can_factor = True

    def __init__(
        self, summary: Summary, shift: Floats, offset: Floats, spreads: Floats, fit_intercept: bool
    ) -> None:
        """Of the features, then the targets: means are `shift + offset`, and `spreads` centred squares."""
        width, means = summary.n_features, shift + offset
        self.summary, self.fit_intercept = summary, fit_intercept
        self.count, self.weight, self.width = summary.count, summary.weight, width
        _check_range(means, spreads)
        # What varies by no more than the rounding of its own values is constant.
        spreads = np.where(spreads > self.weight * (2 * EPSILON * means) ** 2, spreads, 0)
        squares = spreads if fit_intercept else spreads + self.weight * means**2
        self.means, self.target_means = means[:width], means[width:]
        # What rounding takes from the mean of a timestamp can be much of its deviation.
        self.mean_remainders: Floats = two_sum(shift[:width], offset[:width])[1]
        self.deviations = np.sqrt(spreads[:width] / self.weight)
        self.norms = np.sqrt(squares[:width])
        self.usable: Mask = self.norms > 0
        self.yty, self.target_spreads = squares[width:], spreads[width:]

    @property
    def resolution(self) -> float:
        """The least singular value of `factor`, with columns of unit norm, that can be told from zero."""
        return 1e-13 if self.has_precise_factor else 1e-7

    def intercepts(self, features: Indices, coefficients: Floats, target: int) -> Floats:
        intercepts: Floats = self.target_means[target] - coefficients @ self.means[features]
        return intercepts if self.fit_intercept else np.zeros(len(coefficients))

    def gradients(self, features: Indices, coefficients: Floats, target: int) -> Floats:
        """Fᵀ(y − Fβ) for each row β of `coefficients`."""
        products = self.times(features, coefficients)
        np.subtract(self.xty[target], products, out=products)
        return products

    @abstractmethod
    def times(self, features: Indices, coefficients: Floats) -> Floats:
        """Gβ for each row β of `coefficients`, which are zero outside `features`."""

    @abstractmethod
    def gram(self, rows: Indices, columns: Indices) -> Floats:
        """A block of G."""

    @abstractmethod
    def factor(self) -> tuple[Floats, Floats]:
        """Dense F and Z, with FᵀF = G and FᵀZ = Fᵀy."""

    @abstractmethod
    def subset(self, features: Indices) -> "Design":
        """The design of these features alone."""


class GramDesign(Design):
    summary: Moments

    def __init__(self, summary: Moments, fit_intercept: bool) -> None:
        means, width = summary.means, summary.n_features
        super().__init__(summary, summary.shift, summary.offset, summary.cross.diagonal(), fit_intercept)
        cross = summary.cross if fit_intercept else summary.cross + self.weight * np.outer(means, means)
        self.has_precise_factor = summary.precise_factor is not None
        self.matrix = cross[:width, :width].copy()
        self.matrix[~self.usable] = self.matrix[:, ~self.usable] = 0
        self.xty = np.ascontiguousarray(cross[width:, :width] * self.usable * (self.yty > 0)[:, None])

    def times(self, features: Indices, coefficients: Floats) -> Floats:
        if 2 * len(features) < self.width:
            return coefficients @ self.matrix[features]
        return spread(features, coefficients, self.width) @ self.matrix

    def gram(self, rows: Indices, columns: Indices) -> Floats:
        return np.asarray(self.matrix[np.ix_(rows, columns)])

    def factor(self) -> tuple[Floats, Floats]:
        factor = self.summary.factor()
        if not self.fit_intercept:
            factor = np.vstack([factor, np.sqrt(self.weight) * self.summary.means])
        return factor[:, : self.width] * self.usable, factor[:, self.width :] * (self.yty > 0)

    def subset(self, features: Indices) -> Design:
        target_columns = np.arange(self.width, len(self.summary.shift))
        return GramDesign(self.summary.select_columns(features, target_columns), self.fit_intercept)


class RowDesign(Design):
    """F = √w · (x − centres), which is never formed whole: x stays as it came, dense or sparse."""

    summary: KeptRows

    @tolerating_overflow
    def __init__(self, summary: KeptRows, fit_intercept: bool, whole: Design | None = None) -> None:
        """`whole` is the design of which this one is a fold."""
        block, weights = summary.block, summary.block.weights
        self.sparse = is_sparse(block.x)
        self._whole = whole if isinstance(whole, RowDesign) and whole.summary.block.x is block.x else None
        self.root_weights = np.sqrt(weights)
        target_shift, target_offset, target_spreads = column_moments(block.y, weights)
        if self.sparse:
            shifted, shift = shift_full_columns(block.x, weights)
            offset = weights @ shifted / summary.weight
            spreads = np.maximum(weights @ shifted.power(2) - summary.weight * offset**2, 0)
        else:
            shift, offset, spreads = column_moments(block.x, weights)
        super().__init__(
            summary,
            np.append(shift, target_shift),
            np.append(offset, target_offset),
            np.append(spreads, target_spreads),
            fit_intercept,
        )

        # A factor is dense, and has as many rows as the shorter side.
        self.can_factor = not self.sparse or min(self.count, self.width) * self.width <= MAX_GRAM_FEATURES**2
        self.has_precise_factor = not self.sparse or self.count <= self.width
        self.x, self.centres, y = block.x, np.zeros(self.width), block.y
        if fit_intercept:
            self.centres, y = self.means, y - target_shift - target_offset
            # Implicit centring loses the digits by which a mean exceeds its deviation.
            if (np.abs(self.means) > 30 * self.deviations)[self.usable].any():
                self.x, self.centres = shifted if self.sparse else block.x - shift, offset
        if self.sparse:
            self.x = self.x.tocsc()
        self.targets = self.root_weights * y.T * (self.yty > 0)[:, None]
        self.xty = self.correlate(self.targets)

    @cached_property
    def tiles(self) -> Tiles:
        """Of dense rows. They do not depend on the weights, so folds share them."""
        if self._whole is not None:
            return self._whole.tiles
        x, weights = self.summary.block.x, self.summary.block.weights
        if (weights == weights[0]).all() and self.usable.all():
            return Tiles(self.x, self.centres, self.norms / self.root_weights[0])
        shift, offset, spreads = column_moments(x, np.ones(len(x)))
        if self.fit_intercept:
            return Tiles(x, shift + offset, np.sqrt(spreads))
        return Tiles(x, np.zeros(self.width), np.sqrt(spreads + len(x) * (shift + offset) ** 2))

    def correlate(self, vectors: Floats) -> Floats:
        """Fᵀv for each row v."""
        return self._correlate(vectors, self.x, slice(None))

    def correlate_some(self, vectors: Floats, features: Indices) -> Floats:
        return self._correlate(vectors, self.columns(features), features)

    def _correlate(self, vectors: Floats, columns: Matrix, features: Indices | slice) -> Floats:
        weighted = vectors * self.root_weights
        products: Floats = np.ascontiguousarray(weighted @ columns)
        uncentre(products, weighted.sum(axis=1), self.centres[features], self.norms[features])
        return products

    def fitted(self, features: Indices, coefficients: Floats) -> Floats:
        """Fβ for each row β of `coefficients`."""
        coefficients = coefficients * self.usable[features]
        fitted = coefficients @ self.columns(features).T - (coefficients @ self.centres[features])[:, None]
        return np.asarray(fitted * self.root_weights)

    def times(self, features: Indices, coefficients: Floats) -> Floats:
        return self.correlate(self.fitted(features, coefficients))

    def columns(self, features: Indices) -> Matrix:
        return columns_of(self.x, features)

    def gather(self, features: Indices, out: Floats, places: Indices) -> None:
        """Puts these columns of a dense F in those rows of `out`."""
        gather(self.x, self.centres, self.norms, self.root_weights, features, places, out)

    def transposed(self, features: Indices) -> Floats:
        """These columns of a dense F, as rows."""
        columns = np.empty((len(features), len(self.x)))
        self.gather(features, columns, np.arange(len(features)))
        return columns

    def gram(self, rows: Indices, columns: Indices) -> Floats:
        products = (self.columns(rows).T * self.summary.block.weights) @ self.columns(columns)
        gram: Floats = np.ascontiguousarray(dense(products))
        uncentre(gram, self.weight * self.centres[rows], self.centres[columns], self.norms[columns])
        gram[~self.usable[rows]] = 0
        return gram

    def factor(self) -> tuple[Floats, Floats]:
        present = np.flatnonzero(self.root_weights)
        if not self.has_precise_factor:
            return GramDesign(moments_of(self.summary.block, present), self.fit_intercept).factor()
        factor = dense(self.x[present])
        factor -= self.centres
        factor *= self.root_weights[present, None]
        factor[:, ~self.usable] = 0
        return factor, self.targets.T[present]

    def subset(self, features: Indices) -> Design:
        block: Block = replace(self.summary.block, x=columns_of(self.summary.block.x, features))
        return RowDesign(KeptRows(block), self.fit_intercept)


def design_of(summary: Summary, fit_intercept: bool, whole: Design | None = None) -> Design:
    if isinstance(summary, Moments):
        return GramDesign(summary, fit_intercept)
    return RowDesign(summary, fit_intercept, whole)


def spread(features: Indices, coefficients: Floats, width: int) -> Floats:
    """Coefficients of some features, among zeros for the others."""
    full = np.zeros((*coefficients.shape[:-1], width))
    full[..., features] = coefficients
    return full


@tolerating_overflow
def _check_range(means: Floats, spreads: Floats) -> None:
    sizes = np.abs(means) + np.sqrt(spreads)
    if not ((sizes == 0) | ((sizes > 1e-100) & (sizes < 1e100))).all():
        raise Invalid(
            "out_of_range",
            "A column or the weights have values too large or too small to square: the limits are about "
            "1e100 and 1e-100. Change their unit.",
        )
