"""Sums in twice the precision, as a high and a low half, for terms that dwarf their total."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..arrays import Floats
from .jit import MATRIX, VECTOR, kernel


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """A rounded sum and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


scalar_two_sum = kernel(reorder=False)(two_sum)


def _lower_fma(_context: Any, *operands: Any) -> tuple[Any, Callable[..., Any]]:
    return types.float64(*operands), lambda _context, builder, _signature, arguments: builder.fma(*arguments)


# a·b + c with one rounding, so that fma(a, b, −a·b) is the exact error of a product.
_fma: Any = intrinsic(lambda context, a, b, c: _lower_fma(context, a, b, c))


@kernel(reorder=False)
def add_product(
    high: float, low: float, factor: float, other_high: float, other_low: float
) -> tuple[float, float]:
    """(high + low) + factor · (other_high + other_low), as two halves again."""
    product = factor * other_high
    high, error = scalar_two_sum(high, product)
    return high, low + (error + _fma(factor, other_high, -product) + factor * other_low)


@kernel(VECTOR, MATRIX, reorder=False)
def combine_rows(factors: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """factors · matrix, as its rounded value and the remainder."""
    highs, lows = np.zeros(matrix.shape[1]), np.zeros(matrix.shape[1])
    for row, factor in enumerate(factors):
        values = matrix[row]
        for j in range(len(values) if factor else 0):
            highs[j], lows[j] = add_product(highs[j], lows[j], factor, values[j], 0.0)
    for j in range(len(highs)):
        highs[j], lows[j] = scalar_two_sum(highs[j], lows[j])
    return highs, lows
