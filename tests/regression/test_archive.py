import io

import numpy as np
import pytest
from scipy import sparse

from betahat.errors import Invalid
from betahat.regression.archive import pack_summary, unpack_summary
from betahat.regression.paths import compute_path
from betahat.regression.problem import Objective
from tests.regression.support import DESIGNS, fit_arrays, problem


def summary_of(design):
    if design == "sparse":
        x = sparse.random_array((30, 1_200), density=0.05, rng=np.random.default_rng(0))
        return fit_arrays(x, np.arange(30), "lasso", alpha=1).design.summary
    x, y = problem(design, 0)
    return fit_arrays(np.column_stack([x, np.full(len(y), 0.1), np.zeros(len(y))]), y).design.summary


@pytest.mark.parametrize("design", [*DESIGNS, "sparse"])
def test_a_stored_summary_gives_the_same_path(design):
    summary, file = summary_of(design), io.BytesIO()
    np.savez(file, allow_pickle=False, **pack_summary(summary))
    file.seek(0)
    stored = unpack_summary(np.load(file))
    before, after = (compute_path(one, Objective("lasso"), 5, 0) for one in (summary, stored))
    np.testing.assert_array_equal(after.coefficients, before.coefficients)


@pytest.mark.parametrize("design", ["tall", "wide", "sparse"])
def test_every_array_is_checked(design):
    arrays = pack_summary(summary_of(design))
    for name, array in arrays.items():
        shorter = array[:-1] if array.ndim else array[None]
        damaged = [arrays | {name: bad} for bad in (array * np.nan, array.astype(str), shorter, array[None])]
        if name != "precise_factor":
            damaged.append({other: value for other, value in arrays.items() if other != name})
        for candidate in damaged:
            with pytest.raises(Invalid, match="damaged"):
                unpack_summary(candidate)


@pytest.mark.parametrize(
    ("design", "name", "damage", "cause"),
    [
        ("tall", "cross", np.triu, "symmetric"),
        ("tall", "cross", np.negative, "diagonal"),
        ("tall", "cross", lambda cross: 50 * cross - 49 * np.diag(cross.diagonal()), "semidefinite"),
        ("tall", "precise_factor", lambda factor: 2 * factor, "must factor"),
        ("tall", "weight", np.negative, "positive"),
        ("tall", "count", lambda count: count + 0.5, "whole"),
        ("tall", "n_features", lambda width: width + 1, "targets"),
        ("wide", "weights", np.negative, "weights"),
        ("sparse", "indices", lambda indices: indices + 1_000, "below"),
        ("sparse", "indices", np.negative, "whole"),
        ("sparse", "indptr", np.flip, "rise"),
        ("sparse", "n_features", lambda width: width * 10**9, "at most"),
    ],
)
def test_impossible_values_are_refused(design, name, damage, cause):
    arrays = pack_summary(summary_of(design))
    with pytest.raises(Invalid, match=cause):
        unpack_summary(arrays | {name: damage(arrays[name])})
