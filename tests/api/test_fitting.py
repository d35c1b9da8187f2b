"""Inputs on which other tools go wrong, and every kind against scikit-learn."""

import numpy as np
import pytest
from sklearn import linear_model, metrics, model_selection, pipeline, preprocessing

from tests.api.support import LEAST_SQUARES, A, B, D, W, Y, close, codes, line, matrix
from tests.server import ok, problem

A2, Y2 = [1.01, 1.99, 3.02, 3.98, 5.01, 5.99], [2, 1, 5, 2, 6, 5]
TIED = matrix([2, 0, 0, -2], u=[1, 1, -1, -1], v=[1, -1, 1, -1])
REPEATED = matrix(np.repeat(Y, W).tolist(), a=np.repeat(A, W).tolist(), b=np.repeat(B, W).tolist())
WEIGHTED = D | {"sample_weight": W}
SPARSE = {
    "shape": [6, 2],
    "indptr": list(range(0, 13, 2)),
    "indices": [0, 1] * 6,
    "data": np.ravel(D["X"]).tolist(),
}
IDENTITY = {"X": [[1, 0], [0, 1]]}
AT_MOST_ZERO = [{"terms": {"x0": 1, "x1": 1}, "op": "<=", "value": 0}]


@pytest.mark.parametrize(
    ("rows", "spec", "expected"),
    [
        (D, {}, LEAST_SQUARES),
        (WEIGHTED, {}, [-0.07469600, 1.10480602, 1.13549508]),
        (REPEATED, {}, [-0.07469600, 1.10480602, 1.13549508]),
        (WEIGHTED, {"kind": "lasso", "alpha": 0.5}, [0.50492183, 1.10162131, 0.97944412]),
        (REPEATED, {"kind": "lasso", "alpha": 0.5}, [0.50492183, 1.10162131, 0.97944412]),
        (matrix(Y2, a=A, a2=A2), {"kind": "lasso", "alpha": 1e-4}, [0.00852990, -97.9212, 98.91876289]),
        (matrix(Y2, a=A, a2=A2), {"kind": "lasso", "alpha": 0}, [0, -99, 100]),
        (TIED, {"kind": "lasso", "alpha": 0.5}, [0, 0.5, 0.5]),
        (matrix(Y, a=A), {"kind": "lasso", "alpha": 0.5}, [1.26666667, 1.97142857]),
        (matrix([4] * 6, a=A, b=B), {}, [4, 0, 0]),
        (
            D,
            {"kind": "lasso", "alpha": 100, "penalty_factors": {"a": 0, "b": 1}},
            [0.66666667, 2.14285714, 0],
        ),
        (D, {"standardize": True, "bounds": {"b": [None, 1]}}, [0.2, 1.22857143, 1]),
        (WEIGHTED, {"kind": "ridge", "alpha": 1}, [0.04166667, 1.10416667, 1.10416667]),
        (WEIGHTED | {"X": SPARSE}, {"kind": "ridge", "alpha": 1}, [0.04166667, 1.10416667, 1.10416667]),
    ],
)
def test_known_answers(server, rows, spec, expected):
    card = server.fit(rows, **spec)
    close(line(card), expected)
    assert card["certificate"]["kkt"] < 1e-12


def test_a_constant_column_gets_zero_and_a_warning(server):
    card = server.fit(matrix(Y, a=A, b=B, c=[0.1] * 6))
    close(line(card), [*LEAST_SQUARES, 0])
    assert "'c'" in codes(card)["constant_column"]


def test_timestamps_keep_their_digits(server):
    times = [1.7e12 + 1000 * k for k in range(6)]
    card = server.fit(matrix([5 + 2 * k for k in range(6)], t=times))
    assert card["coefficients"] == pytest.approx([0.002], rel=1e-14)
    close(server.predict(card, matrix(t=times))["predictions"], range(5, 16, 2), 1e-13)


def test_mixed_scales(server):
    price, flag = (
        np.array([4e5, 2.5e5, 9e5, 1.5e6, 3.2e6, 6e5, 2.1e6, 5e6]),
        np.array([0, 1, 0, 1, 1, 0, 1, 0]),
    )
    card = server.fit(
        matrix((10 + 1e-6 * price + 5 * flag).tolist(), price=price.tolist(), flag=flag.tolist())
    )
    assert line(card) == pytest.approx([10, 1e-6, 5], rel=1e-12)


def test_an_elastic_net_without_l1_is_ridge(server):
    close(
        line(server.fit(D, kind="elastic_net", alpha=0.5, l1_ratio=0)),
        line(server.fit(D, kind="ridge", alpha=3)),
    )


def test_duplicate_columns_are_named(server):
    rows = matrix(Y, a=A, b=B, again=A)
    card = server.fit(rows)
    close(
        server.predict(card, rows)["predictions"], np.column_stack([np.ones(6), A, B]) @ LEAST_SQUARES, 1e-7
    )
    assert "'a', 'again'" in codes(card)["collinear"]
    assert "ridge" in codes(card)["collinear"]
    terms = ok(server.get(f"/v1/models/{card['ref']}/summary"))["terms"]
    assert [term["se"] is None for term in terms] == [False, True, False, True]
    assert ok(server.get(f"/v1/models/{card['ref']}/diagnostics"))["aliased"] == [["a", "again"]]


def test_undefined_r2_is_null(server):
    assert server.fit(matrix([4] * 6, a=A, b=B))["metrics"]["train"]["r2"] is None
    score = ok(server.post(f"/v1/models/{server.fit(D)['ref']}/score", json=matrix([3], a=[1], b=[2])))
    assert score["r2"] is None
    assert score["n_samples"] == 1


def test_paths_start_where_they_should_and_handle_ties(server):
    path = ok(server.try_fit(WEIGHTED, route="/v1/path", kind="lasso"))
    assert path["alphas"][0] == pytest.approx(8.32231405)
    assert len(path["alphas"]) == len(path["coefficients"]) == 100
    assert ok(server.get(f"/v1/models/{server.fit(WEIGHTED)['ref']}/path"))["alphas"] == pytest.approx(
        path["alphas"]
    )
    knots = ok(server.get(f"/v1/models/{server.fit(TIED)['ref']}/path?alphas=knots"))
    assert knots["events"] == [
        {"alpha": pytest.approx(1), "feature": name, "event": "enter"} for name in "uv"
    ]
    close(knots["coefficients"][-1], [1, 1])
    listed = ok(server.get(f"/v1/models/{server.fit(TIED)['ref']}/path?alphas=0.25,0.5"))
    close(listed["coefficients"], [[0.5, 0.5], [0.75, 0.75]])


def test_scaling_does_not_leak_into_folds(server):
    rows = matrix([1, 3, 2, 5, 4, 7, 6, 9, 10], x=[*range(1, 9), 60])
    card = server.fit(rows, kind="lasso", alphas=[0.01, 0.1, 0.3, 1, 2], cv={"folds": 3, "split": "blocks"})
    assert card["cv"]["mse"] == pytest.approx([16.782, 47.841, 201.501, 267.552, 300.486], abs=1e-3)
    assert card["alpha"] == 2


def test_leave_one_out_on_integers(server):
    card = server.fit(D, kind="ridge", alphas=[1], standardize=False, cv={"folds": "loo"})
    close(card["cv"]["mse"], [0.90249924])


@pytest.mark.parametrize(
    ("y", "spec", "coefficients", "alpha", "multipliers"),
    [
        ([3, 2], {"kind": "ridge", "budget": 4}, np.array([6, 4]) / 13**0.5, 13**0.5 / 2 - 1, None),
        ([0.5, 0.5], {"kind": "ridge", "budget": 4}, [0.5, 0.5], 0, None),
        ([1, 1], {"constraints": AT_MOST_ZERO}, [0, 0], None, [2]),
        ([-1, -1], {"constraints": AT_MOST_ZERO}, [-1, -1], None, [0]),
    ],
)
def test_constrained_examples(server, y, spec, coefficients, alpha, multipliers):
    card = server.fit(IDENTITY | {"y": y}, fit_intercept=False, **spec)
    close(card["coefficients"], coefficients, 1e-12)
    assert card["alpha"] == pytest.approx(alpha)
    assert card["certificate"].get("multipliers") == pytest.approx(multipliers)


def test_infeasible_constraints_are_named(server):
    rules = [
        {"terms": {"b": 1}, "op": "<=", "value": 9},
        {"terms": {"a": 1, "b": 1}, "op": "<=", "value": -1},
    ]
    body = problem(
        server.try_fit(D, constraints=rules, positive=True), 422, "infeasible", "constraints[1]", "'a'"
    )
    assert "constraints[0]" not in body["detail"]
    problem(server.try_fit(D, bounds={"a": [2, 1]}), 422, "infeasible", "'a'")


def random_rows(seed, targets=1, shape=(80, 6)):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape) * rng.uniform(0.5, 5, shape[1]) + 2
    y = (x[:, :3] @ rng.normal(size=(3, targets)) + rng.normal(size=(len(x), targets))).squeeze()
    weights = rng.uniform(0.2, 3, len(x))
    return x, y, weights, {"X": x.tolist(), "y": y.tolist(), "sample_weight": weights.tolist()}


TIGHT = {"tol": 1e-14, "max_iter": 100_000}
ESTIMATORS = {
    "linear": ({}, linear_model.LinearRegression),
    "ridge": ({"alpha": 7}, lambda **more: linear_model.Ridge(7, **more)),
    "lasso": ({"alpha": 0.2}, lambda **more: linear_model.Lasso(0.2, **TIGHT, **more)),
    "elastic_net": (
        {"alpha": 0.2, "l1_ratio": 0.3},
        lambda **more: linear_model.ElasticNet(0.2, l1_ratio=0.3, **TIGHT, **more),
    ),
}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(("targets", "fit_intercept"), [(1, True), (1, False), (3, True)])
def test_each_kind_matches_scikit_learn(server, kind, targets, fit_intercept):
    (spec, estimator), (x, y, weights, rows) = ESTIMATORS[kind], random_rows(1, targets)
    expected = estimator(fit_intercept=fit_intercept).fit(x, y, sample_weight=weights)
    card = server.fit(rows, kind=kind, fit_intercept=fit_intercept, **spec)
    close(card["coefficients"], expected.coef_)
    close(card["intercept"], expected.intercept_)
    close(server.predict(card, {"X": rows["X"]})["predictions"], fitted := expected.predict(x))
    score = ok(server.post(f"/v1/models/{card['ref']}/score", json=rows))
    for name, measure in (("r2", metrics.r2_score), ("rmse", metrics.root_mean_squared_error)):
        close([score[name], card["metrics"]["train"][name]], measure(y, fitted, sample_weight=weights))
    close(score["mae"], metrics.mean_absolute_error(y, fitted, sample_weight=weights))


def test_grouped_fold_errors_match_a_pipeline(server):
    x, y, _, _ = random_rows(2)
    groups = np.random.default_rng(2).integers(1, 15, len(x))
    rows = {"X": np.column_stack([x, groups]).tolist(), "y": y.tolist()}
    card = server.fit(rows, kind="lasso", alphas=[0.1], cv={"folds": 4, "groups": "x6"})
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Lasso(0.1, **TIGHT))
    folds = model_selection.GroupKFold(4)
    scores = model_selection.cross_val_score(
        model, x, y, groups=groups, cv=folds, scoring="neg_mean_squared_error"
    )
    assert "x6" not in card["features"]
    close(card["cv"]["mse"], [-scores.mean()])


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"kind": "ridge"},
        {"kind": "lasso", "budget": 1, "holdout": {}},
        {"kind": "lasso", "relax": True, "cv": {"rule": "1se"}, "alphas": "knots"},
        {"kind": "elastic_net", "l1_ratio": [0.2, 0.9], "features": [{"start": 1}, "x0"], "positive": True},
    ],
)
def test_the_cards_spec_gives_the_same_model_again(server, spec):
    rows = random_rows(3)[-1]
    card = server.fit(rows, **spec)
    again = server.fit(rows, **card["spec"])
    assert (line(again), again["spec"]) == (line(card), card["spec"])
    assert ok(server.get(f"/v1/models/{card['ref']}")) == card


@pytest.mark.parametrize(
    ("spec", "features"),
    [
        ({"features": ["x3", 0, {"start": 4}]}, ["x3", "x0", "x4", "x5"]),
        ({"features": {"stop": 4, "step": 2}}, ["x0", "x2"]),
        ({"exclude": [-1, "X1", {"start": 2, "stop": 4}]}, ["x0", "x4"]),
    ],
)
def test_features_by_name_position_and_slice(server, spec, features):
    x, y, weights, rows = random_rows(4)
    card, chosen = server.fit(rows, **spec), x[:, [int(name[1]) for name in features]]
    expected = linear_model.LinearRegression().fit(chosen, y, weights).predict(chosen)
    assert card["features"] == features
    close(server.predict(card, {"X": x.tolist()})["predictions"], expected)
    close(server.predict(card, {"X": chosen.tolist()})["predictions"], expected)


@pytest.mark.parametrize("shape", [(80, 6), (30, 400)])
@pytest.mark.parametrize(
    "spec",
    [{}, {"kind": "ridge", "budget": 0.5}, {"kind": "elastic_net", "l1_ratio": [0.4, 1]}, {"kind": "lasso"}],
)
def test_an_update_equals_a_refit(server, spec, shape):
    x, _, _, rows = random_rows(5, shape=shape)
    rows["X"][20:] = (x[20:] + 1000).tolist()
    first, later = (
        {key: values[part] for key, values in rows.items()} for part in (slice(20), slice(20, None))
    )
    parent = server.fit(first, **spec)
    card = ok(server.post(f"/v1/models/{parent['ref']}/update", json=later), 201)
    assert (card["version"], card["n_samples"], card["parent"]) == (2, len(x), parent["ref"])
    assert "cv" not in card
    assert "budget" in spec or card["alpha"] == parent["alpha"]
    close(line(card), line(server.fit(rows, **card["spec"])), 1e-9)


@pytest.mark.parametrize(
    ("spec", "code", "mention"),
    [
        ({"knd": "ridge"}, "unknown_field", "Did you mean 'kind'"),
        ({"kind": "ridge", "cv": {"fold": 3}}, "unknown_field", "Did you mean 'folds'"),
        ({"alpha": 1}, "invalid_field", "does not apply to kind linear"),
        ({"kind": "ridge", "l1_ratio": 0.5}, "invalid_field", "`l1_ratio`"),
        ({"kind": "lasso", "alpha": -1}, "invalid_field", "spec.alpha"),
        ({"kind": "lasso", "alpha": True}, "invalid_field", "spec.alpha"),
        ({"kind": "lasso", "alpha": 1, "budget": 1}, "invalid_field", "`budget`"),
        ({"kind": "ridge", "alphas": "knots"}, "invalid_field", "knots"),
        ({"kind": "lasso", "alphas": 10**6}, "invalid_field", "2000"),
        ({"features": ["aa"]}, "unknown_column", "Did you mean 'a'"),
        ({"features": [5]}, "unknown_column", "position 5"),
        ({"exclude": ["a", "b"]}, "no_features", "No column"),
        ({"bounds": {"c": [0, 1]}}, "unknown_feature", "'c'"),
        (
            {"derived": [{"name": "p", "op": "power", "of": ["a"], "degree": 10_000}]},
            "invalid_field",
            "degree",
        ),
        ({"holdout": {"test_size": 6}}, "too_few_rows", "holdout"),
    ],
)
def test_a_wrong_spec_is_explained_and_stores_nothing(server, spec, code, mention):
    problem(server.try_fit(D, "never", **spec), 422, code, mention)
    problem(server.get("/v1/models/never"), 404, "model_not_found")
