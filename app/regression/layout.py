"""What the encoder learnt from all training rows, and a fold must learn again from its own."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Indices
from .design import spread
from .problem import Solutions
from .summary import Summary


@dataclass(frozen=True)
class Category:
    features: slice
    has_reference: bool  # one level has no feature


@dataclass(frozen=True)
class Layout:
    # Features whose gaps hold the training mean. Blocks end with a 0/1 indicator of the gaps of each.
    gapped: Indices = field(default_factory=lambda: np.zeros(0, int))
    fills: Floats = field(default_factory=lambda: np.zeros(0))
    categories: tuple[Category, ...] = ()
    # Some level occurs in one row only.
    has_lone_level: bool = False

    def without_indicators(self, summary: Summary) -> Summary:
        return summary.refill(self.gapped, np.zeros(len(self.gapped))) if len(self.gapped) else summary


class FoldEncoding:
    """A fold's own imputation and levels. Both are linear maps, so the rows need not be read again."""

    def __init__(self, layout: Layout, train: Summary) -> None:
        self.layout, self.summary = layout, train
        self.width = train.n_features - len(layout.gapped)
        if len(layout.gapped):
            observed = 1 - train.means[self.width : train.n_features]
            surplus = train.means[layout.gapped] - layout.fills
            self.changes = np.divide(surplus, observed, out=np.zeros(len(surplus)), where=observed > 1e-12)
            self.summary = train.refill(layout.gapped, self.changes)

    def restate(self, solutions: Solutions, intercepts: Floats) -> tuple[Indices, Floats, Floats]:
        """Features, coefficients and intercepts that give the fold's predictions on the blocks' rows."""
        layout = self.layout
        if not len(layout.gapped) and not layout.categories:
            return solutions.features, solutions.coefficients, intercepts
        coefficients = spread(solutions.features, solutions.coefficients, self.width + len(layout.gapped))
        if len(layout.gapped):
            coefficients[:, self.width :] = coefficients[:, layout.gapped] * self.changes
        for category in layout.categories:
            shares, effects = self.summary.means[category.features], coefficients[:, category.features]
            # A level that the fold has not seen gets the mean effect of those that it has.
            average = effects @ shares
            effects[:, shares < 1e-14] = average[:, None]
            if category.has_reference and shares.sum() > 1 - 1e-14:
                effects -= average[:, None]
                intercepts = intercepts + average
        used = Solutions.of(coefficients)
        return used.features, used.coefficients, intercepts
