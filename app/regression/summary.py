"""All that a squared-error model needs to know of its rows. Summaries of blocks merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TypeAlias, cast

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..arrays import Floats, Indices, Matrix, dense, is_sparse
from .columns import combine
from .jit import FLOAT, MATRIX, VECTOR, kernel
from .rows import Block, stack

# Values too large to square leave infinities, which a design then refuses with a clear cause.
tolerating_overflow = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True)
class Moments:
    """The weight, means and centred cross-products of [X, Y], for data with more rows than columns.

    A mean is held as `shift + offset`: the difference of two means of timestamps, which a merge needs,
    would otherwise keep only a few digits.
    """

    count: int
    weight: float
    log_weight: float  # Σ log w, which a weighted likelihood needs
    shift: Floats
    offset: Floats
    cross: Floats
    n_features: int
    # F with FᵀF = cross, from a QR decomposition of the rows. It has twice the digits that `cross` can give.
    precise_factor: Floats | None = None

    @property
    def means(self) -> Floats:
        return self.shift + self.offset

    def factor(self) -> Floats:
        return square_root(self.cross) if self.precise_factor is None else self.precise_factor

    def select_columns(self, features: Indices, target_columns: Indices) -> "Moments":
        """Return the moments of these columns of [X, Y]."""
        columns = np.concatenate([features, target_columns])
        return replace(
            self,
            shift=self.shift[columns],
            offset=self.offset[columns],
            cross=self.cross[np.ix_(columns, columns)],
            n_features=len(features),
            precise_factor=None if self.precise_factor is None else self.precise_factor[:, columns],
        )

    def refill(self, gapped: Indices, changes: Floats) -> "Moments":
        """Adds `changes` times the trailing gap indicators to the `gapped` features, then drops them."""
        indicators = slice(self.n_features - len(gapped), self.n_features)
        cross, offset = self.cross.copy(), self.offset.copy()
        cross[gapped] += changes[:, None] * cross[indicators]
        cross[:, gapped] += cross[:, indicators] * changes
        offset[gapped] += changes * self.means[indicators]
        # A feature that has one value besides its gaps is now constant, up to the rounding of this sum.
        flat = gapped[cross[gapped, gapped] <= 1e-13 * self.cross[gapped, gapped]]
        cross[flat] = cross[:, flat] = 0
        # If that value is 0, a fit without an intercept would take the rounding for a constant term.
        empty = flat[np.abs(self.shift + offset)[flat] <= 1e-10 * np.abs(self.means[flat])]
        offset[empty] = -self.shift[empty]
        kept = np.delete(np.arange(len(offset)), indicators)
        cross = cross[np.ix_(kept, kept)]
        shift, offset = self.shift[kept], offset[kept]
        return Moments(self.count, self.weight, self.log_weight, shift, offset, cross, indicators.start)

    def squared_errors(
        self, features: Indices, coefficients: Floats, intercepts: Floats, target: int
    ) -> Floats:
        """Σ w r² for each row of `coefficients`: vᵀ·cross·v + weight · (mean r)², with v = (−β, 1)."""
        columns = np.append(features, self.n_features + target)
        contrasts = np.column_stack([-coefficients, np.ones(len(coefficients))])
        if self.precise_factor is None:
            spread = np.vecdot(contrasts @ self.cross.take(columns, 0).take(columns, 1), contrasts)
        else:
            spread = np.sum((self.precise_factor[:, columns] @ contrasts.T) ** 2, axis=0)
        bias = contrasts @ self.means[columns] - intercepts
        errors: Floats = np.maximum(spread, 0) + self.weight * bias**2
        return errors


@dataclass(frozen=True)
class KeptRows:
    """The rows themselves, for wide data. A row of zero weight is absent, so folds share one matrix."""

    block: Block

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.block.weights))

    @property
    def weight(self) -> float:
        return float(self.block.weights.sum())

    @property
    def log_weight(self) -> float:
        return float(np.log(self.block.weights[self.block.weights > 0]).sum())

    @property
    def n_features(self) -> int:
        return int(self.block.x.shape[1])

    @cached_property
    def means(self) -> Floats:
        shares = self.block.weights / self.weight
        return np.concatenate([shares @ self.block.x, shares @ self.block.y])

    def refill(self, gapped: Indices, changes: Floats) -> "KeptRows":
        width = self.n_features - len(gapped)
        x, gaps = self.block.x[:, :width], self.block.x[:, width:]

        def in_gaps(values: Floats) -> Matrix:
            places = np.arange(len(gapped)), gapped
            return gaps @ sparse.csr_array((values, places), shape=(len(gapped), width))

        x = x + in_gaps(changes)
        if changes.any():
            # Scaling would turn what rounding leaves in the gaps of a constant feature into a feature.
            present = np.flatnonzero(self.block.weights)
            errors = _fill_errors(columns_of(x, gapped)[present], gaps[present])
            x = x - in_gaps(errors) if errors.any() else x
        return KeptRows(replace(self.block, x=x if is_sparse(x) else np.ascontiguousarray(x)))

    def squared_errors(
        self, features: Indices, coefficients: Floats, intercepts: Floats, target: int
    ) -> Floats:
        rows = np.flatnonzero(self.block.weights)
        found = residuals(self.block, rows, features, coefficients, intercepts, target)
        return found**2 @ self.block.weights[rows]


Summary: TypeAlias = Moments | KeptRows


def residuals(
    block: Block, rows: Indices, features: Indices, coefficients: Floats, intercepts: Floats, target: int
) -> Floats:
    """Of these rows, for each row of `coefficients`."""
    if len(coefficients) == 1 and not is_sparse(block.x):
        errors = combine(block.x, rows, features, -coefficients[0])[None]
    else:
        x = block.x if len(rows) == len(block) else block.x[rows]
        errors = -coefficients @ columns_of(x, features).T
    errors += block.y[rows, target]
    errors -= intercepts[:, None]
    return errors


def columns_of(x: Matrix, features: Indices) -> Matrix:
    if len(features) == x.shape[1] and (np.diff(features) == 1).all():
        return x
    return x[:, features] if is_sparse(x) else x.take(features, axis=1)


def _fill_errors(x: Matrix, gaps: Matrix) -> Floats:
    """For each column with one value besides its gaps, how far their fill is from that value. Else 0."""
    filled = x * gaps
    observed = x - filled
    value = _outermost(observed)
    completed = observed + gaps * value
    single = dense(completed.max(axis=0)) == dense(completed.min(axis=0))
    return np.where(single & (gaps.sum(axis=0) < gaps.shape[0]), _outermost(filled) - value, 0)


def _outermost(x: Matrix) -> Floats:
    """An entry of each column, other than 0 if there is one."""
    highest = dense(x.max(axis=0))
    return np.where(highest > 0, highest, dense(x.min(axis=0)))


def merge(*summaries: Summary) -> Summary:
    if len(summaries) == 1:
        return summaries[0]
    if isinstance(summaries[0], Moments):
        return reduce(merge_moments, cast(Sequence[Moments], summaries))
    blocks = [summary.block for summary in cast(Sequence[KeptRows], summaries)]
    if all(block.x is blocks[0].x for block in blocks):
        return KeptRows(replace(blocks[0], weights=np.sum([block.weights for block in blocks], axis=0)))
    return KeptRows(stack(blocks))


def merge_moments(first: Moments, second: Moments) -> Moments:
    heavy, light = (first, second) if first.weight >= second.weight else (second, first)
    offset, between, cross = _pooled(
        heavy.weight,
        heavy.shift,
        heavy.offset,
        heavy.cross,
        light.weight,
        light.shift,
        light.offset,
        light.cross,
    )
    factor = None
    if first.precise_factor is not None or second.precise_factor is not None:
        factor = _pooled_factor(first, second, between)
    count, weight = first.count + second.count, first.weight + second.weight
    log_weight = first.log_weight + second.log_weight
    return Moments(count, weight, log_weight, heavy.shift, offset, cross, heavy.n_features, factor)


@kernel(*(FLOAT, VECTOR, VECTOR, MATRIX) * 2, reorder=False)
def _pooled(
    weight: float,
    shift: Floats,
    offset: Floats,
    cross: Floats,
    other_weight: float,
    other_shift: Floats,
    other_offset: Floats,
    other_cross: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The offset from `shift`, b = √(w₁w₂ / w) · (mean₂ − mean₁), and cross₁ + cross₂ + bbᵀ."""
    share = other_weight / (weight + other_weight)
    apart = (other_shift - shift) + other_offset - offset
    between, pooled = np.sqrt(weight * share) * apart, np.empty(cross.shape)
    for row in range(len(cross)):
        for column in range(len(cross)):
            pooled[row, column] = (
                cross[row, column] + other_cross[row, column] + between[row] * between[column]
            )
    return offset + share * apart, between, pooled


@tolerating_overflow
def _pooled_factor(first: Moments, second: Moments, between: Floats) -> Floats:
    return triangle(np.vstack([between, first.factor(), second.factor()]))


def triangle(matrix: Floats) -> Floats:
    """The R of a Householder QR decomposition."""
    reflected, _, _ = lapack.dgeqrt(min(32, *matrix.shape), matrix)
    upper: Floats = np.triu(reflected[: matrix.shape[1]])
    return upper


def square_root(cross: Floats) -> Floats:
    """F with FᵀF = cross and a row per unit of rank, by pivoted Cholesky on columns scaled to unit norm."""
    norms = np.sqrt(np.diag(cross))
    divisors = np.where(norms > 0, norms, 1)
    upper, pivots, rank, _ = lapack.dpstrf(cross / divisors / divisors[:, None], tol=1e-14)
    factor = np.empty((rank, len(cross)))
    factor[:, pivots - 1] = np.triu(upper[:rank])
    return factor * norms
