"""Supports too large to factor: coordinate descent finds the signs, and conjugate gradients finish."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..arrays import Floats, Indices, Matrix
from .certificate import pull, reference_gradient, unit_norms, worst_violations
from .design import RowDesign
from .jit import FLOAT, INDICES, INT, MATRIX, OUT_VECTOR, VECTOR, kernel
from .losses import GramLoss, RowLoss, sparse_products
from .problem import Problem, Solutions

TOLERANCE = 1e-12
MAX_ROUNDS = 200
SWEEPS_PER_ROUND = 4
SHORT_STEP = 0.5**8
# A path of so many alphas may pay for cross-products.
GRAM_ALPHAS = 5


def descend_path(problem: Problem, target: int, alphas: Floats, beta: Floats) -> Solutions:
    """Solutions at descending alphas, from the start `beta`, to a certificate of TOLERANCE."""
    design = problem.design
    assert isinstance(design, RowDesign)
    reference = reference_gradient(problem, target)
    gradient, previous, parts = _gradient(design, beta, target), beta, []
    products = sparse_products(design) if len(alphas) >= GRAM_ALPHAS else None
    for index, (l1, l2) in enumerate(zip(*problem.strengths(alphas), strict=True)):
        start = beta
        if index > 1 and l1 and alphas[index - 2] > alphas[index - 1]:
            # Between knots the lasso path is a straight line.
            stride = (alphas[index - 1] - alphas[index]) / (alphas[index - 2] - alphas[index - 1])
            guess = beta + min(stride, 1) * (beta - previous)
            start = np.clip(np.where(guess * beta > 0, guess, 0), problem.lower, problem.upper)
        previous, beta = beta, start.copy()
        # Where `gradient` was taken.
        anchor = previous
        for _ in range(3 if l1 == 0 else 50):
            near = np.abs(gradient) >= 0.9 * l1 * problem.l1_weights
            features = np.flatnonzero((near & design.usable) | (beta != 0) | (anchor != 0))
            loss = (
                RowLoss(design, target, features)
                if products is None
                else GramLoss(design, products, features, anchor[features], gradient[features])
            )
            beta[features] = _Descent(problem, loss, features, l1, l2).run(
                beta[features], TOLERANCE * reference / 2
            )
            gradient, support, anchor = _gradient(design, beta, target), np.flatnonzero(beta), beta
            worst = worst_violations(
                problem, gradient[None], support, beta[None, support], alphas[index, None]
            )
            outside = np.delete(np.abs(gradient) - l1 * problem.l1_weights, features)
            if worst[0] <= TOLERANCE * reference or not (outside > 0).any():
                break
        parts.append(Solutions(support, beta[None, support], kkt=worst / reference))
    return Solutions.join(parts)


def _gradient(design: RowDesign, beta: Floats, target: int) -> Floats:
    support = np.flatnonzero(beta)
    gradient: Floats = design.gradients(support, beta[None, support], target)[0]
    return gradient


class _Descent:
    """One alpha on some of the features."""

    def __init__(
        self, problem: Problem, loss: RowLoss | GramLoss, features: Indices, l1: float, l2: float
    ) -> None:
        design, self.loss = problem.design, loss
        self.weight, self.centres = design.weight, loss.centres
        self.norms = unit_norms(problem)[features]
        self.thresholds, self.ridge = l1 * problem.l1_weights[features], l2 * problem.l2_weights[features]
        self.lower, self.upper = problem.lower[features], problem.upper[features]
        self.smooth = l1 == 0 and not problem.objective.restricted
        # Conjugate gradients reach the solution of least norm in the metric of their preconditioner.
        underdetermined = self.smooth and l2 == 0 and design.count <= design.width
        self.metric = problem.scales[features] ** 2 if underdetermined else self.norms**2 + self.ridge

    def run(self, beta: Floats, tolerance: float) -> Floats:
        columns = self.loss.columns
        indices, starts = columns.indices.astype(np.int64), columns.indptr.astype(np.int64)
        terms = np.array([self.centres, self.norms, self.thresholds, self.ridge, self.lower, self.upper])
        if self.smooth:
            # On a singular system, iterating on what is only rounding would run off along the null space.
            aim = tolerance / 100 if self.ridge.any() else tolerance
            for _ in range(3):
                beta = self._newton(beta, np.arange(len(beta)), aim, reduction=1e-9)
            return beta
        for _ in range(MAX_ROUNDS):
            signs, state = np.sign(beta), self.loss.state(beta)
            worst = _sweep(columns.data, indices, starts, self.weight, terms, beta, state, self.loss.is_gram)
            if worst <= tolerance:
                break
            free = np.flatnonzero((beta != 0) & (beta > self.lower) & (beta < self.upper))
            # While signs still change, an exact solve on this support would be wasted.
            beta = self._newton(beta, free, tolerance, 0.03 if (np.sign(beta) != signs).any() else 1e-4)
        return beta

    def _newton(
        self, beta: Floats, free: Indices, tolerance: float, reduction: float, retries: int = 20
    ) -> Floats:
        force, times = self.loss.at(beta, free)
        centres, ridge, roots = self.centres[free], self.ridge[free], np.sqrt(self.metric[free])

        def scaled_hessian(vector: Floats) -> Floats:
            step = vector / roots
            product: Floats = times(step) - self.weight * (centres @ step) * centres + ridge * step
            return product / roots

        signs = np.sign(beta[free])
        force -= ridge * beta[free] + self.thresholds[free] * signs
        operator: Matrix = LinearOperator((len(free), len(free)), scaled_hessian, dtype=float)
        floor = tolerance * np.min(self.norms[free] / roots, initial=1)
        step = cg(operator, force / roots, rtol=reduction, atol=floor, maxiter=5_000)[0] / roots

        kinked = self.thresholds[free] > 0
        lower = np.where(kinked & (signs > 0), np.maximum(self.lower[free], 0), self.lower[free])
        upper = np.where(kinked & (signs < 0), np.minimum(self.upper[free], 0), self.upper[free])
        room = np.where(step > 0, upper, lower) - beta[free]
        reach = np.divide(room, step, out=np.full(len(free), np.inf), where=step != 0)
        # Among correlated columns every clipped step may climb. One that just passes a breakpoint cannot.
        shortest = min(reach.min(initial=1) * (1 + 1e-9), SHORT_STEP)
        for length in [*0.5 ** np.arange(8), shortest]:
            moved = beta.copy()
            moved[free] = np.clip(beta[free] + length * step, lower, upper)
            change = (moved - beta)[free]
            if force @ change >= (change * roots) @ scaled_hessian(change * roots) / 2:
                # A sweep would free the variable again before the others have made up for it.
                if length < SHORT_STEP and retries:
                    return self._newton(moved, free[reach > length], tolerance, reduction, retries - 1)
                return moved
        return beta


@kernel(VECTOR, INDICES, INDICES, FLOAT, MATRIX, OUT_VECTOR, OUT_VECTOR, INT)
def _sweep(
    values: Floats,
    rows: Indices,
    starts: Indices,
    weight: float,
    terms: Floats,
    beta: Floats,
    state: Floats,
    is_gram: int,
) -> float:
    """Soft-thresholds each coordinate in turn. Returns the largest violation that the last sweep met."""
    centres, norms, thresholds, ridge, lower, upper = (
        terms[0],
        terms[1],
        terms[2],
        terms[3],
        terms[4],
        terms[5],
    )
    # `state` follows the columns before centring, and `level` is what that has left out of the residual.
    level = worst = 0.0
    for _ in range(SWEEPS_PER_ROUND):
        worst = 0.0
        for j in range(len(beta)):
            gradient = level * weight * centres[j] - ridge[j] * beta[j]
            if is_gram:
                gradient += state[j]
            else:
                for cell in range(starts[j], starts[j + 1]):
                    gradient += values[cell] * state[rows[cell]]
            force = pull(gradient, beta[j], thresholds[j], lower[j], upper[j])
            if force == 0:
                continue
            worst = max(worst, abs(force) / norms[j])
            curvature = norms[j] ** 2 + ridge[j]
            aim = gradient + curvature * beta[j]
            moved = min(
                max(np.sign(aim) * max(abs(aim) - thresholds[j], 0.0) / curvature, lower[j]), upper[j]
            )
            change, beta[j] = moved - beta[j], moved
            level += change * centres[j]
            for cell in range(starts[j], starts[j + 1]):
                state[rows[cell]] -= change * values[cell]
    return worst
