"""The exact solver: a primal active-set method on a Gram matrix.

A coefficient is either held at a breakpoint (zero or a bound) or free between two, where the objective is
quadratic. Newton steps on the free ones stop at the first breakpoint; then the held ones that pull are freed.
"""

import numpy as np

from ..arrays import Floats, Indices
from . import cholesky
from .certificate import pull
from .design import EPSILON
from .jit import FLOAT, INDICES, INT, MATRIX, OUT_INDICES, OUT_MATRIX, VECTOR, kernel

# The rows of `ActiveSet.terms`. A variable's SIDE is the sign of the segment in which it is free, or 0.
# The rounding error of its gradient is proportional to its SENSITIVITY.
LINEAR, L1_WEIGHT, L2_WEIGHT, LOWER, UPPER, NORM, BETA, SIDE, SENSITIVITY, GRADIENT = range(10)
# A pivot below this share of its diagonal marks a column that depends on the free ones.
DEPENDENT = 1e-10
ROUNDING = 4 * EPSILON
# A new factor costs as much as a round for every so many free variables.
FREE_PER_ROUND = 28
# Among so few, as in a polynomial, a small pivot gains digits and has few others to spoil.
FEW_VARIABLES = 32


class ActiveSet:
    """The state that warm-starts one solve from the last. Only the first `size` variables count."""

    def __init__(self, gram: Floats) -> None:
        self.gram, self.size = gram, len(gram)
        self.terms = np.zeros((GRADIENT + 1, len(gram)))
        self.free = np.empty(len(gram), np.int64)
        self.factor = np.empty_like(gram)
        self.n_free = 0
        self._factored_l2 = 0.0

    def reserve(self, capacity: int) -> None:
        old, used = len(self.gram), self.n_free
        if capacity <= old:
            return
        # An odd multiple of 8 keeps rows aligned, yet apart in the cache.
        capacity = max(capacity, 2 * old) // 16 * 16 + 24
        gram, factor = np.empty((capacity, capacity)), np.empty((capacity, capacity))
        gram[: self.size, : self.size] = self.gram[: self.size, : self.size]
        factor[:used, :used] = self.factor[:used, :used]
        self.gram, self.factor = gram, factor
        self.terms = np.pad(self.terms, ((0, 0), (0, capacity - old)))
        self.free = np.pad(self.free, (0, capacity - old))

    def set_products(self, places: Indices, products: Floats) -> None:
        """Sets these rows of the Gram matrix, and the same columns."""
        _set_products(self.gram, places, products)

    def solve(self, l1: Floats, l2: Floats, y_norm: float) -> Floats:
        """A row of coefficients for each pair of strengths. `y_norm` sets the level of rounding errors."""
        out = np.empty((len(l1), self.size))
        self.n_free, self._factored_l2 = _solve_all(
            self.gram, self.terms, self.factor, self.free, self.n_free, self._factored_l2, l1, l2, y_norm, out
        )
        return out


@kernel(OUT_MATRIX, INDICES, MATRIX)
def _set_products(gram: Floats, places: Indices, products: Floats) -> None:
    for position, place in enumerate(places):
        target, source = gram[place], products[position]
        for column in range(len(source)):
            target[column] = source[column]
    for row in range(products.shape[1]):
        target = gram[row]
        for position, place in enumerate(places):
            target[place] = products[position, row]


@kernel()
def _refresh_gradient(gram: Floats, terms: Floats, size: int, l2: float) -> float:
    """Sets GRADIENT to c − (G + l2·B)β. Returns Σ ‖xⱼ‖·|βⱼ|, to which its rounding error is proportional."""
    beta, gradient = terms[BETA], terms[GRADIENT]
    support, count, magnitude = np.empty(size + 4, np.int64), 0, 0.0
    for j in range(size):
        gradient[j] = terms[LINEAR, j] - l2 * terms[L2_WEIGHT, j] * beta[j]
        magnitude += terms[NORM, j] * abs(beta[j])
        support[count] = j
        count += beta[j] != 0
    for first in range(0, count - 3, 4):
        a, b, c, d = support[first], support[first + 1], support[first + 2], support[first + 3]
        row_a, row_b, row_c, row_d = gram[a], gram[b], gram[c], gram[d]
        beta_a, beta_b, beta_c, beta_d = beta[a], beta[b], beta[c], beta[d]
        for j in range(size):
            gradient[j] -= beta_a * row_a[j] + beta_b * row_b[j] + beta_c * row_c[j] + beta_d * row_d[j]
    for last in range(count - count % 4, count):
        row, value = gram[support[last]], beta[support[last]]
        for j in range(size):
            gradient[j] -= value * row[j]
    return magnitude


@kernel()
def _pulls_truly(
    terms: Floats, factor: Floats, free: Indices, n_free: int, j: int, l1: float, noise: float
) -> bool:
    """A column that is a combination of the free ones has their rounding errors in its gradient too."""
    shares = factor[n_free, :n_free].copy()
    cholesky.backward(factor, n_free, shares)
    sensitivity = terms[NORM, j]
    for position in range(n_free):
        sensitivity += abs(shares[position]) * terms[NORM, free[position]]
    terms[SENSITIVITY, j] = sensitivity
    return bool(abs(terms[GRADIENT, j] - l1 * terms[L1_WEIGHT, j] * terms[SIDE, j]) > noise * sensitivity)


@kernel()
def _append(
    gram: Floats,
    terms: Floats,
    factor: Floats,
    free: Indices,
    n_free: int,
    count: int,
    l1: float,
    l2: float,
    noise: float,
) -> int:
    """Extends the factor by the `count` variables that follow the free ones in `free`.

    A dependent column is passed over, unless it comes first and pulls by more than rounding. Then it gets a
    tiny pivot: the next Newton step runs along the null direction until it meets a breakpoint, which is a
    simplex exchange.
    """
    known = n_free
    for row in range(known, known + count):
        products, entries = gram[free[row]], factor[row]
        for column in range(known):
            entries[column] = products[free[column]]
    cholesky.forward_many(factor, known, count)
    for row in range(known, known + count):
        j, entries = free[row], factor[n_free]
        for column in range(known if row > n_free else 0):
            entries[column] = factor[row, column]
        for column in range(known, n_free):
            entries[column] = gram[j, free[column]]
        cholesky.forward(factor, known, n_free, entries)
        diagonal = gram[j, j] + l2 * terms[L2_WEIGHT, j]
        pivot = diagonal - cholesky.dot(entries, entries, n_free)
        dependent = pivot <= DEPENDENT * diagonal
        if dependent and (n_free > known or not _pulls_truly(terms, factor, free, n_free, j, l1, noise)):
            terms[SIDE, j] = 0
            continue
        entries[n_free] = np.sqrt(max(pivot, ROUNDING * diagonal))
        free[n_free] = j
        n_free += 1
        if dependent:
            for passed in range(row + 1, known + count):
                terms[SIDE, free[passed]] = 0
            break
    return n_free


@kernel()
def _hold(terms: Floats, factor: Floats, free: Indices, n_free: int, position: int, solved: Floats) -> int:
    terms[SIDE, free[position]] = 0
    cholesky.remove(factor, n_free, position, solved)
    for later in range(position, n_free - 1):
        free[later] = free[later + 1]
    return n_free - 1


@kernel()
def _breakpoint(terms: Floats, j: int, direction: float) -> float:
    """Where the segment of a free variable ends. Without an L1 weight, zero is no breakpoint."""
    bound = terms[UPPER, j] if direction > 0 else terms[LOWER, j]
    towards_zero = terms[L1_WEIGHT, j] > 0 and terms[SIDE, j] * direction < 0
    return 0.0 if towards_zero and terms[SIDE, j] * bound < 0 else float(bound)


@kernel()
def _descend(terms: Floats, factor: Floats, free: Indices, n_free: int, l1: float, weak: float) -> int:
    """Moves the free variables to their joint optimum, holding each that meets a breakpoint on the way.

    A pivot below the share `weak` of its diagonal serves one step, and its variable is then held where it
    stands. Left in the factor, it would magnify the errors of later pivots until the steps diverge.
    """
    beta = terms[BETA]
    solved, step, reach = np.empty(n_free), np.empty(n_free), np.empty(n_free)
    for position in range(n_free):
        j = free[position]
        solved[position] = terms[GRADIENT, j] - l1 * terms[L1_WEIGHT, j] * terms[SIDE, j]
    cholesky.forward(factor, 0, n_free, solved)
    while True:
        for position in range(n_free):
            step[position] = solved[position]
        cholesky.backward(factor, n_free, step)
        length = 1.0
        for position in range(n_free):
            j, direction = free[position], step[position]
            reach[position] = (
                (_breakpoint(terms, j, direction) - beta[j]) / direction if direction else np.inf
            )
            length = min(length, max(reach[position], 0.0))
        for position in range(n_free):
            beta[free[position]] += length * step[position]
            solved[position] *= 1 - length
        for position in range(n_free - 1, -1, -1):
            if reach[position] <= length * (1 + ROUNDING):
                beta[free[position]] = _breakpoint(terms, free[position], step[position])
                n_free = _hold(terms, factor, free, n_free, position, solved)
        if length == 1.0:
            last = n_free - 1
            if n_free and factor[last, last] ** 2 <= weak * terms[NORM, free[last]] ** 2:
                return _hold(terms, factor, free, n_free, last, solved)
            return n_free


@kernel()
def _nominate(
    terms: Floats, gradient: Floats, free: Indices, n_free: int, l1: float, noise: float, most: int
) -> int:
    """Puts the held variables that pull hardest after the free ones in `free`, and returns their number."""
    strengths, count = np.empty(most + 1), 0
    nominees = np.empty(most + 1, np.int64)
    for j in range(len(gradient)):
        threshold = l1 * terms[L1_WEIGHT, j]
        if terms[SIDE, j] != 0 or (terms[BETA, j] == 0 and abs(gradient[j]) <= threshold):
            continue
        force = pull(gradient[j], terms[BETA, j], threshold, terms[LOWER, j], terms[UPPER, j])
        if abs(force) > noise * terms[SENSITIVITY, j] and terms[NORM, j] > 0:
            strength, place = abs(force) / terms[NORM, j], count
            while place > 0 and strengths[place - 1] < strength:
                strengths[place], nominees[place] = strengths[place - 1], nominees[place - 1]
                place -= 1
            strengths[place], nominees[place] = strength, j
            count = min(count + 1, most)
    for place in range(count):
        j = free[n_free + place] = nominees[place]
        terms[SIDE, j] = np.sign(terms[BETA, j] if terms[BETA, j] else gradient[j])
    return count


@kernel()
def _refactor(gram: Floats, terms: Floats, factor: Floats, free: Indices, n_free: int, l2: float) -> int:
    """As l2 falls, free variables may come to depend on each other. Those are held where they stand."""
    if n_free > 64:
        hessian = np.empty((n_free, n_free))
        for row in range(n_free):
            for column in range(n_free):
                hessian[row, column] = gram[free[row], free[column]]
            hessian[row, row] += l2 * terms[L2_WEIGHT, free[row]]
        try:
            lower, independent = np.linalg.cholesky(hessian), True
            for row in range(n_free):
                independent &= lower[row, row] ** 2 > DEPENDENT * hessian[row, row]
                for column in range(row + 1):
                    factor[row, column] = lower[row, column]
            if independent:
                return n_free
        except Exception:  # singular, and numba can catch nothing narrower
            pass
    return _append(gram, terms, factor, free, int(np.int64(0)), n_free, 0.0, l2, np.inf)


@kernel()
def _excess(terms: Floats, free: Indices, l1: float, noise: float) -> float:
    """The largest force on a free variable, in multiples of its rounding error."""
    largest = 0.0
    for j in free:
        force = abs(terms[GRADIENT, j] - l1 * terms[L1_WEIGHT, j] * terms[SIDE, j])
        if force:
            largest = max(largest, force / (noise * terms[NORM, j]))
    return largest


@kernel(MATRIX, OUT_MATRIX, OUT_MATRIX, OUT_INDICES, INT, FLOAT, VECTOR, VECTOR, FLOAT, OUT_MATRIX)
def _solve_all(
    gram: Floats,
    terms: Floats,
    factor: Floats,
    free: Indices,
    n_free: int,
    factored_l2: float,
    l1: Floats,
    l2: Floats,
    y_norm: float,
    out: Floats,
) -> tuple[int, float]:
    """The factor of a larger l2 gives steps that fall short. It is kept while repeating them is cheaper."""
    size, beta, batch = out.shape[1], terms[BETA], 8
    for j in range(size):
        beta[j] = min(max(beta[j], terms[LOWER, j]), terms[UPPER, j])
    weak = DEPENDENT if size > FEW_VARIABLES else ROUNDING * size**2
    magnitude, earlier = 0.0, np.empty(size)
    for index in range(len(l1)):
        spare_rounds = n_free // FREE_PER_ROUND
        if l2[index] != factored_l2 and not (0 < l2[index] < factored_l2 and spare_rounds > 4):
            n_free, factored_l2 = _refactor(gram, terms, factor, free, n_free, l2[index]), l2[index]
        if index == 0 or l2[index] != l2[index - 1]:
            magnitude = _refresh_gradient(gram, terms, size, l2[index])
        if index > 1 and l1[index - 2] > l1[index - 1]:
            # Between knots the gradient is linear in l1, so most newcomers can be freed a round early.
            stride = min((l1[index - 1] - l1[index]) / (l1[index - 2] - l1[index - 1]), 1.0)
            expected = terms[GRADIENT, :size] + stride * (terms[GRADIENT, :size] - earlier)
            count = _nominate(
                terms, expected, free, n_free, l1[index], ROUNDING * (y_norm + magnitude), batch
            )
            n_free = _append(gram, terms, factor, free, n_free, count, l1[index], factored_l2, np.inf)
        earlier, idle, excess, crawling = terms[GRADIENT, :size].copy(), 0, np.inf, False
        # The objective falls with every round, so only rounding errors could reach this bound.
        for round_number in range(100 + 20 * size):
            if factored_l2 != l2[index] and (crawling or round_number > 4 * spare_rounds):
                n_free, factored_l2 = _refactor(gram, terms, factor, free, n_free, l2[index]), l2[index]
                idle = 0
            before = n_free
            n_free = _descend(terms, factor, free, n_free, l1[index], weak)
            for j in range(size if round_number == 0 or n_free < before else 0):
                terms[SENSITIVITY, j] = terms[NORM, j]
            magnitude = _refresh_gradient(gram, terms, size, l2[index])
            noise = ROUNDING * (y_norm + magnitude)
            batch = max(batch // 2, 4) if before - n_free > batch // 2 else min(2 * batch, 64)
            count = _nominate(terms, terms[GRADIENT, :size], free, n_free, l1[index], 2 * noise, batch)
            if count:
                n_free = _append(gram, terms, factor, free, n_free, count, l1[index], factored_l2, 2 * noise)
                excess = np.inf
                continue
            before_excess, excess = excess, _excess(terms, free[:n_free], l1[index], 4 * noise)
            idle += 1
            if excess <= 1 or (idle > 2 and factored_l2 == l2[index]):
                break
            crawling = idle > spare_rounds or excess * (excess / before_excess) ** (spare_rounds - idle) > 1
        for j in range(size):
            out[index, j] = beta[j]
    return n_free, factored_l2
