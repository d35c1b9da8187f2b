"""Linear constraints, solved for some of the variables as the simplex method does.

The variables z are the coefficients and then a slack s = Aβ for each constraint, so that [A, −I] z = 0.
The tableau T says the same with a unit column for each basic variable: moving another variable j by 1
moves the basic ones by −T[:, j].
"""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Indices, Mask
from .active_set import ROUNDING
from .compensated import combine_rows
from .jit import INT, OUT_MATRIX, kernel
from .problem import Constraints

# A difference below this share of its terms is taken for zero. Unlike a threshold, that holds in any units.
CANCELLED = 1e-11
# A constraint holds but for rounding if its residual is below this share of its terms.
RESIDUAL = 16 * ROUNDING
# How much more than itself, in their scales, a free variable may move a basic one.
LEVERAGE = 4.0
# A variable without curvature counts as this much lighter than the other terms of its constraints.
WEIGHTLESS = 1e-6
PIVOTS_PER_REBUILD = 20


class Tableau:
    """Also holds a point z, which starts with each variable as near zero as its range allows."""

    def __init__(self, constraints: Constraints, lower: Floats, upper: Floats) -> None:
        count, self.width = constraints.matrix.shape
        self.links = np.ascontiguousarray(np.hstack([constraints.matrix, -np.eye(count)]))
        self._transposed = np.ascontiguousarray(self.links.T)
        self._magnitudes = np.abs(self.links)
        self.lower, self.upper = np.append(lower, constraints.low), np.append(upper, constraints.high)
        self.values = np.clip(0, self.lower, self.upper)
        # Only a pathological problem takes so many.
        self.most_steps = 200 + 20 * len(self.values)
        # For `_break_tie`: the imagined distance of each variable from its breakpoint, in its scale.
        self._uneven = np.random.default_rng(0).uniform(1, 2, count)
        self._room: Floats | None = None
        self._reset()

    def set_scales(self, sizes: Floats) -> None:
        """`sizes` say how heavy a unit of each coefficient is, which may be not at all.

        `scales` then give every variable a unit, and `weights` rank the variables for the basis.
        """
        matrix, scales = np.abs(self.links[:, : self.width]), np.where(sizes > 0, sizes, np.inf)
        # A weightless coefficient takes its unit from those that it is tied to, if need be through others.
        while True:
            lengths = np.linalg.norm(matrix / scales, axis=1)
            unknown = np.flatnonzero(np.isinf(scales))
            ties = matrix[np.ix_(lengths > 0, unknown)] / lengths[lengths > 0, None]
            if not ties.any():
                break
            scales[unknown] = ties.min(axis=0, where=ties > 0, initial=np.inf)
        scales[unknown] = 1
        lengths = np.linalg.norm(matrix / scales, axis=1)
        # A slack counts as lighter than its terms, so that it is basic whenever it is free.
        self.scales = np.append(scales, 0.1 / np.where(lengths > 0, lengths, 1))
        self.sizes = np.append(sizes, np.zeros(len(lengths)))
        self.weights = np.where(self.sizes > 0, self.scales, WEIGHTLESS * self.scales)

    def joint_sizes(self, free: Indices) -> Floats:
        """How heavy a unit of each free variable is, together with the basic ones that follow it."""
        followers = np.linalg.norm(self.entries[:, free] * self.sizes[self.basis, None], axis=0)
        sizes = np.hypot(self.sizes[free], followers)
        return np.where(sizes > 0, sizes, self.weights[free])

    def advance(
        self, free: Indices, step: Floats, floors: Floats, ceilings: Floats
    ) -> tuple[int, Floats, float] | None:
        """Takes the step, or as much of it as the segments allow, and holds the variable that stops it.

        Returns the place of the one that is no longer free, the normal of the new wall, and the share taken.
        """
        values = self.values
        entries, movers = self.entries[:, free], np.append(free, self.basis)
        following = -entries @ step
        following[np.abs(following) <= ROUNDING * (np.abs(entries) @ np.abs(step))] = 0
        steps = np.append(step, following)
        ends = np.where(steps > 0, ceilings[movers], floors[movers])
        with np.errstate(over="ignore"):
            reach = np.divide(ends - values[movers], steps, out=np.full(len(steps), np.inf), where=steps != 0)
        length = float(np.clip(reach.min(), 0, 1))
        values[movers] = np.clip(values[movers] + length * steps, floors[movers], ceilings[movers])
        if length > 0:
            self._room = None
        if length == 1:
            return None
        stopped = reach <= length * (1 + ROUNDING)
        values[movers[stopped]] = ends[stopped]
        paces = np.abs(steps) * self.scales[movers]
        first = int(np.argmax(stopped * paces)) if length else self._break_tie(movers, paces, stopped)
        if first < len(free):
            return first, (np.arange(len(free)) == first).astype(float), length
        normal = entries[first - len(free)]
        place = int(np.argmax(np.abs(normal) / self.scales[free]))
        self.pivot(first - len(free), free[place])
        return place, normal, length

    def _break_tie(self, movers: Indices, paces: Floats, stopped: Mask) -> int:
        """At a degenerate corner, which would stop first if the basic variables had a little room.

        The objective then falls with each exchange in that imagined problem, so no basis comes back.
        """
        if self._room is None:
            self._room = np.zeros(len(self.values))
            self._room[self.basis] = self._uneven
        tied = np.flatnonzero(stopped)
        times = self._room[movers[tied]] / paces[tied]
        gains = times.min() * np.where(stopped, -paces, paces)
        self._room[movers] = np.maximum(self._room[movers] + gains, 0)
        first = int(tied[np.lexsort((-paces[tied], times))[0]])
        self._room[movers[first]] = 0
        return first

    def pivot(self, row: int, variable: int) -> None:
        """Makes the variable basic, in place of this row's."""
        _eliminate(self.entries, row, variable)
        self.basis[row] = variable
        self._pivots += 1

    def balance(self, free: Indices) -> bool:
        """Exchanges basic variables with `free` ones, in place, until the lightest are basic.

        A heavy basic variable would swamp the curvature of all the light ones that move it.
        Returns whether the basis changed.
        """
        before = self._pivots
        while len(free):
            leverage = np.abs(self.entries[:, free]) * self.weights[self.basis, None] / self.weights[free]
            row, place = divmod(int(leverage.argmax()), len(free))
            if not leverage[row, place] > LEVERAGE:
                break
            entering, free[place] = free[place], self.basis[row]
            self.pivot(row, entering)
        return self._pivots > before

    def _rebuild(self) -> None:
        """Solves for the same basis anew, once pivots have had time to pile up rounding errors."""
        wanted = self.basis
        self._reset()
        vacant = ~np.isin(self.basis, wanted)
        for variable in wanted[wanted < self.width]:
            sizes = np.abs(self.entries[:, variable]) * self.scales[self.basis] * vacant
            if sizes.any():
                self.pivot(int(sizes.argmax()), variable)
                vacant[sizes.argmax()] = False

    def restore(self, harmless: float = np.inf) -> Floats:
        """Sets the basic variables from the others. Returns the size of the terms that make up each.

        A constraint that holds but for rounding keeps its residual if mending it would jolt a heavy variable
        by more than is `harmless`. Else each exchange would round the problem anew, and undo progress.
        """
        if self._pivots > PIVOTS_PER_REBUILD + 3 * len(self.basis):
            self._rebuild()
        values, inverse = self.values, self.entries[:, self.width :]
        kept = combine_rows(values, self._transposed)[0]
        jolts = np.abs(kept) * (self.sizes[self.basis] @ np.abs(inverse))
        kept *= (jolts > harmless) & (np.abs(kept) <= RESIDUAL * self._terms())
        values[self.basis] = 0
        used = np.flatnonzero(values)
        values[self.basis] = -self.entries[:, used] @ values[used] - inverse @ kept
        residuals, remainders = combine_rows(values, self._transposed)
        values[self.basis] += inverse @ (residuals - kept + remainders)
        return np.asarray(np.abs(inverse) @ self._terms())

    def snap(self, snapped: Callable[[Floats], Floats]) -> None:
        """Gives the basic variables their `snapped` values, as if constraints had been rounded differently.

        Each takes the difference from the constraint that feels it least, and later ones leave it be.
        """
        inverse, sizes = self.entries[:, self.width :].copy(), self._terms()
        basic, waiting = self.values[self.basis], np.ones(len(self.basis), bool)
        while (shifts := (snapped(basic) - basic) * waiting).any():
            row = int(np.argmax(shifts != 0))
            terms, waiting[row] = np.abs(inverse[row]) * sizes, False
            if abs(shifts[row]) <= CANCELLED * terms.max():
                column = int(terms.argmax())
                basic += shifts[row] * (inverse[:, column] / inverse[row, column])
                _eliminate(inverse, row, column)
                inverse[row] = 0
        self.values[self.basis] = snapped(basic)

    def _terms(self) -> Floats:
        return np.asarray(self._magnitudes @ np.abs(self.values))

    def multipliers(self, forces: Floats) -> Floats:
        """The λ for which forces − λ · links vanishes on the basic variables."""
        return np.asarray(-forces[self.basis] @ self.entries[:, self.width :])

    def _reset(self) -> None:
        self.entries, self._pivots = -self.links, 0
        self.basis = self.width + np.arange(len(self.links))


@kernel(OUT_MATRIX, INT, INT, reorder=False)
def _eliminate(entries: Floats, row: int, column: int) -> None:
    source = entries[row] / entries[row, column]
    for other in range(len(entries)):
        target = entries[other]
        factor = target[column]
        for j in range(len(source) if factor else 0):
            difference = target[j] - factor * source[j]
            target[j] = difference if abs(difference) > CANCELLED * abs(target[j]) else 0.0
    entries[row] = source
