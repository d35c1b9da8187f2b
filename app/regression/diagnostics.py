"""Collinearity among the features, whatever the kind of fit."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..arrays import Floats, Indices
from ..errors import Invalid
from ..limits import MAX_GRAM_FEATURES
from .design import design_of
from .least_squares import least_squares
from .problem import Objective, Problem
from .summary import Summary

# min(rows, features)² × features, to which the cost of the decomposition is proportional.
MAX_WORK = MAX_GRAM_FEATURES**3


@dataclass(frozen=True)
class Diagnostics:
    """Of the features that vary, centred if there is an intercept, and scaled to unit norm."""

    rank: int  # apart from the intercept
    condition_number: float  # the largest singular value over the smallest: infinite with aliased features
    determinant: float  # of the correlation matrix
    log_determinant: float
    vif: Floats  # infinite for an aliased feature, NaN for a constant one
    aliased: list[Indices]
    constant: Indices


def diagnose(summary: Summary, fit_intercept: bool) -> Diagnostics:
    design = design_of(summary, fit_intercept)
    if not design.can_factor or min(design.count, design.width) ** 2 * design.width > MAX_WORK:
        raise Invalid(
            "too_much_work",
            f"Diagnostics decompose the whole design, and {design.count:,} rows of {design.width:,} features "
            f"are past the limit. Diagnose a model of at most {MAX_GRAM_FEATURES:,} of the features.",
        )
    objective = Objective("linear", fit_intercept=fit_intercept, standardize=True)
    solution = least_squares(Problem(design, objective))
    # Its square is the inverse of the correlation matrix.
    root = solution.inverse_root * design.norms[:, None]
    vif = np.where(design.usable, np.vecdot(root, root), np.nan)
    for group in solution.aliased:
        vif[group] = np.inf
    condition, log_determinant = (np.inf, -np.inf) if solution.rank else (np.nan, np.nan)
    if 0 < solution.rank == design.usable.sum():
        reciprocals = linalg.svdvals(root[design.usable], check_finite=False)
        condition = float(reciprocals[0] / reciprocals[-1])
        log_determinant = min(-2 * float(np.log(reciprocals).sum()), 0.0) + 0.0
    determinant, constant = float(np.exp(log_determinant)), np.flatnonzero(~design.usable)
    return Diagnostics(
        solution.rank, condition, determinant, log_determinant, vif, solution.aliased, constant
    )
