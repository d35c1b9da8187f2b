"""Confidence and prediction intervals. The noise variance of a row of weight w is σ² / w."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays import Floats
from ..errors import Invalid
from ..regression.uncertainty import Uncertainty, conformal_half_widths
from ..schemas.queries import PredictQuery
from ..tables.binding import Binding
from ..tables.encoder import Encoded
from ..tables.table import Table
from ..tables.usable_rows import read_weights
from .model import Model

# From a table and its encoding to half widths on the scale of the fit, which broadcast to rows × targets.
Intervals = Callable[[Encoded, Table], Floats]


def build_intervals(model: Model, query: PredictQuery, binding: Binding) -> Intervals:
    spec = model.fitted.spec
    if spec.is_least_squares:
        return partial(_compute_t_half_widths, model, model.uncertainty, query, binding.weight)
    if query.interval == "confidence":
        raise Invalid(
            "invalid_inference",
            "A penalty or a constraint biases the coefficients, so a t interval would be invalid. Ask for "
            "`interval=prediction`, or fit an unconstrained `linear` model.",
        )
    if not model.held_out:
        remedy = "`holdout`" if spec.kind == "linear" else "`cv` or `holdout`"
        raise Invalid(
            "no_residuals",
            f"This model's interval needs held-out residuals. Fit it with {remedy}.",
        )
    residuals, weights = model.held_out["residuals"], model.held_out.get("weights")
    # Without a row's weight, only the unscaled residuals give the marginal coverage.
    marginal = conformal_half_widths(residuals, query.level)
    if binding.weight is None or weights is None:
        return lambda encoded, table: marginal
    at_unit_weight = conformal_half_widths(residuals * np.sqrt(weights)[:, None], query.level)
    return partial(_compute_conformal_half_widths, marginal, at_unit_weight, binding.weight)


def _compute_t_half_widths(
    model: Model,
    uncertainty: Uncertainty,
    query: PredictQuery,
    weight_column: int | None,
    encoded: Encoded,
    table: Table,
) -> Floats:
    noise_variances = np.zeros(len(table))
    if query.interval == "prediction":
        noise_variances[:] = uncertainty.count / uncertainty.weight
        if weight_column is not None:
            posted = _read_noise_variances(table, weight_column)
            noise_variances = np.where(posted == 0, noise_variances, posted)
    return np.concatenate(
        [
            uncertainty.half_widths(x, query.level, noise_variances[rows])
            for rows, x in model.predictor.designs(encoded)
        ]
    )


def _compute_conformal_half_widths(
    marginal: Floats, at_unit_weight: Floats, weight_column: int, encoded: Encoded, table: Table
) -> Floats:
    noise_variances = _read_noise_variances(table, weight_column)[:, None]
    return np.where(noise_variances == 0, marginal, at_unit_weight * np.sqrt(noise_variances))


def _read_noise_variances(table: Table, weight_column: int) -> Floats:
    """Return 1 / w for each row: 0 where w is missing, and NaN where w = 0 leaves it unbounded."""
    weights = read_weights(table, weight_column)
    return np.where(np.isnan(weights), 0, 1 / np.where(weights == 0, np.nan, weights))
