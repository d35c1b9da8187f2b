"""Whether rows are the ones behind a summary, told by their moments, which no order of the rows changes."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from .design import EPSILON, design_of
from .rows import Block, Rows
from .scan import moments_of
from .summary import Moments, Summary, merge_moments, tolerating_overflow

TOLERANCE = 1e-11
# Wide rows are compared along a few random directions, which any change to a cell moves.
N_PROBES = 8


def are_training_rows(summary: Summary, rows: Rows) -> bool:
    width = summary.n_features
    if rows.count != summary.count or rows.width < width:
        return False
    sizes, probes = np.abs(summary.means), None
    if not isinstance(summary, Moments):
        deviations = design_of(summary, True).deviations
        scales = np.where(deviations > 0, deviations, np.where(sizes[:width] > 0, sizes[:width], 1))
        probes = np.random.default_rng(0).normal(size=(width, N_PROBES)) / scales[:, None]
        sizes = np.append(sizes[:width] @ np.abs(probes), sizes[width:])
        summary = _moments(width, probes, summary.block.take(np.flatnonzero(summary.block.weights)))
    return _agree(summary, rows.reduce(partial(_moments, width, probes), merge_moments), sizes)


@tolerating_overflow
def _moments(width: int, probes: Floats | None, block: Block) -> Moments:
    block = block.first_features(width)
    return moments_of(block if probes is None else replace(block, x=np.ascontiguousarray(block.x @ probes)))


@tolerating_overflow
def _agree(known: Moments, given: Moments, sizes: Floats) -> bool:
    """`sizes` are the magnitudes of the columns, to which the rounding of their cells is proportional."""
    if known.cross.shape != given.cross.shape or abs(known.weight - given.weight) > TOLERANCE * known.weight:
        return False
    deviations = np.sqrt(known.cross.diagonal() / known.weight)
    noise = TOLERANCE * deviations + 4 * EPSILON * sizes
    allowed = known.weight * np.outer(noise, deviations + noise)
    same_means = np.abs((known.shift - given.shift) + (known.offset - given.offset)) <= noise
    return bool(same_means.all() and (np.abs(known.cross - given.cross) <= allowed + allowed.T).all())
