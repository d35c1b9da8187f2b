"""Whether the parts of an export, each of them well formed, describe one model."""

from collections.abc import Iterable, Sequence

import numpy as np

from ....arrays import Floats
from ....errors import Invalid
from ....limits import MAX_LEVELS, MAX_SPARSE_COLUMNS
from ....regression.problem import Objective
from ....schemas.encoding import Encoding, Formula
from ....schemas.replies import Curve, Fitted
from ....tables.roles import markers_of
from ....tables.table import fold_name, label
from ...documents import per_target
from ..objectives import check_target_count

# A fit's values lie within 1e±100, so no coefficient comes near this, and sums of them stay finite.
LARGEST = 1e250
# Relative to what is compared: far above rounding, and below what changes an answer visibly.
TOLERANCE, ROUNDING = 1e-6, 1e-12


def require(holds: object, rule: str) -> None:
    if not holds:
        raise Invalid(
            "inconsistent_model", f"The export is damaged or edited: {rule}. Export the model again."
        )


def is_moderate(values: object) -> bool:
    return bool((np.abs(np.asarray(values, float)) <= LARGEST).all())


def check_formula(formula: Formula) -> None:
    encoding, features = formula.encoding, formula.encoding.features
    columns = encoding.columns or encoding.inputs
    require(max(len(features), len(columns)) <= MAX_SPARSE_COLUMNS, "it has too many features")
    require(_are_distinct(features), "no two features may share a name")
    require(_are_distinct(encoding.targets), "no two targets may share a name")
    require(set(encoding.inputs) <= set(columns), "`columns` must hold every input")
    require(all(name and name == name.strip() for name in encoding.inputs), "inputs need unpadded names")
    require((encoding.fills is not None) == (encoding.missing == "impute"), '`fills` goes with "impute"')
    numbers = (
        formula.coefficients,
        formula.offsets,
        formula.means,
        formula.origins or [],
        encoding.fills or [],
    )
    require(all(map(is_moderate, numbers)), f"the formula's numbers must be within ±{LARGEST:g}")

    places = {feature: place for place, feature in enumerate(features)} if encoding.categories else {}
    for category in encoding.categories:
        require(0 < len(category.levels) <= MAX_LEVELS, f"a category has from 1 to {MAX_LEVELS:,} levels")
        levels = [*category.levels, category.reference or ""]
        require(all(label(level) == level for level in levels), "levels must be spelt as cells are read")
        own = [places[feature] for feature in category.features]
        shares = [formula.means[place] for place in own]
        require(min(shares) >= -TOLERANCE and sum(shares) <= 1 + TOLERANCE, "levels' means must be shares")
        require(
            not (formula.origins and any(formula.origins[place] for place in own)), "levels have no origin"
        )


@np.errstate(over="ignore", invalid="ignore")
def check_card(card: Fitted, formula: Formula) -> None:
    encoding, coefficients = formula.encoding, np.array(formula.coefficients)
    for field in ("features", "targets", "inputs"):
        require(
            getattr(card, field) == getattr(encoding, field), f"the card's `{field}` must be the formula's"
        )
    require(
        card.coefficients == per_target(coefficients, 0).tolist(),
        "the card's `coefficients` must be the formula's",
    )
    offsets, origins = np.array(formula.offsets), np.array(formula.origins or np.zeros(len(card.features)))
    require(np.shape(card.intercept) == per_target(offsets).shape, "the card needs an `intercept` per target")
    # Without origins the two are one number. With them, each is a sum that was rounded on its own.
    sizes = np.abs(offsets) + np.abs(coefficients) @ (np.abs(origins) + np.abs(formula.means))
    require(is_moderate(sizes), f"the terms of a prediction must be within ±{LARGEST:g}")
    errors = np.abs(offsets - coefficients @ origins - card.intercept)
    require(
        (errors <= ROUNDING * sizes * origins.any()).all(), "the card's `intercept` must be the formula's"
    )
    require(card.spec.fit_intercept or not (offsets.any() or origins.any()), "the spec fits no intercept")
    require(card.n_samples < 2**53, "`n_samples` is too large")
    for field in ("alpha", "l1_ratio", "cv"):
        values = getattr(card, field)
        require(
            not isinstance(values, list) or len(values) == len(card.targets),
            f"a list in `{field}` needs an entry per target",
        )
    for target in range(len(card.targets)):
        if curve := card.get_curve(target):
            _check_curve(curve, card.get_alpha(target))


def check_spec(card: Fitted, encoding: Encoding) -> None:
    spec = card.spec
    require(spec.filled() == spec, "the spec must have its defaults filled in")
    for field in ("missing", "unseen", "level_case", "target_transform"):
        require(
            getattr(spec, field) == getattr(encoding, field), f"the spec's `{field}` must be the formula's"
        )
    require(markers_of(spec) == encoding.na_values, "the spec's `na_values` must be the formula's")
    asked, made = (
        [(each.name, each.op, each.degree, _folded(each.of)) for each in derived]
        for derived in (spec.derived or [], encoding.derived)
    )
    require(asked == made, "the spec's `derived` must be the formula's")
    targets = [spec.target] if isinstance(spec.target, str) else spec.target or encoding.targets
    require(_folded(targets) == _folded(encoding.targets), "the spec's `target` must be the formula's")
    require(_folded([spec.weight]) == _folded([encoding.weight]), "the spec's `weight` must be the formula's")

    require((card.alpha is None) == (spec.kind == "linear"), "every kind but linear has an `alpha`")
    check_target_count(spec, len(targets))
    require(
        isinstance(card.alpha, list) or not isinstance(card.l1_ratio, list),
        "ratios per target need alphas per target",
    )
    for target in range(len(targets)):
        alpha = card.get_alpha(target)
        require(0 <= (alpha or 0) <= LARGEST, f"`alpha` must be from 0 to {LARGEST:g}")
        spec_alpha = spec.alpha[target] if isinstance(spec.alpha, list) else spec.alpha
        require(spec_alpha in (None, "cv", alpha), "the card's `alpha` must be the spec's")
        ratios: Sequence[object] = (
            spec.target_l1_ratios[target : target + 1] or spec.searched_l1_ratios or [spec.l1_ratio]
        )
        require(card.get_l1_ratio(target) in ratios, "the card's `l1_ratio` must be the spec's")
    require((card.cv is None) == (spec.cv is None), "the card has `cv` exactly if the spec has")
    require(card.metrics.holdout is None or spec.holdout, "holdout metrics need the spec's `holdout`")


@np.errstate(over="ignore", invalid="ignore")
def check_restrictions(objective: Objective, coefficients: Floats) -> None:
    def is_within(values: Floats, low: Floats | None, high: Floats | None, sizes: Floats) -> bool:
        slack = TOLERANCE * sizes
        return bool(
            (low is None or (values + slack >= low).all())
            and (high is None or (values - slack <= high).all())
        )

    sizes = np.abs(coefficients)
    require(
        is_within(coefficients, objective.lower, objective.upper, sizes),
        "coefficients must keep their bounds",
    )
    if rules := objective.constraints:
        scales = sizes.max(axis=1, keepdims=True) * np.abs(rules.matrix).sum(axis=1) + TOLERANCE
        require(
            is_within(coefficients @ rules.matrix.T, rules.low, rules.high, scales),
            "coefficients must meet their constraints",
        )


def _check_curve(curve: Curve, alpha: float | None) -> None:
    require(len(curve.alphas) == len(curve.mse) == len(curve.se), "`cv` needs an error for each alpha")
    require(curve.alphas == sorted(curve.alphas, reverse=True), "the alphas of `cv` must descend")
    named = {curve.alpha_min, curve.alpha_1se, *curve.ties}
    require(named <= set(curve.alphas), "`cv` must choose among its alphas")
    require(alpha in (curve.alpha_min, curve.alpha_1se), "`alpha` must be the one that `cv` chose")
    numbers = [*curve.alphas, *filter(None, [*curve.mse, *curve.se])]
    require(is_moderate(numbers) and min(numbers) >= 0, f"the numbers of `cv` must be from 0 to {LARGEST:g}")
    require(len(curve.l1_ratios or ()) == len(curve.l1_ratio_mse or ()), "`cv` needs an error for each ratio")


def _are_distinct(names: list[str]) -> bool:
    return len(set(names)) == len(names)


def _folded(names: Iterable[str | None]) -> list[str | None]:
    return [name and fold_name(name) for name in names]
