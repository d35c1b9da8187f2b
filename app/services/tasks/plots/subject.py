"""One target of a stored model, with what plots and tables read from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....arrays import Floats, Indices
from ....errors import Invalid
from ....regression.archive import unpack_summary
from ....regression.design import design_of
from ....regression.grids import make_grid
from ....regression.inference import CoefficientTable, coefficient_table
from ....regression.paths import Path, compute_path
from ....regression.problem import Problem
from ....regression.solver import Solver
from ....schemas.replies import Curve, Fitted
from ...model import Model, target_place
from ..objectives import objective_of

PATH_ALPHAS, FEWEST_ALPHAS, PATH_CELLS = 100, 20, 2_000_000


@dataclass(frozen=True)
class Subject:
    model: Model
    asked_target: str | None

    @property
    def card(self) -> Fitted:
        return self.model.fitted

    @cached_property
    def target(self) -> int:
        return target_place(self.card.targets, self.asked_target)

    @property
    def alpha(self) -> float | None:
        return self.card.get_alpha(self.target)

    @property
    def l1_ratio(self) -> float | None:
        return self.card.get_l1_ratio(self.target)

    @property
    def curve(self) -> Curve | None:
        return self.card.get_curve(self.target)

    @property
    def scale_note(self) -> str:
        """A sentence for plots that do not name the response elsewhere."""
        return " On the log scale of the target." if self.card.spec.target_transform else ""

    @property
    def response(self) -> str:
        """What the coefficients add up to."""
        name = self.card.targets[self.target]
        return f"log({name})" if self.card.spec.target_transform else name

    @property
    def coefficients(self) -> Floats:
        coefficients: Floats = self.model.predictor.coefficients[self.target]
        return coefficients

    @property
    def intercept(self) -> float:
        return self.model.intercept(self.target)

    @cached_property
    def problem(self) -> Problem:
        spec = self.card.spec
        design = design_of(unpack_summary(self.model.arrays("summary")), spec.fit_intercept)
        return Problem(design, objective_of(spec, self.model.predictor.encoder, self.l1_ratio))

    @property
    def has_deviations(self) -> bool:
        return self.model.arrays_file is not None

    def steps(self, per_deviation: bool = True) -> Floats:
        """The change in each feature whose effect is shown: a standard deviation, if known, or a unit."""
        if per_deviation and self.has_deviations:
            return self.problem.design.deviations
        return np.ones(len(self.coefficients))

    def tests(self, level: float) -> CoefficientTable | None:
        """Standard errors and intervals, where they are valid and known."""
        if not self.has_deviations:
            return None
        try:
            uncertainty = self.model.uncertainty
        except Invalid:
            return None
        return coefficient_table(
            uncertainty,
            lambda: self.problem.design.summary,
            self.coefficients,
            self.intercept,
            self.target,
            level,
            "classical",
            None,
        )

    @cached_property
    def path(self) -> Path:
        """On a logarithmic grid, which reaches the model's alpha and passes through it."""
        design, objective, curve = self.problem.design, self.problem.objective, self.curve
        if objective.kind == "linear":
            # The model does not hang on its columns' units, so neither should its picture.
            objective = replace(objective, kind="lasso", standardize=True)
        count = PATH_ALPHAS
        if not objective.l1_share:
            count = int(np.clip(PATH_CELLS // design.width, FEWEST_ALPHAS, PATH_ALPHAS))
        own = [self.alpha] if self.alpha else []
        ends = [tried for tried in curve.alphas if tried > 0] if curve else []
        if len(ends) < FEWEST_ALPHAS:
            solver = Solver(Problem(design, objective))
            ends += make_grid(solver, 2, self.target).tolist()
        grid = np.geomspace(max(ends + own), min(ends + own), count)
        others = grid[~np.isclose(grid, self.alpha or 0, rtol=1e-6, atol=0)]
        return compute_path(design.summary, objective, (*others.tolist(), *own), self.target)

    @cached_property
    def path_row(self) -> int:
        """The row of the path that is nearest to the model."""
        return int(np.abs(self.path.alphas - (self.alpha or 0)).argmin())

    def path_ranking(self) -> Indices:
        """The path's columns by their effect at the model's alpha, if it has one, and then all along."""
        effects = np.abs(self.path.coefficients) * self.steps()[self.path.features]
        own = effects[self.path_row] * bool(self.alpha)
        return np.lexsort((-effects.sum(axis=0), -own))


def largest_first(values: Floats) -> Indices:
    return np.argsort(-np.abs(values), kind="stable")
