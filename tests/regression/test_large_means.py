"""A column whose mean dwarfs its deviation, beside a near-duplicate pair, against exact arithmetic."""

import mpmath
import numpy as np
import pytest

from tests.regression.support import fit_arrays, terms


@pytest.mark.parametrize("mean", [1e9, 1e12, 1e14])
@pytest.mark.parametrize("seed", range(5))
def test_least_squares_keeps_its_digits(seed, mean):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 4))
    x[:, 1] = x[:, 0] + 1e-5 * x[:, 1]
    y = x.sum(axis=1) + rng.normal(size=30)
    x = x * [1e3, 1e-2, 1, 1e-4] + [0, 0, mean, 0]
    with mpmath.workdps(120):
        columns = mpmath.matrix(np.column_stack([np.ones(30), x]).tolist())
        exact = mpmath.lu_solve(columns.T * columns, columns.T * mpmath.matrix(y.tolist()))
    model = fit_arrays(x, y)
    np.testing.assert_allclose(terms(model), [float(term) for term in exact], rtol=1e-11)
    assert model.kkt < 1e-9
