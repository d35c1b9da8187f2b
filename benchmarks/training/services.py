"""JSON sent to betahat, against the same rows sent to a plain FastAPI and scikit-learn service."""

from functools import partial

import numpy as np
from sklearn.datasets import load_diabetes

from benchmarks.client import json_request
from benchmarks.fitting.problems import Problem
from benchmarks.harness import ROUNDS
from benchmarks.servers import asgi_app, warm_betahat

from .judging import CROSS_VALIDATED_LASSO, against_fastest, card_error, check_card, check_cross_validation
from .uploads import N_FEATURES, N_ROWS, numeric_problem

SMALL_ROUNDS = 30


def large_json():
    title = f"linear, {N_ROWS:,} × {N_FEATURES} as JSON"
    yield _race(title, numeric_problem(), {}, check_card, ["LinearRegression"], at_least=5)


def small_cross_validation():
    problem = Problem(*map(np.ascontiguousarray, load_diabetes(return_X_y=True)))
    title = "10-fold lasso, {} × {} as JSON, durable write included".format(*problem.x.shape)
    estimators = ["LassoCV", "LassoLarsCV"]
    yield _race(
        title, problem, CROSS_VALIDATED_LASSO, check_cross_validation, estimators, 5, rounds=SMALL_ROUNDS
    )


def _race(title, problem, spec, check, estimators, at_least, rounds=ROUNDS):
    rows = {"X": problem.x, "y": problem.y}
    with warm_betahat() as server, asgi_app("FastAPI", f"{__package__}.sklearn_app:app") as plain:
        ours = server.contestant(json_request("/v1/models", rows | {"spec": spec}), partial(check, problem))
        peers = [
            plain.contestant(
                json_request(f"/fit/{name}", rows), partial(card_error, problem), f"FastAPI and {name}"
            )
            for name in estimators
        ]
        return against_fastest(title, ours, peers, at_least, rounds)
