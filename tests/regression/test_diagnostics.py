import numpy as np
import pytest
from scipy import sparse

from betahat.errors import Invalid
from betahat.regression.diagnostics import diagnose
from betahat.regression.fit import summarise
from tests.regression.support import assert_close, problem, rows_of


def diagnostics_of(x, fit_intercept=True):
    return diagnose(summarise(rows_of(x, np.arange(x.shape[0]))), fit_intercept)


@pytest.mark.parametrize("design", ["correlated", "badly scaled"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_figures_of_the_correlation_matrix(design, fit_intercept):
    x, _ = problem(design, 0)
    found, columns = diagnostics_of(x, fit_intercept), x - fit_intercept * x.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0)
    assert found.rank == x.shape[1]
    assert_close(found.vif, np.diag(np.linalg.inv(columns.T @ columns)))
    assert_close(found.condition_number, np.linalg.cond(columns))
    assert_close(found.determinant, np.linalg.det(columns.T @ columns))
    assert_close(found.log_determinant, np.log(found.determinant))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_dependent_groups_and_constants_are_named(form):
    x = problem("tall", 0)[0][:, :5]
    found = diagnostics_of(form(np.column_stack([x, x[:, 0] - x[:, 1], 3 * x[:, 2] + 1, np.full(200, 0.1)])))
    assert (found.rank, found.determinant, found.condition_number) == (5, 0, np.inf)
    assert [group.tolist() for group in found.aliased] == [[0, 1, 5], [2, 6]]
    assert found.constant.tolist() == [7]
    assert_close(found.vif[3:5], diagnostics_of(x).vif[3:])
    assert np.isinf(found.vif[[0, 1, 2, 5, 6]]).all()
    assert np.isnan(found.vif[7])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_wide_design_has_the_rank_of_its_rows(form):
    found = diagnostics_of(form(np.random.default_rng(0).normal(size=(20, 4_100))))
    assert (found.rank, found.log_determinant, len(found.aliased)) == (19, -np.inf, 1)


def test_a_design_past_the_limit_is_refused():
    with pytest.raises(Invalid, match="past the limit"):
        diagnostics_of(sparse.eye_array(6_000, format="csr"))
