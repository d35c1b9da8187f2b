"""Standard errors, tests and influence, as R's `lm` and `sandwich` define them. Weights are precisions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Literal

import numpy as np
from scipy import linalg, special

from ..arrays import Floats, Mask
from ..errors import Invalid
from .design import Design, design_of
from .fit import Fit
from .least_squares import LeastSquares, least_squares
from .problem import Objective, Problem
from .rows import Block, Rows
from .sandwich import LEVERAGE_TOLERANCE, RobustCovariance, compute_sandwich
from .summary import Summary
from .uncertainty import Uncertainty

Covariance = Literal["classical"] | RobustCovariance
# If the columns explain less of the constant vector than this fraction, they certainly do not span it.
MIN_CONSTANT_R2 = 1 - 1e-6


@dataclass(frozen=True)
class CoefficientTable:
    """Arrays have an entry per term, the intercept first if there is one. What is undefined is NaN."""

    estimate: Floats
    se: Floats
    t: Floats
    p: Floats
    lower: Floats
    upper: Floats
    r2: float
    adj_r2: float
    f: float
    f_p: float
    df_model: int
    df_residual: int
    residual_sd: float
    log_likelihood: float
    aic: float
    bic: float


@dataclass(frozen=True)
class Influence:
    """An entry per row. The last three exist for unconstrained linear fits only."""

    fitted: Floats
    residuals: Floats
    leverage: Floats | None
    standardized: Floats | None
    cooks_distance: Floats | None


def uncertainty_of(fit: Fit) -> Uncertainty | None:
    if fit.least_squares is None:
        return None
    is_saturated = fit.design.count <= fit.least_squares.rank + fit.design.fit_intercept
    return _build_uncertainty(fit.design, fit.least_squares, fit.rss, with_features=not is_saturated)


def coefficient_table(
    uncertainty: Uncertainty,
    load_summary: Callable[[], Summary],
    coefficients: Floats,
    intercept: float,
    target: int,
    level: float,
    covariance: Covariance,
    rows: Rows | None,
) -> CoefficientTable:
    """`rows` are the training rows, which every covariance but the classical one needs.

    `load_summary` is called only for a fit without an intercept or without residual degrees of freedom.
    """
    count, df_residual = uncertainty.count, uncertainty.df_residual
    rss, tss, constant_direction = uncertainty.rss[target], uncertainty.tss[target], None
    if df_residual < 1 or not uncertainty.fit_intercept:
        design = design_of(load_summary(), uncertainty.fit_intercept)
        if df_residual < 1:
            uncertainty = _build_uncertainty(design, _solve_least_squares(design), uncertainty.rss)
        if (constant_direction := _find_implicit_constant(uncertainty, design)) is not None:
            tss = design.target_spreads[target]
    has_constant = uncertainty.fit_intercept or constant_direction is not None
    df_model, tss = count - df_residual - has_constant, tss or np.nan

    # The intercept and the coefficients are these contrasts of the coordinates [1 / √weight, whitened row].
    contrasts = np.pad(uncertainty.inverse_root, ((1, 0), (1, 0)))
    contrasts[0] = np.append(1 / np.sqrt(uncertainty.weight), -uncertainty.centres @ uncertainty.inverse_root)
    variance = rss / (df_residual or np.nan)
    if covariance == "classical" or df_residual < 1:
        variances = np.vecdot(contrasts, contrasts) * variance
        with np.errstate(divide="ignore", invalid="ignore"):
            f = np.maximum(tss - rss, 0) / (df_model or np.nan) / variance
    elif rows is None:
        raise Invalid("rows_needed", f"The {covariance} covariance needs the training rows. POST them here.")
    else:
        sandwich = compute_sandwich(uncertainty, coefficients, intercept, target, covariance, rows)
        variances = sandwich.compute_variances(contrasts)
        slopes = (
            np.eye(uncertainty.rank)
            if constant_direction is None
            else linalg.null_space([constant_direction]).T
        )
        f = sandwich.compute_wald_statistic(np.pad(slopes, ((0, 0), (1, 0))))

    estimate, se = np.where(
        _find_aliased_terms(uncertainty), np.nan, [np.append(intercept, coefficients), np.sqrt(variances)]
    )
    first = int(not uncertainty.fit_intercept)
    estimate, se = estimate[first:], se[first:]
    with np.errstate(divide="ignore", invalid="ignore"):
        t, margin = estimate / se, uncertainty.quantile(level) * se
        log_likelihood = (uncertainty.log_weight - count * (np.log(2 * np.pi * rss / count) + 1)) / 2
    log_likelihood = float(log_likelihood) if df_residual else np.nan
    n_parameters = count - df_residual + 1
    return CoefficientTable(
        estimate=estimate,
        se=se,
        t=t,
        p=2 * special.stdtr(df_residual, -np.abs(t)),
        lower=estimate - margin,
        upper=estimate + margin,
        r2=float(1 - rss / tss),
        adj_r2=float(1 - variance * (count - has_constant) / tss),
        f=float(f),
        f_p=float(special.fdtrc(df_model, df_residual, f)),
        df_model=df_model,
        df_residual=df_residual,
        residual_sd=float(np.sqrt(variance)),
        log_likelihood=log_likelihood,
        aic=2 * n_parameters - 2 * log_likelihood,
        bic=float(np.log(count)) * n_parameters - 2 * log_likelihood,
    )


def influence(
    uncertainty: Uncertainty | None, coefficients: Floats, intercept: float, target: int, rows: Rows
) -> Influence:
    read = partial(_row_statistics, uncertainty, _Line(coefficients, intercept, target))
    fitted, residuals, weights, leverage = np.hstack(rows.reduce(read, add))
    if uncertainty is None:
        return Influence(fitted, residuals, None, None, None)
    variance = uncertainty.rss[target] / (uncertainty.df_residual or np.nan) or np.nan
    room = _room(leverage)
    standardized = residuals / np.sqrt(variance) * np.sqrt(weights / room)
    n_terms = uncertainty.count - uncertainty.df_residual or np.nan
    return Influence(fitted, residuals, leverage, standardized, standardized**2 * leverage / room / n_terms)


@dataclass(frozen=True)
class _Line:
    coefficients: Floats
    intercept: float
    target: int

    def evaluate(self, block: Block) -> tuple[Floats, Floats]:
        """Fitted values and residuals."""
        fitted = block.x @ self.coefficients + self.intercept
        return fitted, block.y[:, self.target] - fitted


def _build_uncertainty(
    design: Design, solution: LeastSquares, rss: Floats, *, with_features: bool = True
) -> Uncertainty:
    features = slice(None if with_features else 0)
    groups = solution.aliased if with_features else []
    aliased = np.concatenate([np.zeros(0, int), *groups])
    return Uncertainty(
        count=design.count,
        rank=solution.rank,
        fit_intercept=design.fit_intercept,
        weight=design.weight,
        log_weight=design.summary.log_weight,
        rss=rss,
        tss=design.yty,
        centres=(design.means * design.fit_intercept)[features],
        inverse_root=solution.inverse_root[features].copy(),
        constant=np.flatnonzero(~design.usable)[features],
        aliased=aliased,
        aliased_scales=design.norms[aliased] / np.sqrt(design.weight),
        aliased_span=solution.aliased_span() if groups else np.zeros((0, 0)),
    )


def _solve_least_squares(design: Design) -> LeastSquares:
    return least_squares(Problem(design, Objective("linear", fit_intercept=design.fit_intercept)))


def _find_implicit_constant(uncertainty: Uncertainty, design: Design) -> Floats | None:
    """Return the whitened coordinates of the constant vector, if the columns span it without an intercept."""
    if uncertainty.fit_intercept:
        return None
    direction: Floats = np.sqrt(design.weight) * design.means @ uncertainty.inverse_root
    if direction @ direction < MIN_CONSTANT_R2:
        return None
    # A column with a large mean, such as a timestamp, comes as near. Only an exact constant loses a unit
    # of rank when the columns are centered.
    centered_rank = _solve_least_squares(design_of(design.summary, fit_intercept=True)).rank
    return direction if centered_rank < uncertainty.rank else None


def _find_aliased_terms(uncertainty: Uncertainty) -> Mask:
    """Mark the terms that the data cannot identify, the intercept first."""
    feature_count = len(uncertainty.inverse_root)
    is_aliased = np.zeros(1 + feature_count, bool)
    is_aliased[1 + uncertainty.constant] = is_aliased[1 + uncertainty.aliased] = True
    is_aliased[0] = not uncertainty.within_span(np.zeros((1, feature_count)))[0]
    return is_aliased


def _row_statistics(uncertainty: Uncertainty | None, line: _Line, block: Block) -> list[Floats]:
    block = block.first_features(len(line.coefficients))
    leverage = np.ones(len(block))
    if uncertainty is not None and uncertainty.df_residual > 0:
        for rows in uncertainty.chunks(len(block)):
            leverage[rows] = block.weights[rows] * uncertainty.mean_variances(
                uncertainty.whiten(block.x[rows])
            )
    return [np.array([*line.evaluate(block), block.weights, np.minimum(leverage, 1)])]


def _room(leverage: Floats) -> Floats:
    return np.where(leverage < 1 - LEVERAGE_TOLERANCE, 1 - leverage, np.nan)
