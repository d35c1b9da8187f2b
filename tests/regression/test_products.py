"""The register-tiled cross-products, at every remainder of width and for each size of register."""

import os
import subprocess
import sys

import numpy as np
import pytest

from betahat.arrays import Columns
from betahat.regression.rows import Block
from betahat.regression.scan import NARROW_COLUMNS, moments_of


@pytest.mark.parametrize("width", [*range(1, 50), 101, NARROW_COLUMNS - 2, NARROW_COLUMNS - 1])
def test_moments_of_scattered_weighted_rows_are_their_covariances(width):
    rng = np.random.default_rng(width)
    values, weights = rng.normal(3, size=(700, width + 1)), rng.uniform(0.1, 9, 700)
    rows = np.sort(rng.choice(700, rng.choice([1, 127, 128, 129, 600]), replace=False))
    moments = moments_of(Block(values[:, :-1].copy(), values[:, -1:].copy(), weights), rows)
    expected = np.cov(values[rows].T, aweights=weights[rows], ddof=0)
    np.testing.assert_allclose(moments.cross / moments.weight, expected, atol=1e-13)
    np.testing.assert_allclose(moments.means, np.average(values[rows], 0, weights[rows]), rtol=1e-13)
    assert moments.log_weight == pytest.approx(np.log(weights[rows]).sum())


@pytest.mark.parametrize("width", [*range(1, 10), 50, 101, NARROW_COLUMNS - 3, NARROW_COLUMNS + 1])
@pytest.mark.parametrize("precise", [False, True])
def test_separate_columns_give_the_bits_that_rows_give(width, precise):
    rng = np.random.default_rng(width)
    count = rng.choice([1, 47, 128, 1_001])
    x, y, weights = (
        rng.normal(1e6, size=(count, width)),
        rng.normal(size=(count, 2)),
        rng.uniform(1, 9, count),
    )
    by_rows, by_columns = (
        moments_of(Block(cells, y, weights), precise=precise) for cells in (x, Columns(x.T))
    )
    np.testing.assert_equal(vars(by_columns), vars(by_rows))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it compiles for older x86 processors")
@pytest.mark.parametrize(("features", "lanes"), [("+sse2", 2), ("+avx", 4)])
def test_narrower_registers_give_the_same(features, lanes, tmp_path):
    script = f"""
import numpy as np
from betahat.regression.products import LANES, add_products, padded_zeros
assert LANES == {lanes}
for columns in range(1, 40):
    rows = padded_zeros(33, columns)
    rows[:, :columns] = np.random.default_rng(0).normal(size=(33, columns))
    sums = padded_zeros(rows.shape[1], columns)
    add_products(rows, columns, sums, np.zeros(33, int), columns)
    np.testing.assert_allclose(np.tril(sums), np.tril(rows.T @ rows), atol=1e-12)
"""
    older = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | older, check=True)
