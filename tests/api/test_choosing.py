"""Cross-validation beside the options that it could undo: weights, `relax`, groups and holdouts."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from tests.api.support import close, codes, line, matrix
from tests.server import ok, problem

LEVELS = matrix([3, 4, 8, 8, 14, 12], k=list("pqrpqr"))


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_a_relaxed_fit_keeps_the_features_whose_errors_the_folds_measured(server, rule):
    """The early rows vary more, so each feature enters every fold before it enters the whole."""
    a = np.array([-9, 9, -9, 9, -8, 8, -8, 8, -1, 1, -1, 1])
    b = np.array([-9, -9, 9, 9, -8, -8, 8, 8, -1, -1, 1, 1])
    cv = {"split": "time", "folds": 2, "rule": rule}
    for slopes in ([2, 0], [2, 0.5]):
        rows = matrix((slopes[0] * a + slopes[1] * b).tolist(), a=a.tolist(), b=b.tolist())
        close(line(server.fit(rows, kind="lasso", relax=True, cv=cv)), [0, *slopes])


@pytest.mark.parametrize("refitted", [{}, {"bounds": {"x0": [-99, 99]}}])
def test_leave_one_out_weighs_its_errors_as_ridgecv_does(server, refitted):
    x, y, weights = np.arange(1.0, 7)[:, None], [2, 4, 6, 8, 10, -20], np.array([1, 2, 1, 3, 1, 1e-6])
    rows, alphas = {"X": x.tolist(), "y": y, "sample_weight": weights.tolist()}, [1e4, 100, 1, 0.01]
    card = server.fit(rows, kind="ridge", standardize=False, alphas=alphas, cv={"folds": "loo"}, **refitted)
    peer = RidgeCV(alphas, store_cv_results=True).fit(x, y, weights)
    assert card["alpha"] == peer.alpha_ == 0.01
    close(card["cv"]["mse"], peer.cv_results_.sum(axis=0) / weights.sum())


def test_a_holdout_does_not_narrow_the_intervals_of_grouped_rows(server):
    rng, groups = np.random.default_rng(0), np.arange(300) // 10
    x, y = rng.normal(size=(30, 40))[groups], rng.normal(size=30)[groups]
    rows = matrix(y.tolist(), g=groups.tolist(), **{f"x{j}": x[:, j].tolist() for j in range(40)})
    card = server.fit(rows, kind="ridge", alpha=0.1, cv={"groups": "g"}, holdout={"split": "shuffle"})
    assert "random_holdout" in codes(card)
    reply = server.predict(card, {"X": rng.normal(size=(300, 40)).tolist()}, interval="prediction", level=0.9)
    new = rng.normal(size=300)
    assert np.mean((reply["lower"] < new) & (new < reply["upper"])) > 0.75


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_a_row_without_a_group_is_dropped_as_the_error_advises(server, missing):
    rows = matrix([3, 4, 8, 8, 14, 12], x=[1, 2, 3, 4, 5, 6], g=[*"aabbc", None])
    spec = {"kind": "ridge", "cv": {"groups": "g"}}
    problem(server.try_fit(rows, **spec), 422, "missing_value", "'g'", "row 6", missing)
    card, clean = (
        server.fit(rows, missing=missing, **spec),
        matrix([3, 4, 8, 8, 14], x=[1, 2, 3, 4, 5], g=[*"aabbc"]),
    )
    assert "rows_dropped" in codes(card)
    close(line(card), line(server.fit(clean, **spec)))


def test_no_edge_is_reported_once_every_penalised_coefficient_is_zero(server):
    rows = matrix([3, 7, 9, 11, 15, 19], a=[1, 2, 3, 4, 5, 6], b=[0, 1, 0, 0, 1, 0])
    card = server.fit(rows, kind="lasso", penalty_factors={"a": 0}, alphas=[100, 10])
    assert card["alpha"] == 100
    assert "alpha_at_edge" not in codes(card)


@pytest.mark.parametrize("spec", [{"alphas": [0]}, {"alphas": [1], "penalty_factors": {"k": 0}}])
def test_a_lasso_counts_dependent_columns_once(server, spec):
    assert ok(server.try_fit(LEVELS, route="/v1/path", kind="lasso", **spec))["df"] == [2]


def test_a_bound_on_the_reference_level_says_so(server):
    problem(server.try_fit(LEVELS, bounds={"k=p": [0, 1]}), 422, "unknown_feature", "`reference`")
