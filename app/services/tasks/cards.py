"""The documents that describe a fit: its formula and its card."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...arrays import Indices
from ...errors import Invalid, listing, quote
from ...regression.cross_validation import Choice
from ...regression.fit import Fit
from ...regression.summary import Moments
from ...schemas.encoding import Formula
from ...schemas.replies import Notice
from ...schemas.spec import Spec
from ...tables.encoder import Encoder
from ..documents import describe_scale, per_target

# A mean this many deviations from zero would cost a prediction as many digits.
FAR_MEAN = 1e4
HIGH_INFLATION = 1_000
LOOSE_KKT = 1e-7


def formula_of(fit: Fit, encoder: Encoder) -> Formula:
    design, summary = fit.design, fit.design.summary
    if not (np.isfinite(fit.coefficients).all() and np.isfinite(fit.intercepts).all()):
        raise Invalid(
            "out_of_range", "The coefficients are too large for numbers. Change the columns' units."
        )
    far = (
        (np.abs(design.means) > FAR_MEAN * design.deviations)
        & fit.coefficients.any(axis=0)
        & design.fit_intercept
    )
    for levels in encoder.level_features:
        far[levels] = False
    origins, means, offsets = None, design.means, fit.intercepts
    if far.any():
        shift, offset = (
            (summary.shift, summary.offset) if isinstance(summary, Moments) else (means, 0 * means)
        )
        origins = np.where(far, shift[: design.width], 0).tolist()
        means = np.where(far, offset[: design.width], means)
        offsets = design.target_means - fit.coefficients @ means
    return Formula.model_construct(
        encoding=encoder.encoding,
        coefficients=(fit.coefficients + 0.0).tolist(),
        offsets=offsets.tolist(),
        origins=origins,
        means=means.tolist(),
    )


def card_of(
    fit: Fit, spec: Spec, encoder: Encoder, metrics: dict[str, Any], notices: list[Notice]
) -> dict[str, Any]:
    encoding = encoder.encoding
    features = encoding.features
    alphas_vary = spec.alpha == "cv" or isinstance(spec.alpha, list) or isinstance(spec.l1_ratio, list)
    alpha = per_target(fit.alphas if alphas_vary else fit.alphas[:1]).tolist()
    l1_ratio = per_target(fit.l1_ratios if isinstance(spec.l1_ratio, list) else fit.l1_ratios[:1]).tolist()
    card = {
        "spec": spec.document(),
        "alpha": None if spec.kind == "linear" else alpha,
        **({"l1_ratio": l1_ratio} if spec.kind == "elastic_net" else {}),
        "n_samples": fit.design.count,
        "features": features,
        "targets": encoding.targets,
        "inputs": encoding.inputs,
        "intercept": per_target(fit.intercepts + 0.0).tolist(),
        "coefficients": per_target(fit.coefficients + 0.0, 0),
        "metrics": metrics,
        "certificate": describe_certificate(fit, features),
        "warnings": [notice.model_dump() for notice in [*notices, *_warnings(fit, spec, encoder)]],
    }
    if curves := [_curve(choice, spec) | describe_scale(encoding, "log") for choice in fit.choices]:
        card["cv"] = curves if len(curves) > 1 else curves[0]
    return card


def describe_certificate(fit: Fit, features: list[str]) -> dict[str, Any]:
    certificate: dict[str, Any] = {"kkt": float(fit.kkt)}
    if fit.multipliers is not None:
        certificate["multipliers"] = per_target(fit.multipliers, 0).tolist()
    if fit.bound_multipliers is not None:
        held = np.flatnonzero(fit.bound_multipliers.any(axis=0))
        certificate["bound_multipliers"] = {
            features[j]: per_target(fit.bound_multipliers[:, j]).tolist() for j in held
        }
    return certificate


def _curve(choice: Choice, spec: Spec) -> dict[str, Any]:
    curve = choice.curve
    document = {"alphas": curve.alphas, "mse": curve.mse, "se": curve.se, "ties": curve.ties}
    document |= {"alpha_min": curve.alphas[curve.best], "alpha_1se": curve.alphas[curve.within_one_se]}
    if isinstance(spec.l1_ratio, list):
        return document | {"l1_ratios": spec.l1_ratio, "l1_ratio_mse": choice.least_errors}
    return document


def _warnings(fit: Fit, spec: Spec, encoder: Encoder) -> Iterator[Notice]:
    yield from _warn_of_dependence(fit, encoder)
    targets, factors = encoder.encoding.targets, fit.objective.penalty_factors
    for index, (target, coefficients) in enumerate(zip(targets, fit.coefficients, strict=True)):
        suffix = f" for {quote(target)}" if len(targets) > 1 else ""
        if fit.choices and len((curve := fit.choices[index].curve).alphas) > 1 and spec.alphas != "knots":
            penalized = coefficients if factors is None else coefficients[factors > 0]
            is_smallest = curve.best == len(curve.alphas) - 1 and curve.alphas[-1] > 0
            if is_smallest or (curve.best == 0 and penalized.any()):
                side = "smallest" if is_smallest else "largest"
                yield Notice(
                    code="alpha_at_edge", message=f"The {side} alpha tried has the least error{suffix}."
                )
        if spec.kind in ("lasso", "elastic_net") and not coefficients.any():
            yield Notice(
                code="no_feature_selected", message=f"At this alpha every coefficient{suffix} is zero."
            )
    if spec.holdout and spec.holdout.split == "shuffle" and spec.cv and spec.cv.keeps_rows_apart:
        yield Notice(
            code="random_holdout",
            message="The holdout takes rows at random, whatever their group or time, so its metrics may be "
            "too good. Judge the model by `cv`.",
        )
    if spec.time is not None and spec.cv and not spec.cv.keeps_rows_apart:
        yield Notice(
            code="unused_time",
            message=f'The folds ignore {quote(spec.time)}. To order them by it, set `cv.split` to "time".',
        )
    if not fit.kkt <= LOOSE_KKT:
        yield Notice(
            code="loose_certificate",
            message=f"The optimality conditions hold only to {fit.kkt:.1e}. Bring the columns, bounds and "
            "constraints to similar scales.",
        )


def _warn_of_dependence(fit: Fit, encoder: Encoder) -> Iterator[Notice]:
    def list_columns(features: Indices) -> str:
        terms = np.unique(np.searchsorted(encoder.term_starts, features, side="right") - 1)
        return listing([encoder.encoding.terms[term] for term in terms.tolist()], 30)

    if len(constant := fit.constant_features):
        yield Notice(
            code="constant_column", message=f"Without effect, as they never vary: {list_columns(constant)}."
        )
    if (solution := fit.least_squares) is None:
        return
    # The levels of two nested categories form many groups, which name the same columns.
    for columns in list(dict.fromkeys(map(list_columns, solution.aliased)))[:20]:
        yield Notice(
            code="collinear",
            message=f"{columns} depend on each other exactly, so the data cannot identify their "
            "coefficients. These are the smallest of many that fit equally well. Leave one out, or use "
            "`ridge`.",
        )
    inflation = np.vecdot(solution.inverse_root, solution.inverse_root) * fit.design.norms**2
    for group in solution.aliased:
        inflation[group] = 0
    if len(unstable := np.flatnonzero(inflation > HIGH_INFLATION)):
        yield Notice(
            code="collinear",
            message=f"The features of {list_columns(unstable)} nearly depend on each other (variance "
            f"inflation above {HIGH_INFLATION:,}), so their coefficients are unstable. Leave one out, or "
            "use `ridge`.",
        )
