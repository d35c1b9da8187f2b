import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from statsmodels.regression.linear_model import OLS, WLS

from betahat.errors import Invalid
from betahat.regression.cross_validation import Search
from betahat.regression.fingerprint import are_training_rows
from betahat.regression.fit import summarise
from betahat.regression.folds import make_folds
from betahat.regression.inference import influence, uncertainty_of
from betahat.regression.uncertainty import Uncertainty, conformal_half_widths
from tests.regression.support import RowsInBlocks, assert_close, fit_arrays, problem, rows_of, table_of

both_forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array])
with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def noisy(width=4):
    rng = np.random.default_rng(0)
    x = rng.normal(2, 1, (width + 60, width))
    y = 1 + x @ rng.normal(size=(width, 2)) / 4 + rng.normal(size=(len(x), 2)) * x[:, :1]
    return x, y, rng.uniform(0.2, 3, len(x))


def with_constant(x, fit_intercept=True):
    return np.column_stack([np.ones(len(x)), x]) if fit_intercept else x


@both_forms
@with_and_without_intercept
@pytest.mark.parametrize("covariance", ["classical", "hc0", "hc1", "hc2", "hc3"])
def test_the_table_is_that_of_statsmodels(covariance, fit_intercept, form):
    x, y, weights = noisy()
    model = fit_arrays(form(x), y, weights=weights, fit_intercept=fit_intercept)
    table = table_of(model, covariance, RowsInBlocks(rows_of(form(x), y, weights), 9), target=1)
    peer = WLS(y[:, 1], with_constant(x, fit_intercept), weights).fit()
    robust = peer if covariance == "classical" else peer.get_robustcov_results(covariance, use_t=True)
    assert_close([table.estimate, table.se, table.t], [robust.params, robust.bse, robust.tvalues])
    assert_close([table.p, table.lower, table.upper], [robust.pvalues, *robust.conf_int().T])
    assert_close(
        [table.r2, table.adj_r2, table.f, table.f_p],
        [peer.rsquared, peer.rsquared_adj, robust.fvalue, robust.f_pvalue],
    )
    assert (table.df_model, table.df_residual) == (peer.df_model, peer.df_resid)
    # R counts the variance as a parameter, and statsmodels does not.
    expected = [peer.scale**0.5, peer.llf, peer.aic + 2, peer.bic + np.log(len(y))]
    assert_close([table.residual_sd, table.log_likelihood, table.aic, table.bic], expected)


@both_forms
@with_and_without_intercept
@pytest.mark.parametrize("width", [4, 260])
def test_intervals_and_influence_are_those_of_statsmodels(width, fit_intercept, form):
    x, y, weights = noisy(width)
    model = fit_arrays(form(x), y, weights=weights, fit_intercept=fit_intercept)
    uncertainty = Uncertainty.from_arrays(uncertainty_of(model).to_arrays())
    design, roots = with_constant(x, fit_intercept), np.sqrt(weights)
    peer = OLS(y[:, 1] * roots, design * roots[:, None]).fit()
    for prediction in (False, True):
        low, high = peer.get_prediction(design).conf_int(obs=prediction, alpha=0.2).T
        assert_close(uncertainty.half_widths(form(x), 0.8, prediction)[:, 1], (high - low) / 2)
    rows = RowsInBlocks(rows_of(form(x), y, weights), 50)
    found, expected = (
        influence(uncertainty, model.coefficients[1], model.intercepts[1], 1, rows),
        peer.get_influence(),
    )
    assert_close([found.fitted * roots, found.residuals * roots], [peer.fittedvalues, peer.resid], 1e-8)
    assert_close(
        [found.leverage, found.standardized],
        [expected.hat_matrix_diag, expected.resid_studentized_internal],
        1e-8,
    )
    assert_close(found.cooks_distance, expected.cooks_distance[0], 1e-8)


@both_forms
def test_only_rows_within_an_aliased_design_have_intervals(form):
    x, y, _ = noisy()
    levels = np.eye(3)[np.arange(len(x)) % 3]
    full = np.column_stack([x, 1e6 * (x[:, 0] + x[:, 1]), levels, np.full(len(x), 0.1)])
    model, reduced = fit_arrays(form(full), y), np.column_stack([x, levels[:, 1:]])
    expected = uncertainty_of(fit_arrays(reduced, y)).half_widths(reduced, 0.9, False)
    full[0, 0], full[1, 5], full[2, 8], full[3, 4] = 9, 1, 0.2, 0
    expected[:4] = np.nan
    assert_close(uncertainty_of(model).half_widths(form(full), 0.9, False), expected)
    assert np.flatnonzero(~np.isnan(table_of(model).se)).tolist() == [3, 4]


def test_a_saturated_fit_has_no_errors_and_stays_small():
    x, y = problem("wide", 0)
    model = fit_arrays(x, y)
    uncertainty, table = uncertainty_of(model), table_of(model)
    assert sum(array.size for array in uncertainty.to_arrays().values()) < 20
    assert np.isnan([*table.se, table.f, table.adj_r2, table.aic]).all()
    assert (
        influence(uncertainty, model.coefficients[0], model.intercepts[0], 0, rows_of(x, y)).leverage == 1
    ).all()
    with pytest.raises(Invalid, match="degrees of freedom"):
        uncertainty.half_widths(x, 0.9, True)


def test_a_constant_target_has_no_r2():
    table = table_of(fit_arrays(noisy()[0], np.full(64, 4)))
    assert np.isnan([table.r2, table.adj_r2, table.f]).all()


def test_a_penalised_fit_has_residuals_only():
    x, y = problem("tall", 0)
    model = fit_arrays(x, y, "ridge", alpha=1)
    found = influence(uncertainty_of(model), model.coefficients[0], model.intercepts[0], 0, rows_of(x, y))
    assert found.leverage is None
    assert_close(found.residuals @ found.residuals, model.rss[0])


def test_robust_errors_need_the_rows():
    with pytest.raises(Invalid, match="training rows"):
        table_of(fit_arrays(*problem("tall", 0)), "hc1")


@both_forms
@pytest.mark.parametrize("width", [5, 1_100])
def test_training_rows_are_recognised_in_any_order(width, form):
    rng = np.random.default_rng(0)
    data = rng.uniform(1, 2, (50, width + 2))
    data[:, 0], data[:, 1], data[:, 2] = 1.7e12 + 1e6 * data[:, 0], 0.1, 0

    def rows(table):
        return RowsInBlocks(rows_of(form(table[:, :-2]), table[:, -2], table[:, -1]), 16)

    summary = summarise(rows(data))
    assert are_training_rows(summary, rows(rng.permutation(data)))
    assert not are_training_rows(summary, rows(data[1:]))
    for column, change in [(0, 1e3), (1, 1e-4), (2, 1e-4), (3, 1e-4), (-2, 1e-4), (-1, 1e-4), (3, 1e300)]:
        changed = data.copy()
        changed[7, column] += change
        assert not are_training_rows(summary, rows(changed))
    data[:2, -2] = data[1::-1, -2]
    assert not are_training_rows(summary, rows(data))


def test_conformal_widths_take_the_finite_sample_rank():
    residuals = np.column_stack([np.arange(1.0, 20), -2 * np.arange(19.0, 0, -1)])
    assert conformal_half_widths(residuals, 0.9).tolist() == [18, 36]
    assert conformal_half_widths(residuals, 0.95).tolist() == [19, 38]
    with pytest.raises(Invalid, match="needs 19 held-out residuals, and the model has 18"):
        conformal_half_widths(residuals[1:], 0.95)


@pytest.mark.parametrize("kind", ["linear", "lasso"])
def test_ninety_percent_intervals_cover_ninety_percent(kind):
    rng, covered = np.random.default_rng(0), []
    search = Search(make_folds(100, 10, "shuffle", 0, None), 20) if kind == "lasso" else None
    for _ in range(100):
        x = rng.normal(size=(400, 8))
        y = x[:, :3] @ [2, -1, 1] + rng.normal(size=400)
        model = fit_arrays(x[:100], y[:100], kind, search=search)
        if search:
            widths = conformal_half_widths(model.choices[0].residuals[:, None], 0.9)
        else:
            widths = uncertainty_of(model).half_widths(x[100:], 0.9, True)[:, 0]
        covered.append(np.abs(y[100:] - model.intercepts - x[100:] @ model.coefficients[0]) <= widths)
    assert 0.88 < np.mean(covered) < 0.92


def test_intervals_load_no_heavy_library():
    code = (
        "import sys, betahat.regression.uncertainty; print({'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
