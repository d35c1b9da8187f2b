"""A spec's penalties, bounds and constraints, by feature position."""

from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...errors import Invalid, listing, quote
from ...limits import MAX_CONSTRAINED_FEATURES
from ...regression.constraints import find_conflict
from ...regression.problem import Constraints, Objective
from ...schemas.spec import Spec
from ...tables.encoder import Encoder
from .feature_names import FeatureNames


def check_target_count(spec: Spec, target_count: int) -> None:
    if spec.budget is not None and target_count > 1:
        raise Invalid(
            "invalid_field", "A `budget` gives each target its own alpha. Fit one target at a time."
        )
    if isinstance(spec.alpha, list) and {len(spec.alpha), len(spec.target_l1_ratios or spec.alpha)} != {
        target_count
    }:
        raise Invalid(
            "invalid_field",
            f"A list in `alpha`, and one in `l1_ratio` beside it, needs one value for each of the "
            f"{target_count} targets. Give a grid as `alphas`.",
        )


def objective_of(spec: Spec, encoder: Encoder, l1_ratio: float | None = None) -> Objective:
    """`spec` is filled. `l1_ratio` is the one that a target has, if the spec lists several."""
    features = _Features(encoder)
    factors = None
    if spec.penalty_factors:
        factors = np.ones(encoder.width)
        for name, factor in spec.penalty_factors.items():
            factors[features.find(name, "penalty_factors")] = factor
    lower, upper = _bounds(spec, features)
    constraints = _constraints(spec, features) if spec.constraints else None
    if constraints and (conflict := find_conflict(constraints, lower, upper)):
        culprits, bounded = conflict
        names = ", ".join(f"constraints[{place}]" for place in culprits)
        bounds = f" within the bounds of {listing([features.names[place] for place in bounded])}" * bool(
            len(bounded)
        )
        raise Invalid("infeasible", f"No coefficients meet {names}{bounds}. Loosen or remove one of them.")
    if l1_ratio is None:
        l1_ratio = spec.l1_ratio if isinstance(spec.l1_ratio, float) else 0.5
    return Objective(
        kind=spec.kind,
        l1_ratio=l1_ratio,
        fit_intercept=spec.fit_intercept,
        standardize=bool(spec.standardize),
        penalty_factors=factors,
        lower=lower if np.isfinite(lower).any() else None,
        upper=upper if np.isfinite(upper).any() else None,
        constraints=constraints,
        relax=bool(spec.relax),
    )


class _Features:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    @cached_property
    def names(self) -> list[str]:
        return self.encoder.encoding.features

    def find(self, name: str, field: str) -> int | slice:
        """A feature, or all the levels of a category."""
        if name not in self._lookup.places and name in self._references:
            raise Invalid(
                "unknown_feature",
                f"`{field}` names {quote(name)}, the reference level, which has no coefficient. Choose "
                "another level as the `reference`.",
            )
        return self._lookup.find(name, field)

    @cached_property
    def _references(self) -> set[str]:
        categories = self.encoder.encoding.categories
        return {f"{one.name}={one.reference}" for one in categories if one.reference is not None}

    @cached_property
    def _lookup(self) -> FeatureNames[int | slice]:
        places: dict[str, int | slice] = {name: place for place, name in enumerate(self.names)}
        for category, levels in zip(
            self.encoder.encoding.categories, self.encoder.level_features, strict=True
        ):
            places.setdefault(category.name, levels)
        return FeatureNames(places)


def _bounds(spec: Spec, features: _Features) -> tuple[Floats, Floats]:
    width = features.encoder.width
    lower, upper = np.full(width, -np.inf), np.full(width, np.inf)
    if spec.positive:
        # The sign of a level's coefficient depends on the reference level.
        lower[features.encoder.numeric_features] = 0
    for name, (low, high) in (spec.bounds or {}).items():
        place = features.find(name, "bounds")
        lower[place] = np.maximum(lower[place], -np.inf if low is None else low)
        upper[place] = np.minimum(upper[place], np.inf if high is None else high)
        if np.any(lower[place] > upper[place]):
            also = " and is `positive`" * spec.positive
            raise Invalid(
                "infeasible", f"No coefficient of {quote(name)} lies within its `bounds`{also}. Widen them."
            )
    return lower, upper


def _constraints(spec: Spec, features: _Features) -> Constraints:
    constraints, width = spec.constraints or [], features.encoder.width
    if width > MAX_CONSTRAINED_FEATURES:
        raise Invalid(
            "too_much_work",
            f"`constraints` work on up to {MAX_CONSTRAINED_FEATURES:,} features, and there are {width:,}. "
            "Use `bounds`, or fewer features.",
        )
    matrix = np.zeros((len(constraints), width))
    for row, constraint in zip(matrix, constraints, strict=True):
        for name, factor in constraint.terms.items():
            row[features.find(name, "constraints")] += factor
    low = [-np.inf if constraint.op == "<=" else constraint.value for constraint in constraints]
    high = [np.inf if constraint.op == ">=" else constraint.value for constraint in constraints]
    return Constraints(matrix, np.array(low), np.array(high))
