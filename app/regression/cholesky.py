"""Kernels on a lower Cholesky factor, stored by rows, that gains and loses variables.

They work on four rows at a time, which quarters the passes over the vector.
"""

import numpy as np

from ..arrays import Floats
from .jit import kernel


@kernel()
def dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for position in range(length):
        total += left[position] * right[position]
    return total


@kernel()
def forward(factor: Floats, start: int, size: int, vector: Floats) -> None:
    """vector ← L⁻¹ · vector, whose entries before `start` are already solved."""
    for first in range(start, size, 4):
        last = min(first + 4, size) - 1
        a, b, c, d = factor[first], factor[min(first + 1, last)], factor[min(first + 2, last)], factor[last]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for column in range(first):
            sum_a += a[column] * vector[column]
            sum_b += b[column] * vector[column]
            sum_c += c[column] * vector[column]
            sum_d += d[column] * vector[column]
        sums = (sum_a, sum_b, sum_c, sum_d)
        for row in range(first, last + 1):
            value = vector[row] - sums[row - first]
            for column in range(first, row):
                value -= factor[row, column] * vector[column]
            vector[row] = value / factor[row, row]


@kernel()
def forward_many(factor: Floats, size: int, count: int) -> None:
    """`forward` on the `count` rows that follow the factor, four to each reading of it."""
    for first in range(size, size + count - 3, 4):
        a, b, c, d = factor[first], factor[first + 1], factor[first + 2], factor[first + 3]
        for row in range(size):
            entries = factor[row]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for column in range(row):
                sum_a += entries[column] * a[column]
                sum_b += entries[column] * b[column]
                sum_c += entries[column] * c[column]
                sum_d += entries[column] * d[column]
            inverse = 1 / entries[row]
            a[row], b[row] = (a[row] - sum_a) * inverse, (b[row] - sum_b) * inverse
            c[row], d[row] = (c[row] - sum_c) * inverse, (d[row] - sum_d) * inverse
    for last in range(size + count - count % 4, size + count):
        forward(factor, 0, size, factor[last])


@kernel()
def backward(factor: Floats, size: int, vector: Floats) -> None:
    """vector ← L⁻ᵀ · vector"""
    for end in range(size, 0, -4):
        first = max(end - 4, 0)
        for row in range(end - 1, first - 1, -1):
            vector[row] /= factor[row, row]
            for column in range(first, row):
                vector[column] -= vector[row] * factor[row, column]
        if first:
            a, b, c, d = factor[first], factor[first + 1], factor[first + 2], factor[first + 3]
            at_a, at_b, at_c, at_d = vector[first], vector[first + 1], vector[first + 2], vector[first + 3]
            for column in range(first):
                vector[column] -= at_a * a[column] + at_b * b[column] + at_c * c[column] + at_d * d[column]


@kernel()
def remove(factor: Floats, size: int, position: int, solved: Floats) -> None:
    """Deletes a variable, and restores the triangle with Givens rotations. `solved` = L⁻¹r stays so."""
    cosines, sines, carried = np.empty(size), np.empty(size), np.empty(4)
    for first in range(position, size - 1, 4):
        end = min(first + 4, size - 1)
        for row in range(first, end):
            source, target = factor[row + 1], factor[row]
            for column in range(position):
                target[column] = source[column]
            carried[row - first] = source[position]
        rotated = position
        if end - first == 4:
            _rotate_four(factor[first:], position, cosines[position:first], sines[position:first], carried)
            rotated = first
        for row in range(first, end):
            source, target, value = factor[row + 1], factor[row], carried[row - first]
            for column in range(rotated, row):
                target[column], value = _rotate(cosines[column], sines[column], value, source[column + 1])
            length = np.sqrt(value**2 + source[row + 1] ** 2)
            cosines[row], sines[row], target[row] = value / length, source[row + 1] / length, length
            solved[row], solved[row + 1] = _rotate(cosines[row], sines[row], solved[row], solved[row + 1])


@kernel()
def _rotate_four(rows: Floats, position: int, cosines: Floats, sines: Floats, carried: Floats) -> None:
    """Along a row each rotation waits for the last, so four rows are rotated, and moved up, side by side."""
    above, a, b = rows[0, position:], rows[1, position:], rows[2, position:]
    c, d = rows[3, position:], rows[4, position:]
    at_a, at_b, at_c, at_d = carried[0], carried[1], carried[2], carried[3]
    for column in range(len(cosines)):
        cosine, sine = cosines[column], sines[column]
        above[column], at_a = _rotate(cosine, sine, at_a, a[column + 1])
        a[column], at_b = _rotate(cosine, sine, at_b, b[column + 1])
        b[column], at_c = _rotate(cosine, sine, at_c, c[column + 1])
        c[column], at_d = _rotate(cosine, sine, at_d, d[column + 1])
    carried[0], carried[1], carried[2], carried[3] = at_a, at_b, at_c, at_d


@kernel()
def _rotate(cosine: float, sine: float, left: float, right: float) -> tuple[float, float]:
    return cosine * left + sine * right, cosine * right - sine * left
