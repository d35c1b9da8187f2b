"""A summary as plain numeric arrays. This is a stored format: add names, and never change what one means.

With p features and t targets, the arrays of moments are:

    count, n_features   whole numbers
    weight, log_weight  Σ w and Σ log w
    shift, offset       p + t each: their sum is the weighted mean of each column of [X, Y]
    cross               (p + t) × (p + t): the weighted, centred cross-products
    precise_factor      optional, at most (p + t) × (p + t): F with FᵀF = cross

Those of n kept rows are:

    y, weights          n × t, and n
    x                   n × p; if sparse, `n_features` and the CSR arrays `indptr`, `indices` and `data`

Imported models come in this way and kernels check no bounds, so unpacking trusts nothing.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from ..arrays import Floats, Matrix, is_sparse
from ..errors import Invalid
from ..limits import MAX_SPARSE_COLUMNS, MAX_TARGETS
from .rows import Block
from .summary import KeptRows, Moments, Summary, tolerating_overflow

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
# On the scale of correlations, far above what rounding leaves in real cross-products.
SLACK = 1e-6


def pack_summary(summary: Summary) -> dict[str, NDArray[Any]]:
    if isinstance(summary, Moments):
        names = ("count", "n_features", "weight", "log_weight", "shift", "offset", "cross", "precise_factor")
        values = {name: getattr(summary, name) for name in names}
    else:
        block, x = summary.block, summary.block.x
        values = {"y": block.y, "weights": block.weights}
        if is_sparse(x):
            values |= {"n_features": x.shape[1], "indptr": x.indptr, "indices": x.indices, "data": x.data}
        else:
            values["x"] = x
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


@tolerating_overflow
def unpack_summary(arrays: Arrays) -> Summary:
    return _unpack_moments(arrays) if "cross" in arrays else _unpack_rows(arrays)


def _unpack_moments(arrays: Arrays) -> Moments:
    count, n_features = (int(_whole(arrays, name)) for name in ("count", "n_features"))
    weight, log_weight = (float(_finite(arrays, name)) for name in ("weight", "log_weight"))
    _require(count > 0 and weight > 0, "`count` and `weight` must be positive")
    shift = _finite(arrays, "shift", None)
    size = len(shift)
    _check_widths(n_features, size - n_features)
    offset, cross = _finite(arrays, "offset", size), _finite(arrays, "cross", size, size)
    _require((cross.diagonal() >= 0).all(), "the diagonal of `cross` must not be negative")
    # A constant column has no spread to measure its rounding errors by, so its size counts too.
    scales = np.maximum(np.sqrt(cross.diagonal()) + 1e-9 * np.sqrt(weight) * np.abs(shift + offset), 1e-150)
    correlations = cross / scales / scales[:, None]
    _require((np.abs(correlations - correlations.T) <= SLACK).all(), "`cross` must be symmetric")
    root, failed = lapack.dpotrf(correlations + SLACK * np.eye(size))
    _require(not failed and np.isfinite(root).all(), "`cross` must be positive semidefinite")
    factor = None
    if "precise_factor" in arrays:
        factor = _finite(arrays, "precise_factor", None, size)
        _require(len(factor) <= size, "`precise_factor` has more rows than columns")
        scaled = factor / scales
        _require(
            (np.abs(scaled.T @ scaled - correlations) <= SLACK).all(), "`precise_factor` must factor `cross`"
        )
    return Moments(count, weight, log_weight, shift, offset, cross, n_features, factor)


def _unpack_rows(arrays: Arrays) -> KeptRows:
    weights = _finite(arrays, "weights", None)
    _require(
        (weights >= 0).all() and 0 < weights.sum() < np.inf, "`weights` must be ≥ 0, with a positive sum"
    )
    y = _finite(arrays, "y", len(weights), None)
    x = _finite(arrays, "x", len(weights), None) if "x" in arrays else _unpack_sparse(arrays, len(weights))
    _check_widths(x.shape[1], y.shape[1])
    return KeptRows(Block(x, y, weights))


def _unpack_sparse(arrays: Arrays, count: int) -> Matrix:
    width, data = int(_whole(arrays, "n_features")), _finite(arrays, "data", None)
    indptr, indices = _whole(arrays, "indptr", count + 1), _whole(arrays, "indices", len(data))
    rising = indptr[0] == 0 and indptr[-1] == len(data) and (np.diff(indptr) >= 0).all()
    _require(rising, "`indptr` must rise from 0 to the length of `data`")
    _require((indices < width).all(), "`indices` must be below `n_features`")
    x = sparse.csr_array((data, indices, indptr), shape=(count, width), copy=True)
    x.sum_duplicates()
    return x


def _check_widths(n_features: int, n_targets: int) -> None:
    _require(n_features <= MAX_SPARSE_COLUMNS, f"it may have at most {MAX_SPARSE_COLUMNS:,} features")
    _require(1 <= n_targets <= MAX_TARGETS, f"it must have from 1 to {MAX_TARGETS} targets")


def _finite(arrays: Arrays, name: str, *shape: int | None) -> Floats:
    """An array of this shape, in which None stands for any length."""
    _require(name in arrays, f"`{name}` is missing")
    array = np.asarray(arrays[name])
    _require(array.dtype.kind in "iuf", f"`{name}` must hold numbers")
    _require(array.ndim == len(shape), f"`{name}` must have {len(shape)} dimensions")
    fits = all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    _require(fits, f"the shape {array.shape} of `{name}` does not fit the other arrays")
    array = np.asarray(array, np.float64, order="C")
    _require(np.isfinite(array).all(), f"`{name}` must be finite")
    return array


def _whole(arrays: Arrays, name: str, *shape: int | None) -> NDArray[np.int64]:
    array = _finite(arrays, name, *shape)
    _require(
        ((array >= 0) & (array <= 2**53) & (array == array.round())).all(), f"`{name}` must be whole and ≥ 0"
    )
    return array.astype(np.int64)


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise Invalid("invalid_summary", f"The training summary is damaged: {rule}. Export the model again.")
