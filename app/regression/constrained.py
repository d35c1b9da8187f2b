"""Linear constraints: a primal active-set method that eliminates them, and so never breaks one.

A variable is basic, and follows the others through the tableau; or held at a breakpoint (zero or a bound);
or free in a segment between two. A basic variable that meets a breakpoint changes places with a free one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..errors import Invalid
from .active_set import ROUNDING
from .certificate import certify_constrained
from .compensated import combine_rows, two_sum
from .constraints import make_feasible, unsettled
from .design import spread
from .face import Face
from .problem import Problem, Solutions
from .tableau import Tableau

FIRST_BATCH = 8
# Rounds in which nothing moves, before variables are freed singly and by chance, which cannot cycle.
PATIENCE = 8
# The search ends after so many rounds that gain nothing, unless a pull exceeds its rounding by this factor.
IDLE_ROUNDS, CLEAR_PULL = 3, 1e3
# A round gains something if the strongest pull falls to this share of the least so far.
GAIN = 0.95


def solve_constrained(problem: Problem, target: int, alphas: Floats, certified: bool) -> Solutions:
    method, parts = _Elimination(problem, target, alphas[0]), []
    for alpha in alphas:
        solution, remainders = method.solve(alpha)
        if certified:
            solution = replace(
                solution, kkt=certify_constrained(problem, target, alpha, solution, remainders)
            )
        parts.append(solution)
    return Solutions.join(parts)


class _Prices(NamedTuple):
    forces: Floats  # how fast the objective falls as each variable rises, and the basic ones follow
    terms: Floats  # the size of the terms in a variable's own gradient
    own_noise: Floats  # the rounding error of that gradient
    noise: Floats  # the same, with what the basic variables add to it
    multipliers: tuple[Floats, Floats]  # rounded, and the remainders


class _Elimination:
    def __init__(self, problem: Problem, target: int, alpha: float) -> None:
        constraints, design = problem.objective.constraints, problem.design
        assert constraints is not None
        self.problem, self.constraints, self.width = problem, constraints, design.width
        self.tableau, self.chance = (
            Tableau(constraints, problem.lower, problem.upper),
            np.random.default_rng(0),
        )
        self.gram = np.pad(design.gram(*[np.arange(self.width)] * 2), (0, len(constraints.low)))
        self.linear, self.norms = self._padded(design.xty[target]), self._padded(design.norms)
        self.y_norm = np.sqrt(design.yty[target])
        self.values, self.lower, self.upper = self.tableau.values, self.tableau.lower, self.tableau.upper
        self._set_alpha(alpha)
        if make_feasible(self.tableau) is not None:
            raise Invalid("infeasible", "No coefficients meet the `constraints` and bounds. Loosen them.")
        # The sign of the segment in which each variable lies, or into which it would move.
        self.sides = np.where((self.values < 0) | (self.upper <= 0), -1.0, 1.0)

    def solve(self, alpha: float) -> tuple[Solutions, Floats]:
        """The solution, started from the last, and what rounding took from its multipliers."""
        self._set_alpha(alpha)
        batch, stalls, idle, arrived, least = FIRST_BATCH, 0, 0, True, np.inf
        for _ in range(self.tableau.most_steps):
            self._settle()
            forces, _, own_noise, noise, _ = prices = self._price(turning=True)
            floors, ceilings = self._segments()
            inside = (self.values > floors) & (self.values < ceilings)
            inside[self.tableau.basis] = False
            movable = self._movable(forces)
            pulling = movable & (np.abs(forces) > noise)
            # A pull that may be the rounding of heavier basic variables is looked at again without them.
            candidates = pulling if pulling.any() else movable & (np.abs(forces) > 4 * own_noise)
            # The largest ratio of a pull to its noise, which may be zero.
            strongest = 1 / (noise[pulling] / np.abs(forces[pulling]) + ROUNDING).min(initial=np.inf)
            if 0 < strongest < GAIN * least:
                idle, least = 0, strongest
            if idle >= IDLE_ROUNDS and strongest > CLEAR_PULL:
                # A pull far above rounding is left, so the rounds were idle at a degenerate corner.
                idle, stalls = 0, max(stalls, PATIENCE + 1)
            if not candidates.any() or idle >= IDLE_ROUNDS:
                return self._solution(*self._multipliers(prices))
            entering = np.flatnonzero(candidates & ~inside)
            entering = entering[np.argsort(-np.abs(forces[entering]) / self.tableau.scales[entering])]
            if pulling[inside].any() and (stalls > PATIENCE or not arrived):
                # Forces on held variables are a sure guide only once the free ones are at rest.
                entering = entering[:0]
            elif stalls > PATIENCE:
                entering = self.chance.permutation(entering[:FIRST_BATCH])[:1]
            entering, before = entering[: None if idle else batch], self.values.copy()
            stops, arrived = self._descend(
                np.append(np.flatnonzero(inside), entering), prices, floors, ceilings
            )
            entered = (self.values != before)[entering].any()
            stalls = 0 if entered else stalls + 1
            idle = 0 if entered and pulling.any() else idle
            if not pulling.any() or not (stops or entered):
                idle += 1
            batch = max(batch // 2, FIRST_BATCH) if stops > batch // 2 else 2 * batch
        raise unsettled()

    def _set_alpha(self, alpha: float) -> None:
        problem = self.problem
        (l1,), (l2,) = problem.strengths(np.array([alpha]))
        self.thresholds = self._padded(l1 * problem.l1_weights)
        self.ridge = self._padded(l2 * problem.l2_weights)
        self.tableau.set_scales(np.sqrt(self.norms**2 + self.ridge)[: self.width])

    def _segments(self) -> tuple[Floats, Floats]:
        """Without an L1 weight, zero is no breakpoint."""
        kinked = self.thresholds > 0
        floors = np.where(kinked & (self.sides > 0), np.maximum(self.lower, 0), self.lower)
        return floors, np.where(kinked & (self.sides < 0), np.minimum(self.upper, 0), self.upper)

    def _movable(self, forces: Floats) -> Mask:
        floors, ceilings = self._segments()
        return np.asarray(np.where(forces > 0, self.values < ceilings, self.values > floors))

    def _settle(self) -> None:
        """Recomputes the basic variables. One that is at a breakpoint but for rounding is put on it."""
        tableau = self.tableau
        harmless = ROUNDING * self._fit_size()
        rounding, basis = ROUNDING * tableau.restore(harmless), tableau.basis
        floors, ceilings = (ends[basis] for ends in self._segments())

        # What is rounding beside its terms may yet matter to a heavy variable, whose value is then kept.
        margin = np.minimum(rounding, harmless / tableau.weights[basis])

        def snapped(basic: Floats) -> Floats:
            basic = np.where(np.abs(basic) <= margin, 0, basic)
            basic = np.where(basic <= floors + margin, floors, basic)
            return np.where(basic >= ceilings - margin, ceilings, basic)

        tableau.snap(snapped)

    def _fit_size(self) -> float:
        """A bound on the terms of the residual y − Fβ."""
        return float(self.y_norm + np.abs(self.values) @ self.norms)

    def _price(self, turning: bool) -> _Prices:
        """With `turning`, each variable that is held at zero first turns to the side that it is pulled to."""
        tableau, values, basis = self.tableau, self.values, self.tableau.basis
        support = np.flatnonzero(values[: self.width])
        shrinkage = self.ridge * values
        gradient = self.linear - values[support] @ self.gram[support] - shrinkage
        rough = tableau.multipliers(gradient - self.thresholds * self.sides)
        push, remainder = combine_rows(rough, tableau.links)
        # The penalty and the push may dwarf the gradient, so they cancel each other first.
        gradient -= remainder
        fine = tableau.multipliers(gradient - (push + self.thresholds * self.sides))
        correction = fine @ tableau.links
        gradient -= correction
        resting = (values == 0) & turning
        resting[basis] = False
        rising = (self.lower >= 0) | ((gradient > push) & (self.upper > 0))
        self.sides[resting] = np.where(rising, 1.0, -1.0)[resting]
        forces = gradient - (push + self.thresholds * self.sides)
        forces[basis] = 0
        terms = self.norms * self._fit_size() + np.abs(shrinkage)
        own_noise = 2 * ROUNDING * (terms + np.abs(remainder) + np.abs(correction))
        rows = np.flatnonzero(basis < self.width)
        noise = own_noise + own_noise[basis[rows]] @ np.abs(tableau.entries[rows])
        return _Prices(forces, terms, own_noise, noise, two_sum(rough, fine))

    def _multipliers(self, prices: _Prices) -> tuple[Floats, Floats]:
        """Takes them from the variables whose gradients have the least rounding, and moves nothing.

        The rounding of a heavy variable's gradient, passed on by a multiplier, would swamp a light one's.
        """
        tableau = self.tableau
        tableau.set_scales(prices.terms[: self.width])
        for _ in range(len(self.values)):
            swamped = self._movable(prices.forces) & (np.abs(prices.forces) > prices.own_noise)
            if not tableau.balance(np.flatnonzero(swamped)):
                break
            prices = self._price(turning=True)
        return prices.multipliers

    def _descend(self, free: Indices, prices: _Prices, floors: Floats, ceilings: Floats) -> tuple[int, bool]:
        """Moves the free variables to their joint optimum.

        Returns how many met a breakpoint on the way, and whether the others are known to have arrived.
        """
        forces, _, _, noise, _ = self._price(turning=False) if self.tableau.balance(free) else prices
        scales = self.tableau.joint_sizes(free)
        hessian = self._hessian(free)
        hessian /= scales
        hessian /= scales[:, None]
        face = Face(hessian, forces[free] / scales, noise[free] / scales)
        # A variable that rests as it depends on the others may no longer do so once one of them is held.
        complete = len(face.moving) == len(free)
        free, scales = free[face.moving], scales[face.moving]
        places = np.arange(len(free))
        while len(places) and (step := face.step()) is not None:
            stop = self.tableau.advance(free[places], (step / scales)[places], floors, ceilings)
            if stop is None:
                return len(free) - len(places), complete or len(places) == len(free)
            place, normal, travelled = stop
            face.bar(spread(places, normal, len(free)) / scales, travelled)
            places = np.delete(places, place)
        return len(free) - len(places), False

    def _hessian(self, free: Indices) -> Floats:
        """ZᵀHZ, where a column of Z moves one free variable, and the basic ones with it."""
        rows = np.flatnonzero(self.tableau.basis < self.width)
        basic, entries = self.tableau.basis[rows], self.tableau.entries[np.ix_(rows, free)]
        hessian, products = self.gram[np.ix_(free, free)], self.gram[basic]
        hessian[np.diag_indices(len(free))] += self.ridge[free]
        half = (products[:, basic] + np.diag(self.ridge[basic])) @ entries / 2 - products[:, free]
        hessian += np.vstack([entries, half]).T @ np.vstack([half, entries])
        return np.asarray(hessian)

    def _solution(self, multipliers: Floats, remainders: Floats) -> tuple[Solutions, Floats]:
        slacks, constraints = self.values[self.width :], self.constraints
        binding: Mask = slacks == np.where(multipliers > 0, constraints.high, constraints.low)
        multipliers = np.where(binding, multipliers, 0)
        beta = np.where(self._traces(multipliers), 0, self.values)[None, : self.width] + 0.0
        return Solutions.of(beta, multipliers[None]), remainders * binding

    def _traces(self, multipliers: Floats) -> Mask:
        """Coefficients that only their penalty acts on, and that the rounding of a step has left off zero."""
        sizes = np.abs(self.values) * self.tableau.scales
        alone = (self.norms == 0) & (np.abs(multipliers) @ np.abs(self.tableau.links) == 0)
        drawn = (self.ridge + self.thresholds > 0) & (self.lower <= 0) & (self.upper >= 0)
        return np.asarray(alone & drawn & (sizes <= ROUNDING * sizes.max()))

    def _padded(self, values: Floats) -> Floats:
        """With a zero for each slack."""
        return np.append(values, np.zeros(len(self.constraints.low)))
