"""Prediction intervals use the row's weight, and do not depend on the scale of the weights."""

import numpy as np
import pytest

from tests.api.support import A, B, Y, close, matrix, post_file
from tests.exchange.support import exported, send
from tests.server import ok, problem

WEIGHTS = np.array([3, 1, 2, 2, 1, 4])
AT_WEIGHT_4, AT_MEAN_WEIGHT = [5.33211718, 8.02319519], [4.9646239, 8.39068847]


def get_bounds(document):
    return np.array([document["lower"], document["upper"]], float).T


@pytest.mark.parametrize("scale", [1, 1_000, 1e-3])
def test_interval_uses_posted_weight_or_mean_weight(server, scale):
    card = server.fit(matrix(Y, a=A, b=B, w=(scale * WEIGHTS).tolist()), weight="w")

    def predict(rows):
        return get_bounds(server.predict(card, rows, interval="prediction"))

    close(predict(matrix(a=[3], b=[3])), [AT_MEAN_WEIGHT])
    close(predict(matrix(weights=[4 * scale], a=[3], b=[3])), [AT_WEIGHT_4])
    close(
        predict(matrix(a=[3] * 3, b=[3] * 3, w=[4 * scale, None, 0])),
        [AT_WEIGHT_4, AT_MEAN_WEIGHT, [np.nan] * 2],
    )
    url = f"/v1/models/{card['ref']}/predict"
    close(
        get_bounds(ok(post_file(server, f"{url}?interval=prediction", f"w,b,a\n{4 * scale},3,3\n"))),
        [AT_WEIGHT_4],
    )
    negative = matrix(a=[3], b=[3], w=[-1])
    problem(server.post(f"{url}?interval=prediction", json=negative), 422, "negative_weight")
    ok(server.post(f"{url}?interval=confidence", json=negative))


def simulate_rows(rng, row_count, scale):
    x, precisions = rng.normal(size=(row_count, 3)), rng.lognormal(size=row_count)
    y = x @ [1, -2, 0.5] + rng.normal(size=row_count) / np.sqrt(precisions)
    return {"X": x.tolist(), "y": y.tolist(), "sample_weight": (scale * precisions).tolist()}


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"kind": "lasso"},
        {"kind": "ridge", "cv": {"split": "time"}},
        {"kind": "lasso", "alpha": 0.01, "holdout": {"test_size": 0.5}},
    ],
    ids=["t", "folds", "time folds", "holdout"],
)
def test_intervals_cover_light_and_heavy_rows(server, spec, scale):
    rng = np.random.default_rng(0)
    card, rows = server.fit(simulate_rows(rng, 4_000, scale), **spec), simulate_rows(rng, 20_000, scale)
    lower, upper = get_bounds(server.predict(card, rows, interval="prediction", level=0.9)).T
    is_covered, is_heavy = (
        (lower <= rows["y"]) & (rows["y"] <= upper),
        np.array(rows["sample_weight"]) > scale,
    )
    assert 0.88 <= is_covered[is_heavy].mean() <= 0.92
    assert 0.88 <= is_covered[~is_heavy].mean() <= 0.92


def test_conformal_interval_without_weight_has_marginal_coverage(server):
    rng = np.random.default_rng(0)
    card, rows = server.fit(simulate_rows(rng, 4_000, 1e3), kind="lasso"), simulate_rows(rng, 20_000, 1e3)
    lower, upper = get_bounds(server.predict(card, {"X": rows["X"]}, interval="prediction", level=0.9)).T
    assert 0.88 <= np.mean((lower <= rows["y"]) & (rows["y"] <= upper)) <= 0.92


def test_import_keeps_weights_of_conformal_intervals(server):
    rows = simulate_rows(np.random.default_rng(0), 100, 50)
    card = server.fit(rows, kind="ridge")
    copy = ok(send(server, exported(server, card, summary=True)), 201)
    close(*(get_bounds(server.predict(each, rows, interval="prediction")) for each in (card, copy)))
