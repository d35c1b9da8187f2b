"""Dealing labels by NumPy's `RandomState.permutation`, as scikit-learn does, in a fraction of its time.

A fit on a cluster waits for it. NumPy stalls on each rejected draw and each distant place, where this lists
the places without a branch, and fetches them ahead of their swaps.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from .jit import INT, kernel, prefetch

DRAWS, SWAPS_AHEAD = 2**14, 48


def deal(labels: NDArray[np.int16], seed: int) -> None:
    """Moves the label in each place i to `permutation[i]`."""
    state, count = np.random.RandomState(seed), len(labels)
    if not DRAWS < count < 2**32:
        labels[state.permutation(count)] = labels.copy()
        return
    partners, last = np.zeros(count + SWAPS_AHEAD, np.uint32), count - 1
    while last > 0:
        last = _pair(partners, last, state.randint(2**32, size=DRAWS, dtype=np.uint32))
    _swap_back(labels, partners)


@kernel(types.uint32[::1], INT, types.uint32[::1])
def _pair(partners: NDArray[np.uint32], last: int, draws: NDArray[np.uint32]) -> int:
    """Fisher and Yates's swaps from `last` down, as far as the draws go. Returns the next place."""
    mask = 2**32 - 1
    for draw in draws:
        if last == 0:
            break
        while mask >> 1 >= last:
            mask >>= 1
        partners[last] = partner = draw & mask
        last -= partner <= last
    return last


@kernel(types.int16[::1], types.uint32[::1])
def _swap_back(labels: NDArray[np.int16], partners: NDArray[np.uint32]) -> None:
    """The swaps in reverse order make the inverse of the permutation, so no row numbers need be moved."""
    for place in range(1, len(labels)):
        prefetch(labels, partners[place + SWAPS_AHEAD])
        labels[place], labels[partners[place]] = labels[partners[place]], labels[place]
