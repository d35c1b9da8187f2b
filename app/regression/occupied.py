"""Leaving out the empty columns of sparse rows, so that work follows the entries and not the width."""

from dataclasses import replace

import numpy as np

from ..arrays import Indices, is_sparse
from .layout import Layout
from .problem import Objective, Problem
from .rows import Rows, RowsInMemory
from .summary import KeptRows, Summary

# With more than this share of the columns in use, a narrower copy of the rows does not pay.
OCCUPIED_SHARE = 0.75


def occupied_features(summary: Summary, objective: Objective, layout: Layout) -> Indices | None:
    """All but the features whose coefficient is sure to be zero. None if those are few."""
    if not isinstance(summary, KeptRows) or not is_sparse(summary.block.x):
        return None
    width = summary.n_features - len(layout.gapped)
    needed = np.zeros(summary.n_features, bool)
    needed[summary.block.x.indices] = True
    needed = needed[:width]
    # The solvers expect at least one column.
    needed[0] |= not needed.any()
    needed[layout.gapped] = True
    for category in layout.categories:
        needed[category.features] = True
    if objective.lower is not None:
        needed |= objective.lower > 0
    if objective.upper is not None:
        needed |= objective.upper < 0
    if objective.constraints is not None:
        needed |= objective.constraints.matrix.any(axis=0)
    return np.flatnonzero(needed) if needed.sum() <= OCCUPIED_SHARE * width else None


def narrowed(problem: Problem) -> tuple[Problem, Indices]:
    """The problem on its occupied features, and their places among all."""
    features = occupied_features(problem.design.summary, problem.objective, Layout())
    if features is None:
        return problem, np.arange(problem.design.width)
    return problem.subset(features), features


def narrowed_rows(summary: Summary, layout: Layout, features: Indices) -> tuple[Rows, Layout]:
    """The rows of these features, followed as before by their gap indicators, and their layout."""
    assert isinstance(summary, KeptRows)
    indicators = np.arange(summary.n_features - len(layout.gapped), summary.n_features)
    block = replace(summary.block, x=summary.block.x[:, np.append(features, indicators)])
    categories = tuple(
        replace(each, features=slice(*np.searchsorted(features, [each.features.start, each.features.stop])))
        for each in layout.categories
    )
    return RowsInMemory(block), replace(
        layout, gapped=np.searchsorted(features, layout.gapped), categories=categories
    )
