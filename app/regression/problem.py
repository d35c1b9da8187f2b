"""What to minimise, and the form in which every solver takes and answers it:

½‖y − Fβ‖² + l1 Σ aⱼ|βⱼ| + ½ l2 Σ bⱼβⱼ²,  lower ≤ β ≤ upper,  low ≤ Aβ ≤ high.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..arrays import Floats, Indices
from .design import Design, spread

Kind = Literal["linear", "ridge", "lasso", "elastic_net"]


@dataclass(frozen=True)
class Constraints:
    """low ≤ matrix · β ≤ high, where a side may be infinite."""

    matrix: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Objective:
    """The user's choices, apart from alpha. Arrays have an entry per feature."""

    kind: Kind
    l1_ratio: float = 0.5
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factors: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    constraints: Constraints | None = None
    relax: bool = False

    @property
    def l1_share(self) -> float:
        return {"lasso": 1.0, "elastic_net": self.l1_ratio}.get(self.kind, 0.0)

    @property
    def restricted(self) -> bool:
        return self.lower is not None or self.upper is not None or self.constraints is not None

    def subset(self, features: Indices) -> "Objective":
        factors, lower, upper = (
            None if values is None else values[features]
            for values in (self.penalty_factors, self.lower, self.upper)
        )
        constraints = self.constraints and replace(
            self.constraints, matrix=self.constraints.matrix[:, features]
        )
        return replace(self, penalty_factors=factors, lower=lower, upper=upper, constraints=constraints)


@dataclass(frozen=True)
class Problem:
    """An objective on a design."""

    design: Design
    objective: Objective

    @cached_property
    def scales(self) -> Floats:
        """The size of each feature's unit, as the penalty counts it."""
        deviations = self.design.deviations
        return (
            np.where(deviations > 0, deviations, 1)
            if self.objective.standardize
            else np.ones(len(deviations))
        )

    @cached_property
    def l1_weights(self) -> Floats:
        return self._or(self.objective.penalty_factors, 1) * self.scales

    @cached_property
    def l2_weights(self) -> Floats:
        return self.l1_weights * self.scales

    @cached_property
    def lower(self) -> Floats:
        return self._or(self.objective.lower, -np.inf)

    @cached_property
    def upper(self) -> Floats:
        return self._or(self.objective.upper, np.inf)

    @cached_property
    def inverse_norms(self) -> Floats:
        return 1 / np.where(self.design.usable, self.design.norms, 1)

    @property
    def loss_scale(self) -> float:
        """The documented objective of the kind, divided by the solvers' form."""
        return 2.0 if self.objective.kind in ("linear", "ridge") else 1 / self.design.weight

    def strengths(self, alphas: Floats, weight: float | None = None) -> tuple[Floats, Floats]:
        """l1 and l2 at each alpha. `weight` is that of the rows, if they are only some of the design's."""
        total = (
            alphas if self.objective.kind in ("linear", "ridge") else alphas * (weight or self.design.weight)
        )
        return total * self.objective.l1_share, total * (1 - self.objective.l1_share)

    def subset(self, features: Indices) -> "Problem":
        """The problem with every other coefficient held at zero."""
        return Problem(self.design.subset(features), self.objective.subset(features))

    def _or(self, values: Floats | None, default: float) -> Floats:
        return np.full(self.design.width, float(default)) if values is None else values


@dataclass(frozen=True)
class Solutions:
    """A row of coefficients per alpha, for the features that are not zero all along."""

    features: Indices
    coefficients: Floats
    # A row per alpha and a column per constraint: the λ of … + λᵀAβ in the solvers' form.
    multipliers: Floats | None = None
    # The certificate at each alpha, where solving has yielded it on the way.
    kkt: Floats | None = None

    @staticmethod
    def of(coefficients: Floats, multipliers: Floats | None = None) -> "Solutions":
        features = np.flatnonzero(coefficients.any(axis=0))
        return Solutions(features, coefficients[:, features], multipliers)

    @staticmethod
    def join(parts: "list[Solutions]") -> "Solutions":
        if len(parts) == 1:
            return parts[0]
        features = np.unique(np.concatenate([part.features for part in parts]))
        rows = [
            spread(np.searchsorted(features, part.features), part.coefficients, len(features))
            for part in parts
        ]
        multipliers = [part.multipliers for part in parts if part.multipliers is not None]
        certificates = [part.kkt for part in parts if part.kkt is not None]
        return Solutions(
            features,
            np.vstack(rows),
            np.vstack(multipliers) if multipliers else None,
            np.concatenate(certificates) if len(certificates) == len(parts) else None,
        )

    def dense(self, width: int) -> Floats:
        return spread(self.features, self.coefficients, width)
