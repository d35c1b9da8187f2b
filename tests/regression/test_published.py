"""Answers that others have published, to their printed digits."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from betahat.regression.cross_validation import Search
from betahat.regression.diagnostics import diagnose
from betahat.regression.fit import summarise
from betahat.regression.folds import holdout_mask, make_folds
from betahat.regression.inference import influence, uncertainty_of
from tests.regression.support import fit_arrays, path_of, rows_of, table_of, terms


@pytest.fixture
def case(reference_data):
    def read(name):
        found = json.loads((reference_data / "published.json").read_text())["cases"][name]
        return pd.read_csv(reference_data / found["file"]), found | found["published"]

    return read


def assert_printed(actual, printed):
    for value, text in zip(np.ravel(actual), np.ravel(printed).tolist(), strict=True):
        assert value == pytest.approx(float(text), abs=0.501 * 10.0 ** Decimal(text).as_tuple().exponent)


def prostate(frame):
    x, train = frame.iloc[:, :8], (frame["train"] == "T").to_numpy()
    x, y = ((x - x.mean()) / x.std()).to_numpy(), frame["lpsa"].to_numpy()
    return (x[train], y[train]), (x[~train], y[~train])


def test_boston_holdout(case):
    frame, published = case("boston_split")
    x, y, held = (
        frame[["RM", "LSTAT"]].to_numpy(),
        frame["MEDV"].to_numpy(),
        holdout_mask(len(frame), 0.25, 0),
    )
    model = fit_arrays(x[~held], y[~held])
    assert_printed(model.coefficients, published["coefficients"])
    error = np.mean((y[held] - model.intercepts - x[held] @ model.coefficients[0]) ** 2)
    assert 1 - error / y[held].var() == pytest.approx(float(published["test_r2"]), abs=1e-12)


def test_boston_intervals(case):
    frame, published = case("r_lm_boston_intervals")
    model, x = fit_arrays(frame[["LSTAT"]], frame["MEDV"]), np.array([[5.0], [10], [15]])
    assert_printed(np.column_stack([table_of(model).lower, table_of(model).upper]), published["confint"])
    for name, prediction in [("confidence_interval", False), ("prediction_interval", True)]:
        margins = uncertainty_of(model).half_widths(x, 0.95, prediction) * [-1, 1]
        assert_printed(model.intercepts + x @ model.coefficients.T + margins, published[name])


def test_prostate_standard_errors(case):
    frame, published = case("esl_table_3_2")
    table = table_of(fit_arrays(*prostate(frame)[0]))
    assert_printed(
        [table.estimate, table.se, table.t],
        [published[key] for key in ("coefficients", "standard_errors", "z")],
    )


@pytest.mark.parametrize(("name", "kind"), [("esl_table_3_3_ls", "linear"), ("esl_table_3_3_lasso", "lasso")])
def test_prostate_test_errors(case, name, kind):
    frame, published = case(name)
    train, (x, y) = prostate(frame)
    model = fit_arrays(*train, kind, alpha=published.get("sklearn_alpha", 0.0), standardize=True)
    assert_printed(terms(model), published["coefficients"])
    assert_printed(np.mean((y - model.intercepts - x @ model.coefficients[0]) ** 2), published["test_error"])


def test_diabetes_order_of_entry(case):
    frame, published = case("diabetes_lasso_order")
    path, _ = path_of(frame.iloc[:, :10].to_numpy(), frame["Y"], "knots", standardize=True)
    actions = [(event.feature + 1) * (1 if event.event == "enter" else -1) for event in path.events]
    assert actions == [int(action) for action in published["actions"]]
    assert path.budgets[-1] * np.sqrt(len(frame)) == pytest.approx(float(published["t_at_ols"]), abs=0.03)


def test_hitters_ridge(case):
    frame, published = case("hitters_ridge_grid50")
    frame = pd.get_dummies(frame.iloc[:, 1:].dropna(), prefix_sep="")
    alpha = published["sklearn_ridge_alpha_on_standardised_x"]
    model = fit_arrays(frame[published["terms"][1:]], frame["Salary"], "ridge", alpha=alpha, standardize=True)
    np.testing.assert_allclose(terms(model), np.array(published["coefficients"], float), rtol=1e-5)


def test_glmnet_lasso(case):
    frame, published = case("glmnet_quickstart_lasso")
    model = fit_arrays(
        frame.iloc[:, 1:], frame["y"], "lasso", alpha=published["glmnet_lambda"], standardize=True
    )
    expected = np.array(published["coefficients"], float)
    np.testing.assert_allclose(terms(model), expected, atol=5e-5)
    assert ((terms(model) == 0) == (expected == 0)).all()


def test_glmnet_weighted_elastic_net_path(case):
    frame, published = case("glmnet_quickstart_weighted_enet_path")
    x, y, weights = frame.iloc[:, 1:].to_numpy(), frame["y"].to_numpy(), np.repeat([1.0, 2], 50)
    per_lambda = 0.2 + 0.8 / np.sqrt(np.cov(y, aweights=weights, ddof=0))
    objective = {"l1_ratio": 0.2 / per_lambda, "standardize": True}
    top = path_of(x, y, 2, "elastic_net", weights, **objective)[0].alphas[0]
    path, coefficients = path_of(
        x, y, tuple(top * 1e-4 ** (np.arange(17) / 19)), "elastic_net", weights, **objective
    )
    assert_printed(path.alphas / per_lambda, published["lambda_4_significant"])
    assert_printed(np.count_nonzero(coefficients, axis=1), published["nonzero"])
    assert_printed(100 * path.r2, published["pct_dev"])


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_gasoline_chooses_an_alpha_inside_its_grid(reference_data, kind):
    data = np.loadtxt(reference_data / "wide" / "gasoline.csv", delimiter=",", skiprows=1)
    search = Search(make_folds(len(data), 10, "shuffle", 0, None))
    model = fit_arrays(data[:, 1:], data[:, 0], kind, search=search, standardize=True)
    assert model.choices[0].curve.alphas[-1] < model.alphas[0] < model.choices[0].curve.alphas[0]


@pytest.mark.parametrize("name", ["r_lm_mtcars", "r_lm_mtcars_weighted"])
def test_mtcars(case, name):
    frame, published = case(name)
    weights = 1 / frame["wt"] if name.endswith("weighted") else None
    table = table_of(fit_arrays(frame[["wt", "hp"]], frame["mpg"], weights=weights))
    assert_printed(table.se, published["standard_errors"])
    assert_printed(table.p[1:], published["p_slopes"])
    for statistic in ("t", "residual_sd", "r2", "adj_r2", "f", "f_p"):
        assert_printed(getattr(table, statistic), published[statistic])


def test_mtcars_variance_inflation(case):
    frame, published = case("r_vif_mtcars")
    assert_printed(
        diagnose(summarise(rows_of(frame[published["terms"]], frame["mpg"])), True).vif, published["vif"]
    )


def test_savings_influence(case):
    frame, published = case("r_lm_lifecyclesavings")
    data = frame[published["terms"][1:]], frame["sr"]
    model, chosen = fit_arrays(*data), pd.Index(frame["country"]).get_indexer(published["countries"])
    found = influence(uncertainty_of(model), model.coefficients[0], model.intercepts[0], 0, rows_of(*data))
    assert_printed(found.leverage[chosen], published["leverage"])
    assert_printed(found.cooks_distance[chosen], published["cooks_d"])


@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3"])
def test_journals_robust_errors(case, covariance):
    frame, published = case("r_sandwich_journals")
    data = np.log(frame["price"] / frame["citations"]).to_frame(), np.log(frame["subs"])
    assert_printed(table_of(fit_arrays(*data), covariance, rows_of(*data)).se, published[covariance.upper()])
