"""The first call on a newly stored dataset, against scikit-learn with its arrays in memory."""

import json
from functools import partial

import numpy as np

from benchmarks.checks import agreement, exact
from benchmarks.client import ARROW, Request, json_request, raw_request
from benchmarks.fitting import peers
from benchmarks.fitting.problems import Answer, dense_problem
from benchmarks.harness import Contestant
from benchmarks.samples import table_of, to_arrow
from benchmarks.servers import warm_betahat

from .judging import CROSS_VALIDATED_LASSO, against_fastest, check_card, check_cross_validation, in_process

TALL, WIDE = (100_000, 100), (200, 20_000)


def tall_linear():
    rivals = {"LinearRegression": peers.linear_regression}
    yield _race("linear", TALL, "/v1/models", {}, check_card, rivals, at_least=3)


def tall_cross_validation():
    rivals = {"LassoCV": peers.lasso_cv, "LassoLarsCV": peers.lasso_lars_cv}
    spec = CROSS_VALIDATED_LASSO
    yield _race("10-fold lasso", TALL, "/v1/models", spec, check_cross_validation, rivals, at_least=10)


def wide_path():
    rivals = {"scikit-learn LARS": peers.lars_path}
    yield _race("lasso path", WIDE, "/v1/path", {"kind": "lasso"}, _check_path, rivals, at_least=2)


def _race(task, shape, route, spec, check, rivals, at_least):
    problem = dense_problem(*shape)
    # Made now, so that the first peer to ask is not charged for them.
    _ = problem.by_columns, problem.grid
    upload = raw_request("/v1/datasets", to_arrow(table_of(problem.x, problem.y)), ARROW)
    title = "{}, stored {:,} × {:,}".format(task, *shape)
    with warm_betahat() as server:
        call = partial(_first_call, server, upload, route, spec | {"target": "y"})
        entries = [in_process(name, partial(solve, problem), problem) for name, solve in rivals.items()]
        return against_fastest(
            title, Contestant(server.name, call, partial(check, problem)), entries, at_least
        )


def _first_call(server, upload, route, spec):
    """The upload is not timed. Each turn has its own, so that none gains from an earlier call."""
    dataset = server.ask(upload)["id"]
    timed = server.send(json_request(route, {"dataset": dataset, "spec": spec}))
    server.send(Request(f"/v1/datasets/{dataset}", method="DELETE"))
    return timed


def _check_path(problem, reply):
    path = json.loads(reply)
    agreement(path["alphas"], problem.grid)
    features = np.array([int(name.removeprefix("x")) for name in path["features"]])
    arrays = (np.array(path[field]) for field in ("alphas", "intercepts", "coefficients"))
    return exact(problem.kkt_error(Answer(*arrays, features=features)))
