"""Which rows are held out: the choices that scikit-learn's splitters make.

Importing it takes longer than most fits, so the simple splitters are restated here, and tested against it.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Indices, Mask
from ..errors import Invalid
from ..limits import MAX_FOLDS
from .shuffling import deal

Split = Literal["shuffle", "blocks", "time"]


@dataclass(frozen=True)
class Folds:
    """`labels` puts each row in one of `parts` parts. None gives each row a part of its own."""

    labels: Indices | None
    parts: int
    # Each part is predicted from those before it, and the first is never tested.
    ordered: bool = False
    # Each part is one row or one group.
    has_single_units: bool = False


def make_folds(
    count: int,
    folds: int | Literal["loo"],
    split: Split,
    seed: int,
    groups: Indices | None,
    time_ranks: Indices | None = None,
) -> Folds:
    """`groups` numbers the rows' groups from 0, in sorted order.

    `time_ranks` has each row's position in time order. By default that is the order of the rows.
    """
    units, unit = (count, "rows") if groups is None else (int(groups.max()) + 1, "groups")
    if units < 2 + (split == "time"):
        raise Invalid(
            "too_few_rows",
            f"Cross-validation needs at least {2 + (split == 'time')} {unit}, and there are {units}. "
            "Give `alpha` as a number.",
        )
    most = units - (split == "time")
    n_folds = most if folds == "loo" else min(folds, most)
    if split == "time" and n_folds == most:
        return Folds(time_ranks, count, ordered=True, has_single_units=True)
    if n_folds == units:
        return Folds(groups, units, has_single_units=True)
    if n_folds > MAX_FOLDS:
        raise Invalid("too_much_work", f"`cv.folds` may be at most {MAX_FOLDS:,}.")
    if split == "time":
        sizes = np.full(n_folds + 1, count // (n_folds + 1))
        sizes[0] += count % (n_folds + 1)
        labels = np.arange(n_folds + 1, dtype=np.int16).repeat(sizes)
        return Folds(labels if time_ranks is None else labels[time_ranks], n_folds + 1, ordered=True)
    if groups is not None:
        return Folds(_group_labels(groups, n_folds), n_folds)
    labels = np.arange(n_folds, dtype=np.int16).repeat(
        count // n_folds + (np.arange(n_folds) < count % n_folds)
    )
    if split == "shuffle":
        deal(labels, seed)
    return Folds(labels, n_folds)


def holdout_mask(count: int, test_size: float, seed: int, unit: str = "rows") -> Mask:
    """`test_size` is a share of the rows if below 1, else their number."""
    held = np.zeros(count, np.int16)
    held[: _count_held_out(count, test_size, unit)] = 1
    deal(held, seed)
    return held.astype(bool)


def select_group_holdout(groups: Indices, test_size: float, seed: int) -> Mask:
    """Select whole groups, as `GroupShuffleSplit` does. A number of rows selects that fraction of groups."""
    fraction = test_size if test_size < 1 else _count_held_out(len(groups), test_size, "rows") / len(groups)
    return holdout_mask(int(groups.max()) + 1, fraction, seed, "groups")[groups]


def select_time_holdout(time_ranks: Indices, test_size: float) -> Mask:
    """Select the last rows in time order."""
    return time_ranks >= len(time_ranks) - _count_held_out(len(time_ranks), test_size, "rows")


def _count_held_out(count: int, test_size: float, unit: str) -> int:
    size = math.ceil(test_size * count) if test_size < 1 else int(test_size)
    if size >= count:
        raise Invalid(
            "too_few_rows",
            f"A holdout of {test_size:g} leaves none of the {count:,} {unit} to train on. Lower it.",
        )
    return size


def _group_labels(groups: Indices, n_folds: int) -> Indices:
    from sklearn.model_selection import GroupKFold

    labels = np.zeros(len(groups), np.int16)
    for fold, (_, test) in enumerate(GroupKFold(n_folds).split(labels, groups=groups)):
        labels[test] = fold
    return labels
