"""Whether any feature outside a working set should enter, and which will be next.

Gradients are first estimated, with a bound on their error. Only those too close to call are computed exactly.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Indices, Mask, Matrix
from .design import RowDesign
from .problem import Problem


@dataclass(frozen=True)
class Verdict:
    passed: int  # how many leading solutions no outside feature could improve
    close: Indices  # the outside features that may be at their thresholds in those solutions
    gradients: Floats  # theirs, exactly: a row per passed solution
    urgency: Floats  # for every feature, how near it comes to entering at the solutions still to find


class Screen:
    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.design, RowDesign)
        self.problem, self.design = problem, problem.design
        self._units = np.ones(self.design.width) if self.design.sparse else self.design.tiles.norms
        self._error = 0.0 if self.design.sparse else self.design.tiles.error
        # A feature enters when cosine · length / l1 passes its barrier.
        self._barriers = np.where(self.design.usable, problem.l1_weights / self._units, np.inf)

    def judge(self, residuals: Floats, l1: Floats, noise: Floats, outside: Mask) -> Verdict:
        """There is a row of `residuals` per solution. A pull within `noise` times the norm is rounding."""
        problem, design = self.problem, self.design
        cosines, lengths = self._estimate(residuals)
        pulls = self._allowed(cosines, slice(None))
        if l1.all():
            peaks = self._peaks(pulls, lengths / l1)
            near = np.flatnonzero((peaks >= self._barriers) & outside)
        else:
            near = np.flatnonzero(design.usable & outside)
        thresholds = l1[:, None] * problem.l1_weights[near]
        rounding, scales = noise[:, None] * design.norms[near], lengths[:, None] * self._units[near]
        excess = pulls[:, near] * scales - thresholds
        passed = _leading_false((excess > self._error * scales + rounding).any(axis=1))
        doubtful = np.flatnonzero((excess > -self._error * scales)[:passed].any(axis=0))
        close, gradients = near[doubtful], np.zeros((passed, 0))
        if len(close):
            gradients = design.correlate_some(residuals[:passed], close)
            limits = (thresholds + rounding)[:passed, doubtful]
            passed = _leading_false((self._allowed(gradients, close) > limits).any(axis=1))
        ahead = slice(min(passed, len(l1) - 1), None)
        return Verdict(
            passed, close, gradients[:passed], self._urgency(pulls[ahead], lengths[ahead], l1[ahead])
        )

    def first_urgency(self, target: int, l1: Floats) -> Floats:
        pulls = self._allowed(self.design.xty[target, None] / self._units, slice(None))
        length = pulls.max(initial=0) or 1.0
        return self._urgency(pulls / length, np.array([length]), l1[:1])

    def _estimate(self, residuals: Floats) -> tuple[Matrix, Floats]:
        """Cosines and lengths: a gradient is cosine · length · unit."""
        design = self.design
        if design.sparse:
            return design.correlate(residuals), np.ones(len(residuals))
        vectors = residuals * design.root_weights
        if design.fit_intercept:
            # A vector that sums to zero does not see how the columns are centred.
            vectors -= np.outer(vectors.sum(axis=1) / design.weight, design.summary.block.weights)
        lengths = np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-150)
        return design.tiles.cosines(vectors / lengths[:, None]), lengths

    def _peaks(self, pulls: Matrix, gains: Floats) -> Floats:
        """For each feature, a bound from above on the largest pull · gain."""
        shares = (gains / gains.max()).astype(pulls.dtype)
        peaks: Floats = ((pulls * shares[:, None]).max(axis=0).astype(float) + self._error) * gains.max()
        return peaks

    def _urgency(self, pulls: Matrix, lengths: Floats, l1: Floats) -> Floats:
        """The pull over the threshold, or over the norm where there is none."""
        if not l1.all():
            return np.asarray(
                pulls[-1] * self._units * self.design.usable / np.maximum(self.design.norms, 1e-150)
            )
        with np.errstate(over="ignore"):
            return self._peaks(pulls, lengths / l1) / np.maximum(self._barriers, 1e-300)

    def _allowed(self, gradients: Matrix, features: Indices | slice) -> Matrix:
        """The size of the gradient at zero, where the bounds let the coefficient follow it."""
        problem = self.problem
        if not problem.objective.restricted:
            return np.abs(gradients)
        return np.maximum(
            gradients * (problem.upper[features] > 0), -gradients * (problem.lower[features] < 0)
        )


def _leading_false(flags: Mask) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)
