"""The rows of a fit, wherever they are: in memory, in files or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from ..arrays import Floats, Indices, Matrix, is_sparse
from ..errors import Invalid
from ..limits import MAX_CELLS

Result = TypeVar("Result")


@dataclass(frozen=True)
class Block:
    """Consecutive rows: features (C-ordered, CSR or `Columns`), a column per target, and positive weights.

    A CSR row may list its columns in any order, but none twice: kernels rely on that and check no bounds.
    """

    x: Matrix
    y: Floats
    weights: Floats
    start: int = 0
    folds: Indices | None = None

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def take(self, rows: Indices) -> "Block":
        folds = None if self.folds is None else self.folds[rows]
        x = self.x.take(rows, 0) if isinstance(self.x, np.ndarray) else self.x[rows]
        return Block(x, self.y.take(rows, 0), self.weights[rows], folds=folds)

    def first_features(self, width: int) -> "Block":
        """Without the gap indicators that may follow the features."""
        if self.x.shape[1] == width:
            return self
        x = self.x[:, :width]
        return replace(self, x=x if is_sparse(x) else np.ascontiguousarray(x))


class Rows(Protocol):
    @property
    def count(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def sparse(self) -> bool: ...

    def reduce(
        self,
        read: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        folds: Indices | None = None,
        *,
        by_columns: bool = False,
    ) -> Result:
        """One pass: `read` every block, and `merge` in row order. Each block gets its share of `folds`.

        `by_columns` says that `read` only takes rows and moments, so that its features may be `Columns`.
        """


@dataclass(frozen=True)
class RowsInMemory:
    block: Block

    @property
    def count(self) -> int:
        return len(self.block)

    @property
    def width(self) -> int:
        return int(self.block.x.shape[1])

    @property
    def sparse(self) -> bool:
        return is_sparse(self.block.x)

    def reduce(
        self,
        read: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        folds: Indices | None = None,
        *,
        by_columns: bool = False,
    ) -> Result:
        return read(replace(self.block, folds=folds))


def stack(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    features = [block.x for block in blocks]
    return Block(
        sparse.vstack(features, format="csr") if any(map(is_sparse, features)) else np.vstack(features),
        np.vstack([block.y for block in blocks]),
        np.concatenate([block.weights for block in blocks]),
        folds=None if blocks[0].folds is None else np.hstack([np.asarray(block.folds) for block in blocks]),
    )


def collect(rows: Rows) -> Block:
    """All rows as one block, for the fits that must hold them."""
    if not rows.sparse and rows.count * rows.width > MAX_CELLS:
        raise Invalid(
            "too_much_work",
            f"This fit must hold all {rows.count:,} × {rows.width:,} cells in memory, and the limit is "
            f"{MAX_CELLS:,}. Use fewer features or fewer folds.",
        )
    return stack(rows.reduce(_listed, add))


def _listed(block: Block) -> list[Block]:
    return [block]
