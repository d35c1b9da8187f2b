"""Alphas for several targets, `positive`, and splits by time and by group."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import lsq_linear
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupShuffleSplit, TimeSeriesSplit, cross_val_score

from tests.api.support import D, close, codes, post_file, records
from tests.exchange.support import exported, send
from tests.server import ok, problem


def make_two_targets(row_count, feature_count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, feature_count))
    y = [
        x[:, 0] - x[:, 1] + 0.1 * rng.normal(size=row_count),
        1e4 * (x[:, 2:].mean(axis=1) + rng.normal(size=row_count)),
    ]
    return {"X": x.tolist(), "y": np.column_stack(y).tolist()}


def select_target(rows, target):
    return rows | {"y": [values[target] for values in rows["y"]]}


@pytest.mark.parametrize(
    ("spec", "shape"),
    [
        ({"kind": "lasso"}, (80, 6)),
        ({"kind": "lasso", "alphas": "knots", "relax": True}, (80, 6)),
        ({"kind": "ridge"}, (80, 6)),
        ({"kind": "ridge", "alphas": 20}, (30, 300)),
        ({"kind": "ridge", "standardize": False, "cv": {"folds": "loo"}}, (80, 6)),
        ({"kind": "elastic_net", "l1_ratio": [0.05, 1], "positive": True}, (80, 6)),
    ],
)
def test_each_target_is_fitted_as_if_alone(server, spec, shape):
    rows, more_rows = make_two_targets(*shape), make_two_targets(10, shape[1], seed=1)
    card = server.fit(rows, **spec)
    copy = ok(send(server, exported(server, card, summary=True)), 201)
    updated = ok(server.post(f"/v1/models/{copy['name']}/update", json=more_rows), 201)
    intervals = server.predict(card, {"X": more_rows["X"]}, interval="prediction", level=0.8)
    assert len(card["alpha"]) == len(card["cv"]) == 2
    for target in range(2):
        alone = server.fit(select_target(rows, target), **spec)
        close(card["alpha"][target], alone["alpha"])
        close(card["coefficients"][target], alone["coefficients"], 1e-7)
        close(card["cv"][target]["mse"], alone["cv"]["mse"])
        expected = server.predict(alone, {"X": more_rows["X"]}, interval="prediction", level=0.8)
        close(np.array(intervals["upper"])[:, target], expected["upper"], 1e-7)
        alone = ok(
            server.post(f"/v1/models/{alone['name']}/update", json=select_target(more_rows, target)), 201
        )
        close(updated["coefficients"][target], alone["coefficients"], 1e-7)
    all_rows = {field: rows[field] + more_rows[field] for field in rows}
    close(server.fit(all_rows, **updated["spec"])["coefficients"], updated["coefficients"], 1e-7)
    ok(send(server, exported(server, updated, summary=True)), 201)
    for route in ("path", "plots/cv.svg", "plots/path.svg", "plots/geometry.svg"):
        assert server.get(f"/v1/models/{card['ref']}/{route}?target=y1").status_code == 200
    assert server.get(f"/console/models/{card['ref']}?target=y1").status_code == 200


def test_alpha_list_needs_one_value_per_target(server):
    problem(server.try_fit(D, kind="ridge", alpha=[1, 2]), 422, "invalid_field", "`alphas`")
    problem(server.try_fit(D, kind="ridge", alpha=[1], cv={}), 422, "invalid_field", "`alphas`")


def test_positive_does_not_depend_on_reference(server):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"up": rng.normal(size=90), "down": rng.normal(size=90), "month": ["jan", "feb", "mar"] * 30}
    )
    frame["y"] = (
        frame["up"]
        - frame["down"]
        + frame["month"].map({"jan": 0, "feb": 5, "mar": -4})
        + rng.normal(size=90)
    )
    design = pd.get_dummies(frame.drop(columns="y"), dtype=float).to_numpy()
    expected = design @ lsq_linear(design, frame["y"], ([0, 0, *[-np.inf] * 3], np.inf), method="bvls").x
    for reference in ("jan", "feb", "mar"):
        card = server.fit(records(frame), positive=True, reference={"month": reference})
        close(server.predict(card, records(frame))["predictions"], expected)
    bounded = server.fit(records(frame), positive=True, bounds={"month": [0, None]})
    assert min(bounded["coefficients"]) == 0
    only_levels = server.fit(records(frame), positive=True, features=["month"])
    ok(server.post(f"/v1/models/{only_levels['ref']}/residuals", json=records(frame)))


@pytest.fixture(scope="module")
def panel():
    """Rows sorted by city, and then by date."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=30)
    frame = pd.DataFrame(
        {"city": np.repeat(list("abcdefgh"), 30), "date": np.tile(days.strftime("%Y-%m-%d"), 8)}
    )
    frame["x"] = rng.normal(size=240)
    return frame.assign(y=frame["x"] * np.tile(np.arange(30), 8) + rng.normal(size=240))


@pytest.mark.parametrize("features", [["x", "date"], None])
@pytest.mark.parametrize("split", [{"cv": {"split": "time"}}, {"holdout": {"split": "time"}}])
def test_time_split_rejects_unsorted_dates(server, panel, features, split):
    spec = {"kind": "ridge", "features": features} | split
    problem(server.try_fit(records(panel), **spec), 422, "unsorted_time", "'date'", "`time`")
    server.fit(records(panel), time="date", **spec)
    server.fit(records(panel.sort_values("date")), **spec)


@pytest.mark.parametrize("time_format", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
@pytest.mark.parametrize("folds", [4, "loo"])
def test_time_folds_follow_time_column(server, panel, time_format, folds):
    frame = (
        panel[:60].assign(date=pd.to_datetime(panel["date"]).dt.strftime(time_format)).drop(columns="city")
    )
    spec = {"kind": "ridge", "alpha": 1, "time": "date", "cv": {"split": "time", "folds": folds}}
    card = ok(post_file(server, "/v1/models", frame.to_csv(index=False), spec=spec), 201)
    ordered, splitter = (
        panel[:60].sort_values("date", kind="stable"),
        TimeSeriesSplit(59 if folds == "loo" else folds),
    )
    scores = cross_val_score(
        Ridge(1), ordered[["x"]], ordered["y"], cv=splitter, scoring="neg_mean_squared_error"
    )
    assert card["features"] == ["x"]
    close(card["cv"]["mse"], [-scores.mean()])


def test_invalid_time_column_is_rejected(server, panel):
    spec = {"kind": "ridge", "cv": {"split": "time"}}
    problem(server.try_fit(records(panel), time="city", **spec), 422, "invalid_field", "'city'")
    incomplete = records(panel.assign(date=[None, *panel["date"][1:]]))
    problem(server.try_fit(incomplete, time="date", **spec), 422, "missing_value", "row 1")
    assert server.fit(incomplete, time="date", missing="drop", **spec)["n_samples"] == 239


@pytest.mark.parametrize("split", ["time", "groups"])
def test_holdout_follows_folds(server, panel, split):
    spec = (
        {"time": "date", "cv": {"split": "time"}}
        if split == "time"
        else {"cv": {"groups": "city", "folds": 3}}
    )
    card = server.fit(
        records(panel), kind="ridge", alpha=1, features=["x"], holdout={"test_size": 0.2}, **spec
    )
    training = np.flatnonzero(panel["date"] <= "2024-01-24")
    if split == "groups":
        training, _ = next(
            GroupShuffleSplit(test_size=0.2, random_state=0).split(panel, groups=panel["city"])
        )
    expected, holdout = Ridge(1).fit(panel.loc[training, ["x"]], panel["y"][training]), panel.drop(training)
    close(card["coefficients"], expected.coef_)
    close(card["metrics"]["holdout"]["r2"], expected.score(holdout[["x"]], holdout["y"]))
    assert (card["spec"]["holdout"]["split"], codes(card)) == (split, {})
    assert (
        ok(server.post(f"/v1/models/{card['ref']}/residuals", json=records(panel)))["rows"]
        == (training + 1).tolist()
    )


def test_group_weights_count_in_leave_one_group_out(server, panel):
    """The last group is noise, and has a negligible weight."""
    frame = panel.assign(w=np.where(panel["city"] == "h", 1e-9, 1.0))
    frame.loc[frame["city"] == "h", "y"] *= -100
    spec = {
        "kind": "ridge",
        "features": ["x"],
        "weight": "w",
        "alphas": [1e6, 1e3, 1],
        "cv": {"groups": "city", "folds": "loo"},
    }
    card, without_noise = server.fit(records(frame), **spec), server.fit(records(frame[:210]), **spec)
    assert card["alpha"] == without_noise["alpha"] == 1
    close(card["cv"]["mse"], without_noise["cv"]["mse"], 1e-4)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("shape", [(30, 40), (60, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_dense_and_sparse_lasso_are_identical(server, is_binary, shape, seed):
    """The folds have many optima, as columns with few entries depend on each other."""
    rng = np.random.default_rng(seed)
    x = sparse.random_array(shape, density=2 / shape[0], rng=rng).tocsr()
    x.data[:] = 1 if is_binary else x.data
    y = (
        x @ (3 * rng.normal(size=shape[1]) * (rng.random(shape[1]) < 0.3)) + rng.normal(size=shape[0])
    ).tolist()
    compressed = {"shape": shape} | {
        field: getattr(x, field).tolist() for field in ("indptr", "indices", "data")
    }
    first, second = (
        server.fit({"X": rows, "y": y}, kind="lasso") for rows in (compressed, x.toarray().tolist())
    )
    close(first["cv"]["mse"], second["cv"]["mse"], 1e-7)
    close([first["alpha"], *first["coefficients"]], [second["alpha"], *second["coefficients"]])
    assert max(first["certificate"]["kkt"], second["certificate"]["kkt"]) < 1e-11


@pytest.mark.parametrize(
    ("dates", "is_sorted"),
    [
        (["01/02/2024", "01/03/2024", "02/01/2024"], True),
        (["01/02/2024", "03/04/2024", "01/01/2024"], False),
        (["2024-03-01", "pending", "2024-01-01"], False),
        (["2024-01-01", "pending", "2024-03-01"], True),
    ],
)
def test_order_of_partly_readable_dates_is_checked(server, dates, is_sorted):
    frame = pd.DataFrame({"date": np.repeat(dates, 4), "x": range(12), "y": np.arange(12) ** 2})
    response = post_file(server, "/v1/models", frame.to_csv(index=False), holdout='{"split": "time"}')
    assert response.json().get("code") == (None if is_sorted else "unsorted_time")


def test_time_selects_holdout_but_not_folds(server, panel):
    card = server.fit(records(panel), kind="ridge", time="date", holdout={})
    assert card["spec"]["holdout"]["split"] == "time"
    assert "`cv.split`" in codes(card)["unused_time"]
