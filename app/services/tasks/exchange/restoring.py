"""The stored arrays of an imported model. Its summary is solved again, and must give the same model."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....arrays import Floats
from ....regression.archive import unpack_summary
from ....regression.certificate import certify
from ....regression.design import EPSILON, design_of
from ....regression.fit import Fit, solve
from ....regression.problem import Objective, Problem, Solutions
from ....schemas.exchange import Array, TrainingSummary
from ....schemas.replies import Certificate, Fitted
from ....storage.files import Arrays
from ...predictor import Predictor
from ...scoring import fit_scores
from ..cards import describe_certificate
from ..training import arrays_of
from .agreement import ROUNDING, TOLERANCE, is_moderate, require

SOLUTION_TOLERANCE = 1e-9


def restore_model(
    given: TrainingSummary, card: Fitted, predictor: Predictor, objective: Objective
) -> tuple[dict[str, Arrays], Certificate | None]:
    """Return the model's arrays, and the certificate that its coefficients have on the summary."""
    summary = unpack_summary({name: _array(array) for name, array in given.arrays.items()})
    width, n_targets = len(card.features), len(card.targets)
    require(
        (summary.count, summary.n_features) == (card.n_samples, width),
        "the summary must have the card's numbers of rows and features",
    )
    design = design_of(summary, objective.fit_intercept)
    require(len(design.yty) == n_targets, "the summary must have the card's number of targets")
    fit = solve(
        design, objective, card.alpha or 0.0, card.spec.budget, None, card.pin_penalty().target_l1_ratios
    )
    _check_same_model(fit, card, predictor)
    fit = replace(fit, rss=_checked_rss(fit, card, given.rss))

    sample = {
        "fitted": _per_row(given.sample_fitted, n_targets),
        "residuals": _per_row(given.sample_residuals, n_targets),
    }
    require(len(sample["fitted"]) == len(sample["residuals"]), "the sample needs a residual per fitted value")
    arrays = arrays_of(fit) | {"sample": sample}
    if given.held_out_residuals:
        require(card.spec.cv or card.spec.holdout, "held-out residuals need the spec's `cv` or `holdout`")
        residuals = _per_row(given.held_out_residuals, n_targets)
        arrays["held_out"] = {"residuals": residuals}
        if given.held_out_weights:
            weights = arrays["held_out"]["weights"] = _array(given.held_out_weights)
            are_valid = weights.shape == residuals.shape[:1] and (weights > 0).all() and is_moderate(weights)
            require(are_valid, "each held-out residual needs a positive weight")
    return arrays, _verify_certificate(fit, card, predictor.coefficients)


def _verify_certificate(fit: Fit, card: Fitted, coefficients: Floats) -> Certificate | None:
    """Return the card's certificate if the summary reproduces it, and else the recomputed one."""
    kkt = _compute_kkt(fit, coefficients)
    if kkt is None:
        return None
    computed = Certificate.model_validate(describe_certificate(fit, card.features) | {"kkt": kkt})
    claimed = card.certificate
    if claimed is None or claimed.kkt is None:
        return computed
    expected, actual = _flatten_multipliers(computed), _flatten_multipliers(claimed)
    is_reproduced = (
        max((kkt - ROUNDING) / 10, 0) <= claimed.kkt <= 10 * kkt + ROUNDING
        and (claimed.bound_multipliers or {}).keys() == (computed.bound_multipliers or {}).keys()
        and len(actual) == len(expected)
        and np.allclose(actual, expected, rtol=TOLERANCE, atol=ROUNDING * np.abs(expected).max(initial=0))
    )
    return claimed if is_reproduced else computed


def _compute_kkt(fit: Fit, coefficients: Floats) -> float | None:
    """An edit may be too small for `_check_same_model`, or lie along a direction that predicts nothing."""
    objective, design = fit.objective, fit.design
    if objective.constraints or objective.relax:
        # Their conditions need multipliers or the selection, so the coefficients must be the solver's own.
        errors = np.abs(coefficients - fit.coefficients) @ design.norms
        sizes = np.abs(fit.coefficients) @ design.norms
        return float(fit.kkt) if (errors <= SOLUTION_TOLERANCE * sizes).all() else None
    kkt = 0.0
    for target, (alpha, l1_ratio) in enumerate(zip(fit.alphas, fit.l1_ratios, strict=True)):
        problem = Problem(design, replace(objective, l1_ratio=l1_ratio))
        kkt = max(
            kkt, certify(problem, target, np.array([alpha]), Solutions.of(coefficients[target, None]))[0]
        )
    return float(kkt)


def _flatten_multipliers(certificate: Certificate) -> Floats:
    groups: list[Any] = [*(certificate.multipliers or ()), *(certificate.bound_multipliers or {}).values()]
    return np.concatenate([np.zeros(0), *(np.array(group, float).ravel() for group in groups)])


@np.errstate(over="ignore", invalid="ignore")
def _check_same_model(fit: Fit, card: Fitted, predictor: Predictor) -> None:
    """Coefficients are compared by what they predict, since collinear features leave them open."""
    design, coefficients = fit.design, predictor.coefficients
    allowed = TOLERANCE * design.deviations + ROUNDING * np.abs(design.means)
    require(
        (np.abs(predictor.means - design.means) <= allowed).all(), "the summary must have the formula's means"
    )

    # ‖F (β − β′)‖², against the size of the targets and the rounding of the terms.
    steps = coefficients - fit.coefficients
    distances = np.vecdot(design.times(np.arange(design.width), steps), steps)
    noise = ROUNDING * (np.abs(fit.coefficients) @ design.norms) ** 2
    # A column whose mean dwarfs its deviation has few digits left to settle a coefficient.
    noise += design.weight * (16 * EPSILON * np.abs(fit.coefficients) @ np.abs(design.means)) ** 2
    require(
        (np.abs(distances) <= TOLERANCE**2 * design.yty + noise).all() and not steps[:, ~design.usable].any(),
        "the coefficients must be the ones that the summary and the spec give",
    )
    if design.fit_intercept:
        sizes = np.abs(design.target_means) + np.abs(fit.coefficients) @ np.abs(design.means)
        allowed = TOLERANCE * np.sqrt(design.yty / design.weight) + ROUNDING * sizes
        require(
            (np.abs(predictor.baseline - design.target_means) <= allowed).all(),
            "the intercept must be the one that the summary gives",
        )
    if card.spec.budget is not None:
        require(
            np.isclose(card.get_alpha(0) or 0, fit.alphas[0], rtol=1e-3, atol=0),
            "`alpha` must be the budget's",
        )


@np.errstate(over="ignore", invalid="ignore")
def _checked_rss(fit: Fit, card: Fitted, given: list[float] | None) -> Floats:
    design = fit.design
    sizes = np.abs(design.target_means) + np.abs(fit.coefficients) @ (
        np.abs(design.means) + design.deviations
    )
    allowed = TOLERANCE * design.yty + ROUNDING * ((np.abs(fit.coefficients) @ design.norms) ** 2)
    allowed += design.weight * (ROUNDING * sizes) ** 2
    rss = fit.rss if given is None else np.array(given)
    require(
        rss.shape == fit.rss.shape and (np.abs(rss - fit.rss) <= allowed).all(), "`rss` must be the summary's"
    )
    # Scores of a log target are in its own units, of which the summary knows nothing.
    if not card.spec.target_transform:
        low, high = (
            fit_scores(np.maximum(rss + side * allowed, 0), design.target_spreads, design.weight)
            for side in (-1, 1)
        )
        for name in ("r2", "rmse"):
            least, most = sorted((low[name], high[name]))
            score = getattr(card.metrics.train, name)
            holds = np.isnan(least) if score is None else least <= score <= most
            require(holds, f"the card's training `{name}` must be the summary's")
    return rss


def _array(array: Array) -> Floats:
    return np.array(array.data, np.float64).reshape(array.shape)


def _per_row(array: Array, n_targets: int) -> Floats:
    values = _array(array)
    require(
        values.shape[1:] == (n_targets,) and len(values) and is_moderate(values),
        "fitted values and residuals must be rows with a number per target",
    )
    return values
