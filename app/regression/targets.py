"""Summaries and rows restricted to some of the targets, which may each have their own penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Indices
from .rows import Block, Result, Rows
from .summary import KeptRows, Summary


def select_targets(summary: Summary, targets: Sequence[int]) -> Summary:
    if isinstance(summary, KeptRows):
        return KeptRows(_select_block_targets(summary.block, targets))
    feature_count = summary.n_features
    return summary.select_columns(np.arange(feature_count), feature_count + np.asarray(targets))


@dataclass(frozen=True)
class TargetRows:
    """A view of `rows` whose blocks hold only `targets`."""

    rows: Rows
    targets: Sequence[int]

    @property
    def count(self) -> int:
        return self.rows.count

    @property
    def width(self) -> int:
        return self.rows.width

    @property
    def sparse(self) -> bool:
        return self.rows.sparse

    def reduce(
        self,
        read: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        folds: Indices | None = None,
        *,
        by_columns: bool = False,
    ) -> Result:
        return self.rows.reduce(
            partial(_read_targets, read, self.targets), merge, folds, by_columns=by_columns
        )


def _read_targets(read: Callable[[Block], Result], targets: Sequence[int], block: Block) -> Result:
    return read(_select_block_targets(block, targets))


def _select_block_targets(block: Block, targets: Sequence[int]) -> Block:
    return replace(block, y=block.y.take(targets, axis=1))
