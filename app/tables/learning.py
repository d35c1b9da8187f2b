"""What the encoder learns from the training rows: the levels of categories, and the means that fill gaps."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from ..arrays import Floats, Indices, is_sparse
from ..errors import Invalid, listing, quote, suggestion
from ..limits import MAX_LEVELS, MAX_SPARSE_COLUMNS
from ..schemas.encoding import Category, Encoding
from ..schemas.spec import Spec
from .binding import Binding
from .columns import labels_of, sort_levels, too_many_levels
from .encoder import Encoder
from .levels import fold_level, resolve_case_variants
from .matrix_table import where
from .source import Source
from .table import Table, fold_name, label
from .usable_rows import weights_of


@dataclass(frozen=True)
class Learnt:
    encoding: Encoding
    # The numeric terms that have gaps, by their place among the numeric terms.
    gapped: Indices
    has_lone_level: bool
    # The count of imputed values in each input that has any.
    imputed: Counter[str]


@dataclass(frozen=True)
class _Tally:
    names: list[str]
    levels: list[Counter[str]]
    # For each number: the weighted sum of its values, their weight, and the count of its gaps.
    sums: Floats
    # For each number: its largest value, and the negative of its least.
    extremes: Floats

    def merge(self, later: "_Tally") -> "_Tally":
        levels = list(map(add, self.levels, later.levels))
        return _Tally(self.names, levels, self.sums + later.sums, np.fmax(self.extremes, later.extremes))

    def __post_init__(self) -> None:
        for name, levels in zip(self.names, self.levels, strict=True):
            if len(levels) > MAX_LEVELS:
                raise too_many_levels(name)


def learn(source: Source, draft: Encoder, binding: Binding, spec: Spec) -> Learnt:
    imputes = spec.missing == "impute"
    if not imputes and not binding.categories:
        return Learnt(draft.encoding, np.zeros(0, int), False, Counter())
    tally = source.reduce(partial(_tally, draft, binding, imputes), _Tally.merge)
    categories = []
    for name, levels in zip(tally.names, tally.levels, strict=True):
        variants = resolve_case_variants(name, levels, spec.level_case)
        for variant, spelling in variants.items():
            levels[spelling] += levels.pop(variant)
        categories.append(_category(name, levels, spec).model_copy(update={"variants": sorted(variants)}))
    totals, weights, gaps = tally.sums
    means = np.divide(totals, weights, out=np.zeros(len(totals)), where=weights > 0)
    # A column with one value besides its gaps must get just that value, or the rounding would be fitted.
    fills = np.fmin(np.fmax(means, -tally.extremes[1]), tally.extremes[0]).tolist() if imputes else None
    encoding = draft.encoding.model_copy(update={"categories": categories, "fills": fills})
    _check_features(encoding.features)
    has_gaps = {name for name, count in zip(draft.numbers, gaps, strict=True) if count}
    gapped = np.flatnonzero([name in has_gaps for name in draft.numeric_terms])
    imputed = Counter(dict(zip(draft.numeric_inputs, map(int, gaps), strict=False)))
    imputed.update({name: levels[""] for name, levels in zip(tally.names, tally.levels, strict=True)})
    return Learnt(encoding, gapped, any(1 in levels.values() for levels in tally.levels), +imputed)


def _tally(draft: Encoder, binding: Binding, imputes: bool, table: Table) -> _Tally:
    counters = []
    for column in binding.categories:
        levels, codes = labels_of(table, column)
        counters.append(+Counter(dict(zip(levels, np.bincount(codes).tolist(), strict=False))))
    sums, extremes = np.zeros((3, len(draft.numbers))), np.zeros((2, len(draft.numbers)))
    if imputes:
        numbers, weights = draft.read_numbers(table, binding).copy(), weights_of(table, binding.weight)
        rows, columns = where(numbers, np.isnan)
        if is_sparse(numbers):
            extremes[:] = numbers.nanmax(axis=0).toarray(), -numbers.nanmin(axis=0).toarray()
            np.nan_to_num(numbers.data, copy=False)
        else:
            extremes[:] = np.fmax.reduce(numbers), -np.fmin.reduce(numbers)
            numbers[rows, columns] = 0
        gaps = np.bincount(columns, minlength=len(draft.numbers))
        present = weights.sum() - np.bincount(columns, weights[rows], minlength=len(gaps))
        with np.errstate(over="ignore", invalid="ignore"):
            sums[:] = weights @ numbers, np.where(gaps < len(table), present, 0), gaps
    return _Tally([category.name for category in draft.encoding.categories], counters, sums, extremes)


def _category(name: str, counts: Counter[str], spec: Spec) -> Category:
    levels = sort_levels(list(counts))
    chosen = {fold_name(column): label(level) for column, level in (spec.reference or {}).items()}
    reference = chosen.get(
        fold_name(name), levels[0] if spec.kind == "linear" and spec.fit_intercept else None
    )
    if reference is not None and reference not in counts and reference.replace(",", ".") in counts:
        reference = reference.replace(",", ".")  # as the level of a file with decimal commas is spelt
    if reference is not None and spec.level_case == "merge":
        reference = {fold_level(level): level for level in levels}.get(fold_level(reference), reference)
    if reference is not None and reference not in counts:
        hint = suggestion(reference, levels) or f" The levels are {listing(levels)}."
        raise Invalid(
            "unknown_level", f"`reference`: column {quote(name)} has no level {quote(reference)}.{hint}"
        )
    # A lone level keeps its feature, which is then reported as constant.
    if len(levels) == 1:
        reference = None
    return Category(name=name, levels=[level for level in levels if level != reference], reference=reference)


def _check_features(features: list[str]) -> None:
    if len(features) > MAX_SPARSE_COLUMNS:
        raise Invalid(
            "too_many_levels",
            f"The categories make {len(features):,} features, and the limit is "
            f"{MAX_SPARSE_COLUMNS:,}. Leave some out.",
        )
    if len(set(features)) < len(features):
        ((name, _),) = Counter(features).most_common(1)
        raise Invalid(
            "duplicate_feature", f"Two features would be called {quote(name)}. Rename a column or a level."
        )
