"""The active-set solver on wide data: it sees a few features, and one matrix product checks the others."""

import numpy as np

from ..arrays import Floats, Indices
from .active_set import BETA, L1_WEIGHT, L2_WEIGHT, LINEAR, LOWER, NORM, ROUNDING, SIDE, UPPER, ActiveSet
from .certificate import reference_gradient, worst_violations
from .descent import descend_path
from .design import GramDesign, RowDesign
from .dual_newton import newton_path
from .problem import Problem, Solutions
from .row_products import suits_row_products
from .screening import Screen, Verdict

# Checking several alphas costs little more than one, as the product is bound by reading the rows.
ALPHAS_PER_CHECK = 8
# Room for newcomers, as a number and as a share of the support.
SPARE_FEATURES, SPARE_SHARE = 100, 0.35
# Sparse rows are cheap to iterate on, and an elastic net needs a new factor at each alpha.
SPARSE_SUPPORT, ELASTIC_SUPPORT, DENSE_SUPPORT = 400, 1_000, 4_000
# A lasso's support is no larger than the count of rows, and iteration crawls as it nears that count.
FEW_ROWS = 2_500
# Below this support, a factor of the features is too cheap to trade for one of the rows.
DUAL_SUPPORT = 300
TALL_RATIO = 4


class WorkingSet:
    """An `ActiveSet` whose variables are `features`: all of them if the Gram matrix is at hand."""

    def __init__(self, problem: Problem, target: int) -> None:
        self.problem, self.target, self.design = problem, target, problem.design
        self.y_norm = float(np.sqrt(self.design.yty[target]))
        complete = isinstance(self.design, GramDesign)
        self.solver = ActiveSet(
            self.design.matrix if isinstance(self.design, GramDesign) else np.empty((0, 0))
        )
        self.features = np.arange(self.solver.size)
        self.outside = np.full(self.design.width, not complete)
        # Of dense rows, each variable's column of F: gathering one misses the cache at every cell.
        self._columns = np.empty(
            (0, len(self.design.root_weights) if isinstance(self.design, RowDesign) else 0)
        )
        self._describe(self.features, self.features)

    def admit(self, wanted: Indices) -> None:
        """Makes these distinct features variables, in the places of idle ones that are not wanted."""
        new = np.sort(wanted[self.outside[wanted]])
        if not len(new):
            return
        solver, size = self.solver, self.solver.size
        unwanted = np.ones(self.design.width, bool)
        unwanted[wanted] = False
        idle = (solver.terms[BETA, :size] == 0) & (solver.terms[SIDE, :size] == 0)
        vacant = np.flatnonzero(idle & unwanted[self.features])[: len(new)]
        self.outside[self.features[vacant]], self.outside[new] = True, False
        grown = size + len(new) - len(vacant)
        places = np.concatenate([vacant, np.arange(size, grown)])
        # Only the pages in use take memory, and growing copies them all, so room is made for a full lasso.
        rank = min(self.design.count, ELASTIC_SUPPORT)
        solver.reserve(max(grown, min(2 * SPARE_FEATURES + int(rank * (1 + SPARE_SHARE)), self.design.width)))
        solver.size, self.features = grown, np.concatenate([self.features, new[len(vacant) :]])
        self.features[places] = new
        solver.set_products(places, self._products(places, new))
        self._describe(places, new)

    def solve(self, alphas: Floats) -> Floats:
        """A row per alpha, and a column per variable."""
        return self.solver.solve(*self.problem.strengths(alphas), self.y_norm)

    def solutions(self, coefficients: Floats) -> Solutions:
        used = np.flatnonzero(coefficients.any(axis=0))
        used = used[np.argsort(self.features[used])]
        return Solutions(self.features[used], coefficients[:, used])

    def fitted(self, coefficients: Floats) -> Floats:
        assert isinstance(self.design, RowDesign)
        if self.design.sparse:
            return self.design.fitted(self.features, coefficients)
        return coefficients @ self._columns[: self.solver.size]

    def violations(self, alphas: Floats, coefficients: Floats, verdict: Verdict) -> Floats:
        """The worst at each passed alpha. The screen has shown that of all other features to be zero."""
        size, passed = self.solver.size, slice(verdict.passed)
        gradients = self.solver.terms[LINEAR, :size] - coefficients[passed] @ self.solver.gram[:size, :size]
        gradients, among = np.hstack([gradients, verdict.gradients]), np.append(self.features, verdict.close)
        return worst_violations(
            self.problem, gradients, np.arange(size), coefficients[passed], alphas[passed], among
        )

    def _products(self, places: Indices, new: Indices) -> Floats:
        design, size = self.design, self.solver.size
        assert isinstance(design, RowDesign)
        if design.sparse:
            return design.gram(new, self.features)
        if size > len(self._columns):
            # Only the pages in use take memory, so there is room to spare.
            columns = np.empty((min(max(4 * size, 2 * design.count), design.width), len(design.x)))
            columns[: len(self._columns)] = self._columns
            self._columns = columns
        design.gather(new, self._columns, places)
        return self._columns[places] @ self._columns[:size].T

    def _describe(self, places: Indices, features: Indices) -> None:
        problem, terms = self.problem, self.solver.terms
        terms[LINEAR, places] = self.design.xty[self.target, features]
        terms[L1_WEIGHT, places] = problem.l1_weights[features]
        terms[L2_WEIGHT, places] = problem.l2_weights[features]
        terms[LOWER, places], terms[UPPER, places] = problem.lower[features], problem.upper[features]
        terms[NORM, places] = self.design.norms[features]


def follow_path(
    problem: Problem, target: int, alphas: Floats, certified: bool = True, lead_in: int = 0
) -> Solutions:
    """Exact solutions at descending alphas, each started from the one before.

    The first `lead_in` alphas only lead to the others, and may be left out.
    """
    working = WorkingSet(problem, target)
    design = problem.design
    if not isinstance(design, RowDesign):
        return working.solutions(working.solve(alphas))

    l1, l2 = problem.strengths(alphas)
    screen, reference = Screen(problem), reference_gradient(problem, target) if certified else 1.0
    support = np.flatnonzero((problem.lower > 0) | (problem.upper < 0))
    latest = Solutions(support, np.clip(0, problem.lower[support], problem.upper[support])[None])
    urgency = screen.first_urgency(target, l1)
    parts: list[Solutions] = []
    done, stalls, dual = 0, 0, suits_row_products(problem, l2)
    while done < len(alphas):
        if len(latest.features) > _support_limit(design, l2, dual):
            start = latest.dense(design.width)[-1]
            if not dual:
                # With many more rows than columns, descent converges as fast from afar.
                first = max(done, lead_in) if design.count > TALL_RATIO * design.width else done
                parts.append(descend_path(problem, target, alphas[first:], start))
                break
            solved = newton_path(problem, target, alphas[done:], start)
            parts, done, dual = parts + solved, done + len(solved), False
            # The working set can go on from where it stood, but descent needs the nearest start.
            if solved and len(solved[-1].features) > _support_limit(design, l2, dual):
                latest = solved[-1]
            continue
        # While a check keeps failing at its first alpha, no variable is given up, so the search must end.
        kept = working.features if stalls > 1 else latest.features
        urgency[kept] = -np.inf
        count = min(SPARE_FEATURES + int(len(latest.features) * SPARE_SHARE), design.width - len(kept))
        working.admit(np.concatenate([kept, np.argpartition(-urgency, count - 1)[:count]]))

        batch = slice(done, done + ALPHAS_PER_CHECK)
        coefficients = working.solve(alphas[batch])
        noise = 4 * ROUNDING * (working.y_norm + np.abs(coefficients) @ design.norms[working.features])
        residuals = design.targets[target] - working.fitted(coefficients)
        verdict = screen.judge(residuals, l1[batch], noise, working.outside)
        latest, urgency, passed = working.solutions(coefficients), verdict.urgency, verdict.passed
        if passed:
            kkt = working.violations(alphas[batch], coefficients, verdict) / reference if certified else None
            parts.append(Solutions(latest.features, latest.coefficients[:passed], kkt=kkt))
        done, stalls = done + passed, 0 if passed else stalls + 1
    return Solutions.join(parts)


def _support_limit(design: RowDesign, l2: Floats, dual: bool) -> int:
    """Past it, a factor of the features costs more than working on the rows."""
    if dual:
        # A lasso has more features in use than rows only if bounds hold most of them.
        return max(DUAL_SUPPORT if l2.any() else ELASTIC_SUPPORT, len(design.x) * 3 // 2)
    if l2.any():
        return SPARSE_SUPPORT if design.sparse else ELASTIC_SUPPORT
    return SPARSE_SUPPORT if design.sparse and design.count > FEW_ROWS else DENSE_SUPPORT
