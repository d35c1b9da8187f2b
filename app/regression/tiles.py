"""A single-precision copy of dense rows, to find quickly the few features worth an exact look.

Its columns are cut into tiles small enough for BLAS to multiply where they lie, without packing them first.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from ..arrays import Floats
from .jit import MATRIX, VECTOR, kernel

TILE_WIDTH = 64
SINGLE_EPSILON = float(np.finfo(np.float32).eps)


class Tiles:
    def __init__(self, x: Floats, centres: Floats, norms: Floats) -> None:
        """`norms` are those of the columns of x − centres, without weights."""
        self.norms = np.where(norms > 0, norms, 1)
        # Whatever the order of the sum, an inner product of unit vectors is off by less than this.
        self.error = (len(x) + 8) * SINGLE_EPSILON
        self._tiles = np.zeros((-(-len(norms) // TILE_WIDTH), len(x), TILE_WIDTH), np.float32)
        _fill(x, centres, 1 / self.norms, self._tiles)

    def cosines(self, unit_vectors: Floats) -> NDArray[np.float32]:
        """Of the angle between each vector and each column."""
        products = np.empty((len(unit_vectors), len(self._tiles), TILE_WIDTH), np.float32)
        np.matmul(unit_vectors.astype(np.float32), self._tiles, out=products.transpose(1, 0, 2))
        return products.reshape(len(products), -1)[:, : len(self.norms)]


@kernel(MATRIX, VECTOR, VECTOR, types.float32[:, :, ::1], reorder=False)
def _fill(x: Floats, centres: Floats, scales: Floats, tiles: NDArray[np.float32]) -> None:
    for first_row in range(0, len(x), 16):
        for tile in range(len(tiles)):
            columns = slice(tile * TILE_WIDTH, (tile + 1) * TILE_WIDTH)
            tile_centres, tile_scales = centres[columns], scales[columns]
            for row in range(first_row, min(first_row + 16, len(x))):
                source, target = x[row][columns], tiles[tile, row]
                for column in range(len(source)):
                    target[column] = (source[column] - tile_centres[column]) * tile_scales[column]
