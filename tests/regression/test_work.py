"""Work that is out of all proportion is refused before it starts."""

import numpy as np
import pytest

from betahat.errors import Invalid
from betahat.regression.cross_validation import Search
from betahat.regression.folds import make_folds
from betahat.regression.problem import Constraints
from tests.regression.support import fit_arrays, path_of

RATIOS = tuple(np.linspace(0.05, 1, 20))
RISING = Constraints(np.diff(np.eye(2_000)[:501], axis=0), np.zeros(500), np.full(500, np.inf))


def noise(count, width, n_targets=1):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, width)), rng.normal(size=(count, n_targets))


def search(count, *grids):
    return Search(make_folds(count, 10, "shuffle", 0, None), *grids)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: fit_arrays(*noise(100, 20, 100), "elastic_net", search=search(100, 2_000, RATIOS)), "fits"),
        (lambda: fit_arrays(*noise(2_000, 5, 100), "ridge", search=search(2_000, 2_000)), "residuals"),
        (lambda: fit_arrays(*noise(50, 2_000), "ridge", search=search(50), constraints=RISING), "fits"),
        (lambda: path_of(*noise(50, 2_000), 2_000, "ridge", constraints=RISING), "fits"),
    ],
)
def test_too_much_work_is_refused(attempt, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        attempt()
    assert refusal.value.code == "too_much_work"


def test_a_penalty_that_overflows_is_refused():
    with pytest.raises(Invalid, match="too large to hold"):
        fit_arrays(
            *noise(20, 300),
            "lasso",
            alpha=1e150,
            weights=np.full(20, 1e20),
            penalty_factors=np.full(300, 1e150),
        )
