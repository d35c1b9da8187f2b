"""A fit in the plane of two coefficients b, with the others held where they are.

There the squared error is its least value plus (b − centre)ᵀ gram (b − centre). Coordinates are in the
units that the penalty counts, in which the lasso's region is a diamond and ridge's a circle.
"""

from dataclasses import dataclass

import numpy as np

from ....arrays import Floats, Indices
from ....errors import Invalid, quote
from ....regression.solver import Solver
from ..feature_names import FeatureNames
from .subject import Subject, largest_first

# A multiple of four steps, so that the diamond's corners are among them.
_ANGLES = np.linspace(0, 2 * np.pi, 361)
CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(15)
# Features that are correlated beyond this have a valley for a minimum.
FLAT = 1e-10


@dataclass(frozen=True)
class Limit:
    """normal · b ≤ value, or equal to it."""

    normal: Floats
    value: float
    is_equality: bool


@dataclass(frozen=True)
class Plane:
    features: Indices
    solution: Floats
    centre: Floats
    gram: Floats
    noise: float  # the squared error per row
    l1: Floats  # the penalty is l1 · |b| + ½ l2 · b²
    l2: Floats
    limits: list[Limit]

    def excess(self, point: Floats) -> float:
        return float((point - self.centre) @ self.gram @ (point - self.centre))

    def contour(self, excess: float) -> Floats:
        """The ellipse on which the squared error is this much above its least."""
        norms = np.sqrt(self.gram.diagonal())
        values, vectors = np.linalg.eigh(self.gram / np.outer(norms, norms))
        points: Floats = self.centre + (CIRCLE * np.sqrt(excess / values.clip(FLAT))) @ vectors.T / norms
        return points

    def region(self, reach: float) -> Floats | None:
        """The outline of what costs no more penalty than the solution, cut off at `reach` from zero."""
        spent = self.l1 @ np.abs(self.solution) + self.l2 @ self.solution**2 / 2
        if spent == 0:
            return None
        linear, square = np.abs(CIRCLE) @ self.l1, CIRCLE**2 @ self.l2
        # The positive root of ½ square · r² + linear · r = spent.
        radii = 2 * spent / np.maximum(linear + np.sqrt(linear**2 + 2 * square * spent), 2 * spent / reach)
        outline: Floats = CIRCLE * radii[:, None]
        return outline


def plane_of(subject: Subject, x: str | None, y: str | None) -> Plane:
    problem, target, alphas = subject.problem, subject.target, np.array([subject.alpha or 0.0])
    design, pair, beta = problem.design, _pair(subject, x, y), subject.coefficients
    if problem.objective.relax:
        beta = Solver(problem).penalised(target, alphas).dense(design.width)[0]
    active, scales, norms = np.flatnonzero(beta), problem.scales[pair], design.norms[pair]
    line, gram = beta[None, active], design.gram(pair, pair)
    gradient = design.xty[target, pair] - design.gram(pair, active) @ beta[active]
    step = np.linalg.pinv(gram / np.outer(norms, norms), rcond=FLAT) @ (gradient / norms) / norms
    errors = design.summary.squared_errors(active, line, design.intercepts(active, line, target), target)
    (l1,), (l2,) = problem.strengths(alphas)
    return Plane(
        features=pair,
        solution=beta[pair] * scales,
        centre=(beta[pair] + step) * scales,
        gram=gram / np.outer(scales, scales),
        noise=float(errors[0]) / design.count,
        l1=l1 * problem.l1_weights[pair] / scales,
        l2=l2 * problem.l2_weights[pair] / scales**2,
        limits=_limits(subject, pair, beta),
    )


def _limits(subject: Subject, pair: Indices, beta: Floats) -> list[Limit]:
    problem = subject.problem
    ranges = list(zip(np.eye(2), problem.lower[pair], problem.upper[pair], strict=True))
    if constraints := problem.objective.constraints:
        normals = constraints.matrix[:, pair]
        held = constraints.matrix @ beta - normals @ beta[pair]
        ranges += zip(normals, constraints.low - held, constraints.high - held, strict=True)
    return [
        Limit(sign * normal / problem.scales[pair], sign * value, low == high)
        for normal, low, high in ranges
        for sign, value in ((1, high), (-1, low))[: 1 if low == high else 2]
        if normal.any() and np.isfinite(value)
    ]


def default_features(subject: Subject) -> Indices:
    """The features that vary: those in constraints first, and then by their effect."""
    problem = subject.problem
    order = largest_first(subject.coefficients * subject.steps())
    if constraints := problem.objective.constraints:
        order = order[np.argsort(~constraints.matrix[:, order].any(axis=0), kind="stable")]
    return order[problem.design.usable[order]]


def _pair(subject: Subject, x: str | None, y: str | None) -> Indices:
    asked = [None if name is None else _find(subject, name, axis) for axis, name in (("x", x), ("y", y))]
    if x is not None and asked[0] == asked[1]:
        raise Invalid("invalid_field", f"`x` and `y` are both {quote(x)}. Name two different features.")
    candidates = default_features(subject)[:3].tolist()
    if len(candidates) < 2:
        raise Invalid("no_such_plot", "The geometry needs two features that vary, and this model has fewer.")
    spare = (feature for feature in candidates if feature not in asked)
    return np.array([next(spare) if feature is None else feature for feature in asked])


def _find(subject: Subject, name: str, axis: str) -> int:
    places = {feature: place for place, feature in enumerate(subject.card.features)}
    if not subject.problem.design.usable[feature := FeatureNames(places).find(name, axis)]:
        raise Invalid("invalid_field", f"`{axis}` names {quote(name)}, which never varies. Choose another.")
    return feature
