"""The one entry to the solvers, for a single fit, a path, a fold or an update."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..errors import Invalid
from .certificate import certify
from .constrained import solve_constrained
from .descent import descend_path
from .design import RowDesign
from .dual_ridge import RowSpectrum, coefficients_at, row_products, row_spectrum_of
from .krylov import krylov_ridge
from .least_squares import least_squares
from .problem import Problem, Solutions
from .ridge import Spectrum, spectrum_of
from .routes import is_damped, is_uniform_ridge, iteration_steps, suits_dual
from .ties import Duplicates, find_duplicates, perturb_penalty
from .tridiagonal import Tridiagonal, suits_tridiagonal
from .working_set import follow_path

# A wide problem is led down to its first alpha in steps of this ratio, so that the working set stays small.
LEAD_IN_RATIO = 0.8
MAX_LEAD_IN = 40
# An iterated ridge solution stands only with this certificate. Its error is about that over the damping.
ITERATED_KKT = 1e-13
CANONICAL_KKT = 1e-12
CERTIFIED_DAMPING, FOLD_DAMPING = 1e-5, 1e-10


class Solver:
    def __init__(self, problem: Problem, *, certified: bool = True) -> None:
        """Without `certified`, solutions may lack `kkt` and their last digits, which folds do not need."""
        self.problem, self.certified = problem, certified

    @cached_property
    def spectrum(self) -> Spectrum:
        return spectrum_of(self.problem)

    @cached_property
    def row_spectrum(self) -> RowSpectrum | None:
        """Of few sparse rows, whose factor would be dense and far larger than they are."""
        design = self.problem.design
        if isinstance(design, RowDesign) and design.sparse and suits_dual(design, self.problem.objective):
            return row_spectrum_of(self.problem, self._row_products)
        return None

    @property
    def is_plain_ridge(self) -> bool:
        objective = self.problem.objective
        return objective.l1_share == 0 and not objective.restricted and self.problem.design.can_factor

    def solve(self, target: int, alphas: Floats) -> Solutions:
        """The solutions at descending alphas, refitted if the objective says `relax`."""
        solutions = self.penalised(target, alphas)
        return self.relax(target, solutions) if self.problem.objective.relax else solutions

    def penalised(self, target: int, alphas: Floats) -> Solutions:
        problem = self.problem
        _check_range(problem, float(alphas[0]))
        if problem.objective.constraints is not None:
            solutions = solve_constrained(problem, target, alphas, self.certified)
        elif problem.objective.restricted:
            solutions = self._follow(target, alphas)
        else:
            positive = alphas[alphas > 0]
            parts = [self._unrestricted(target, positive)] if len(positive) else []
            if len(positive) < len(alphas):
                parts += [self._unpenalised(target)] * (len(alphas) - len(positive))
            solutions = Solutions.join(parts)
        return (
            replace(solutions, kkt=certify(problem, target, alphas, solutions))
            if self.certified
            else solutions
        )

    def relax(self, target: int, selections: Solutions) -> Solutions:
        """Refits each selection without the penalty. The certificate is the worse of the two steps'."""
        parts: list[Solutions] = []
        chosen = selections.coefficients != 0
        for row, selected in enumerate(chosen):
            if row and (selected == chosen[row - 1]).all():
                parts.append(parts[-1])
                continue
            features = selections.features[selected]
            refit = Solver(self.problem.subset(features), certified=self.certified).penalised(
                target, np.zeros(1)
            )
            parts.append(replace(refit, features=features[refit.features]))
        refits = Solutions.join(parts)
        if refits.kkt is None or selections.kkt is None:
            return refits
        return replace(refits, kkt=np.maximum(refits.kkt, selections.kkt))

    def break_ties(self, solutions: Solutions) -> Solutions:
        """Return the canonical one among a lasso's equally good solutions."""
        return solutions if self._duplicates is None else self._duplicates.consolidate_coefficients(solutions)

    @cached_property
    def _duplicates(self) -> Duplicates | None:
        return find_duplicates(self.problem) if self.problem.objective.l1_share == 1 else None

    def alpha_max(self, target: int) -> float:
        """The least alpha at which the L1 penalty holds every penalised coefficient as near zero as it can.

        Linear constraints are left aside: with them there may be no such alpha.
        """
        problem, design = self.problem, self.problem.design
        penalised = problem.l1_weights > 0
        rest = np.clip(0, problem.lower, problem.upper)
        gradient = design.xty[target]
        if rest.any() or not penalised.all():
            lower, upper = np.where(penalised, rest, problem.lower), np.where(penalised, rest, problem.upper)
            pinned = Problem(design, replace(problem.objective, lower=lower, upper=upper, constraints=None))
            start = follow_path(pinned, target, np.zeros(1))
            gradient = design.gradients(start.features, start.coefficients, target)[0]
            # Where the unpenalised features fit every row, what is left of the gradient is rounding.
            size = np.sqrt(design.yty[target]) + np.abs(start.coefficients[0]) @ design.norms[start.features]
            gradient[np.abs(gradient) <= 1e-13 * size * design.norms] = 0
        upward = gradient * ((problem.upper > rest) & (rest >= 0))
        downward = -gradient * ((problem.lower < rest) & (rest <= 0))
        pulls = np.maximum(upward, downward)[penalised] / problem.l1_weights[penalised]
        return float(pulls.max(initial=0) / (design.weight * problem.objective.l1_share)) + 0.0

    def _unrestricted(self, target: int, alphas: Floats) -> Solutions:
        if self.problem.objective.l1_share == 0:
            return self._ridge(target, alphas)
        return self._follow(target, alphas)

    def _ridge(self, target: int, alphas: Floats) -> Solutions:
        """A decomposition pays only if it serves many alphas, as it does in a search."""
        problem, l2 = self.problem, self.problem.strengths(alphas)[1]
        if self.certified and len(l2) == 1 and suits_dual(problem.design, problem.objective):
            found = coefficients_at(problem, self._row_products, target, l2[0])
            if found is not None:
                return Solutions.of(found)
        if self.row_spectrum is not None:
            return Solutions.of(self.row_spectrum.solve(target, l2))
        if (iterated := self._iterated(target, alphas)) is not None:
            return iterated
        if self._tridiagonal and (found := self._tridiagonal.solve(target, l2)) is not None:
            return Solutions.of(found)
        if self.is_plain_ridge:
            return Solutions.of(self.spectrum.solve(target, l2))
        return descend_path(problem, target, alphas, np.zeros(problem.design.width))

    def _iterated(self, target: int, alphas: Floats) -> Solutions | None:
        """Ridge by iteration, where that is both cheaper than a decomposition and as exact."""
        problem, l2 = self.problem, self.problem.strengths(alphas)[1]
        # A path needs the spectrum for its degrees of freedom anyway.
        decomposed = "spectrum" in vars(self) or (self.certified and len(l2) > 1 and self.is_plain_ridge)
        if decomposed or vars(self).get("_tridiagonal") or not is_uniform_ridge(problem.objective):
            return None
        # Conjugate gradients on the rows can be preconditioned, which a basis for many alphas cannot.
        alone = len(l2) == 1 and isinstance(problem.design, RowDesign)
        steps = iteration_steps(problem.design, preconditioned=alone)
        if not steps or not is_damped(problem, l2[-1], CERTIFIED_DAMPING if self.certified else FOLD_DAMPING):
            return None
        if alone:
            if not self.is_plain_ridge:
                return None
            solutions = descend_path(problem, target, alphas, np.zeros(problem.design.width))
        elif (found := krylov_ridge(problem, target, l2, steps)) is not None:
            solutions = Solutions.of(found)
        else:
            return None
        kkt = certify(problem, target, alphas, solutions)
        return replace(solutions, kkt=kkt) if kkt.max() <= ITERATED_KKT else None

    @cached_property
    def _tridiagonal(self) -> Tridiagonal | None:
        wanted = not (self.certified or "spectrum" in vars(self)) and is_uniform_ridge(self.problem.objective)
        return Tridiagonal(self.problem) if wanted and suits_tridiagonal(self.problem) else None

    @cached_property
    def _row_products(self) -> Floats:
        return row_products(self.problem)

    def _unpenalised(self, target: int) -> Solutions:
        if self.problem.design.can_factor:
            return Solutions.of(
                least_squares(self.problem, rough=not self.certified).coefficients[target, None]
            )
        return descend_path(self.problem, target, np.zeros(1), np.zeros(self.problem.design.width))

    def _solve_on_canonical_support(self, target: int, alphas: Floats) -> Solutions | None:
        """Solve exactly on the features that the perturbed lasso selects. None if that is no optimum."""
        if (perturbed := perturb_penalty(self.problem)) is None:
            return None
        features = Solver(perturbed, certified=False).penalised(target, alphas).features
        if not len(features):
            return None
        on_support = follow_path(self.problem.subset(features), target, alphas, certified=False)
        solutions = self.break_ties(Solutions(features[on_support.features], on_support.coefficients))
        kkt = certify(self.problem, target, alphas, solutions)
        return replace(solutions, kkt=kkt) if kkt.max() <= CANONICAL_KKT else None

    def _follow(self, target: int, alphas: Floats) -> Solutions:
        is_final_fit = self.certified and len(alphas) == 1 and alphas[0] > 0
        if is_final_fit and (canonical := self._solve_on_canonical_support(target, alphas)):
            return canonical
        lead_in = np.zeros(0)
        if isinstance(self.problem.design, RowDesign) and self.problem.objective.l1_share > 0:
            lead_in = self.alpha_max(target) * LEAD_IN_RATIO ** np.arange(1, MAX_LEAD_IN)
            lead_in = lead_in[lead_in > alphas[0]]
        path = follow_path(
            self.problem, target, np.concatenate([lead_in, alphas]), self.certified, len(lead_in)
        )
        rows = slice(-len(alphas), None)
        used = path.coefficients[rows].any(axis=0)
        kkt = None if path.kkt is None else path.kkt[rows]
        solutions = Solutions(path.features[used], path.coefficients[rows, used], kkt=kkt)
        return self.break_ties(solutions)


def _check_range(problem: Problem, alpha: float) -> None:
    """An infinite penalty would turn gradients into NaN, on which no search ends."""
    heaviest = max(problem.l1_weights.max(initial=1), problem.l2_weights.max(initial=1))
    if alpha * max(problem.design.weight, 1) * float(heaviest) > 1e300:
        raise Invalid(
            "out_of_range", "`alpha` times the weights and `penalty_factors` is too large to hold. Lower it."
        )
