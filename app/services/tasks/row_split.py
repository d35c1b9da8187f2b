"""Splitting the usable rows into training and holdout rows."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Indices
from ...errors import Invalid, quote
from ...regression.folds import holdout_mask, select_group_holdout, select_time_holdout
from ...schemas.spec import Spec
from ...tables.encoder import gap_error
from ...tables.row_keys import read_groups, read_times
from ...tables.source import Source


@dataclass(frozen=True)
class RowSplit:
    training: Source
    holdout: Source | None
    # Of the training rows: each one's group, numbered from 0, and its position in time order.
    groups: Indices | None
    time_ranks: Indices | None

    @property
    def row_count(self) -> int:
        return len(self.training) + (0 if self.holdout is None else len(self.holdout))


def split_rows(source: Source, spec: Spec) -> RowSplit:
    """Split `source` by `spec`. A missing group or time is handled like a missing target."""
    keys: dict[str, Floats] = {}
    is_complete = np.ones(len(source), bool)
    names = {
        "cv.groups": spec.cv.groups if spec.cv else None,
        "time": spec.time if spec.has_time_split else None,
    }
    for field, name in names.items():
        if name is None:
            continue
        column = source.header.require(name, f"`{field}` names")
        keys[field] = (
            read_times(source, column, spec)
            if field == "time"
            else read_groups(source, column, spec.level_case)
        )
        is_missing = np.isnan(keys[field])
        if is_missing.any() and spec.missing == "error":
            row = next(source.select(is_missing).tables()).row_numbers[0]
            raise gap_error(source.header.names[column], row, training=True)
        is_complete &= ~is_missing
        if not is_complete.any():
            raise Invalid(
                "no_rows", f"No row has both a target and a value in {quote(name)}, which `{field}` names."
            )
    source = source.select(is_complete)
    groups = _number_groups(keys["cv.groups"][is_complete]) if "cv.groups" in keys else None
    time_ranks = _rank_times(keys["time"][is_complete]) if "time" in keys else None
    if spec.holdout is None:
        return RowSplit(source, None, groups, time_ranks)

    if spec.holdout.split == "time":
        ranks = np.arange(len(source)) if time_ranks is None else time_ranks
        is_held_out = select_time_holdout(ranks, spec.holdout.test_size)
    elif spec.holdout.split == "groups":
        assert groups is not None
        is_held_out = select_group_holdout(groups, spec.holdout.test_size, spec.holdout.seed)
    else:
        is_held_out = holdout_mask(len(source), spec.holdout.test_size, spec.holdout.seed)
    return RowSplit(
        source.select(~is_held_out),
        source.select(is_held_out),
        None if groups is None else _number_groups(groups[~is_held_out]),
        None if time_ranks is None else _rank_times(time_ranks[~is_held_out]),
    )


def _number_groups(groups: Floats | Indices) -> Indices:
    """Renumber the groups that have rows consecutively, in the same order."""
    indices = groups.astype(np.int64, copy=False)
    return (np.cumsum(np.bincount(indices) > 0) - 1)[indices]


def _rank_times(times: Floats | Indices) -> Indices:
    """Return each row's position in time order. Rows with equal times keep their order."""
    ranks = np.empty(len(times), np.int64)
    ranks[np.argsort(times, kind="stable")] = np.arange(len(times))
    return ranks
