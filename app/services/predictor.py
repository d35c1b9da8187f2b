"""A model's formula, ready to be evaluated."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..arrays import Floats, Matrix, dense, is_sparse
from ..errors import Invalid
from ..schemas.encoding import Formula
from ..tables.encoder import Encoded, Encoder
from ..tables.table import Table


class Predictor:
    def __init__(self, formula: Formula, encoder: Encoder | None = None) -> None:
        self.encoding = formula.encoding
        self.encoder = encoder = encoder or Encoder(formula.encoding)
        self.coefficients, self.offsets = np.array(formula.coefficients), np.array(formula.offsets)
        self.slopes = np.ascontiguousarray(self.coefficients[:, encoder.numeric_features])
        self.origins = (
            None if formula.origins is None else np.array(formula.origins)[encoder.numeric_features]
        )
        # Of the features, less their origins.
        self.centres = np.array(formula.means)
        # For each category, a row per code: the levels, the reference, and the average.
        self.effects = [
            np.vstack(
                [
                    levels := self.coefficients[:, features].T,
                    0 * self.offsets,
                    self.centres[features] @ levels,
                ]
            )
            for features in encoder.level_features
        ]

    @cached_property
    def means(self) -> Floats:
        means = self.centres.copy()
        means[self.encoder.numeric_features] += 0 if self.origins is None else self.origins
        return means

    def linear(self, encoded: Encoded) -> Floats:
        """On the scale of the fit: rows × targets. A dot product per row gives the same bits in any batch."""
        numbers = encoded.numbers
        if is_sparse(numbers):
            values: Floats = numbers @ self.slopes.T - (
                0 if self.origins is None else self.slopes @ self.origins
            )
        else:
            values = np.vecdot(
                (numbers if self.origins is None else numbers - self.origins)[:, None], self.slopes
            )
        for effects, codes in zip(self.effects, encoded.codes, strict=True):
            values += effects.take(codes, 0)
        values += self.offsets
        return values

    def in_target_units(self, linear: Floats) -> Floats:
        return np.exp(linear) if self.encoding.target_transform else linear

    def designs(self, encoded: Encoded) -> Iterator[tuple[slice, Matrix]]:
        """The design matrix in slices, since a row with an unseen level fills all its category's features."""
        many_levels = self.encoder.width > 4 * len(self.encoding.terms) + 256
        for rows, some in encoded.slices(self.encoder.width):
            yield rows, self.encoder.features(some, self.means, sparse=many_levels)

    @property
    def baseline(self) -> Floats:
        """The linear prediction at the training means."""
        baseline: Floats = self.offsets + self.coefficients @ self.centres
        return baseline

    def contributions(self, encoded: Encoded) -> Floats:
        """How far each term moves the linear prediction from the baseline: rows × terms × targets."""
        encoder, terms = self.encoder, self.encoding.terms
        numbers = dense(encoded.numbers) - (0 if self.origins is None else self.origins)
        values = np.empty((len(numbers), len(terms), len(self.offsets)))
        places = {term: place for place, term in enumerate(terms)}
        centred = numbers - self.centres[encoder.numeric_features]
        values[:, [places[term] for term in encoder.numeric_terms]] = centred[:, :, None] * self.slopes.T
        for category, effects, codes in zip(
            self.encoding.categories, self.effects, encoded.codes, strict=True
        ):
            values[:, places[category.name]] = effects.take(codes, 0) - effects[-1]
        return values + 0.0


def check_finite(values: Floats, table: Table) -> Floats:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        row = table.row_numbers[np.isfinite(values).reshape(len(values), -1).all(axis=1).argmin()]
        raise Invalid(
            "overflow", f"The prediction for row {row} is too large for a number. Check the row's values."
        )
    return values
