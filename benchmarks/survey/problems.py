"""Other kinds of problem, as fits of a stored dataset, against scikit-learn or SciPy with arrays in memory.

An answer is right if its loss is no greater than the peer's, worked out here from the rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import optimize, sparse
from sklearn.linear_model import ElasticNet, ElasticNetCV, Lasso, LassoCV, LinearRegression, Ridge, RidgeCV
from sklearn.preprocessing import OneHotEncoder

from benchmarks import samples
from benchmarks.checks import EXACT, Failed
from benchmarks.client import ARROW, json_request, raw_request
from benchmarks.fitting.peers import SPLITTER
from benchmarks.harness import Contestant
from benchmarks.servers import warm_betahat

from .judging import at_two_sizes, times

FOLDS = {"standardize": False, "cv": {"folds": SPLITTER.n_splits, "seed": SPLITTER.random_state}}
TALL, SQUARE, WIDE = ((15_000, 70), (150_000, 70)), ((900, 400), (9_000, 400)), ((150, 1_500), (150, 15_000))


@dataclass(frozen=True)
class Job:
    shapes: tuple[tuple[int, int], ...]
    spec: dict
    peer: object
    # Between neighbouring columns.
    correlation: float = 0.3
    # The share of the true coefficients that are not zero.
    density: float = 0.1
    weighted: bool = False
    n_targets: int = 1
    n_levels: int = 0


class SumsToOne:
    """Least squares with coefficients that are shares, by SLSQP on the cross-products."""

    def fit(self, x, y):
        centred = x - x.mean(axis=0)
        gram, moment = centred.T @ centred / len(y), y @ centred / len(y)
        self.coef_ = optimize.minimize(
            lambda beta: (beta @ gram @ beta / 2 - moment @ beta, gram @ beta - moment),
            np.full(len(gram), 1 / len(gram)),
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(0, np.inf),
            constraints=optimize.LinearConstraint(np.ones(len(gram)), 1, 1),
        ).x
        self.intercept_ = y.mean() - x.mean(axis=0) @ self.coef_
        return self


_LASSO, _NET = {"kind": "lasso"}, {"kind": "elastic_net"}
_SHARES = [{"terms": {f"x{place}": 1 for place in range(TALL[0][1])}, "op": "==", "value": 1}]
JOBS = {
    "linear, 3 features": Job(((200_000, 3), (2_000_000, 3)), {}, LinearRegression()),
    "linear, squarer": Job(SQUARE, {}, LinearRegression()),
    "lasso, chained at 0.99": Job(SQUARE, _LASSO | {"alpha": 0.01}, Lasso(0.01, precompute=True), 0.99),
    "10-fold lasso, dense solution": Job(SQUARE, _LASSO | FOLDS, LassoCV(cv=SPLITTER), density=1),
    "10-fold elastic net": Job(SQUARE, _NET | FOLDS, ElasticNetCV(cv=SPLITTER)),
    "10-fold elastic net, wide": Job(WIDE, _NET | FOLDS, ElasticNetCV(cv=SPLITTER, eps=1e-2), density=0.01),
    "elastic net, wide": Job(WIDE, _NET | {"alpha": 0.3}, ElasticNet(0.3), density=0.01),
    "ridge, wide": Job(WIDE, {"kind": "ridge", "alpha": 10}, Ridge(10)),
    "leave-one-out ridge, wide": Job(
        WIDE,
        {"kind": "ridge", "standardize": False, "cv": {"folds": "loo"}},
        RidgeCV(np.geomspace(1e-2, 1e6, 100)),
    ),
    "10-fold lasso, weights": Job(TALL, _LASSO | FOLDS, LassoCV(cv=SPLITTER), weighted=True),
    "ridge, 8 targets": Job(TALL, {"kind": "ridge", "alpha": 10}, Ridge(10), n_targets=8),
    "lasso, 8 targets": Job(TALL, _LASSO | {"alpha": 0.01}, Lasso(0.01, precompute=True), n_targets=8),
    "ridge, 2,000 levels": Job(
        ((20_000, 10), (200_000, 10)), {"kind": "ridge", "alpha": 10}, Ridge(10), n_levels=2_000
    ),
    "10-fold lasso, 2,000 levels": Job(
        ((10_000, 10), (100_000, 10)), _LASSO | FOLDS, LassoCV(cv=SPLITTER), n_levels=2_000
    ),
    "linear, positive": Job(TALL, {"positive": True}, LinearRegression(positive=True)),
    "linear, shares of one": Job(TALL, {"positive": True, "constraints": _SHARES}, SumsToOne()),
}


def against_peers():
    with warm_betahat() as server:
        for name, job in JOBS.items():
            sizes = "; ".join("{:,} × {:,}".format(*shape) for shape in job.shapes)
            yield at_two_sizes(f"{name}: {sizes}", *(_times(server, job, *shape) for shape in job.shapes))


def _times(server, job, count, width):
    rng = np.random.default_rng(7)
    columns = rng.normal(size=(width, count))
    for place in range(1, width):
        columns[place] = (
            job.correlation * columns[place - 1] + np.sqrt(1 - job.correlation**2) * columns[place]
        )
    effects = rng.normal(size=(job.n_targets, width)) * (rng.random(width) < max(job.density, 2 / width))
    y = effects @ columns + rng.normal(size=(job.n_targets, count))
    x, table, spec = columns.T, samples.table_of(columns.T), dict(job.spec)
    targets = {f"y{place}": values for place, values in enumerate(y)}
    more, spec["target"] = dict(targets), list(targets)
    weights = {}
    if job.weighted:
        more["w"] = weights["sample_weight"] = rng.exponential(size=count)
        spec["weight"] = "w"
    if job.n_levels:
        more["level"] = np.char.mod("l%05d", rng.integers(job.n_levels, size=count))
        x = sparse.hstack([x, OneHotEncoder().fit_transform(more["level"][:, None])], format="csr")
    for name, values in more.items():
        table = table.append_column(name, pa.array(values))
    dataset = server.ask(raw_request("/v1/datasets", samples.to_arrow(table), ARROW))["id"]
    peer = Contestant(type(job.peer).__name__, partial(job.peer.fit, x, y.T.squeeze(), **weights))
    request = json_request("/v1/models", {"dataset": dataset, "spec": spec})
    results = times(server.contestant(request, None), [peer])
    _check(job.peer, x, y, weights.get("sample_weight", np.ones(count)), server.ask(request))
    return results


def _check(peer, x, y, weights, card):
    alpha, kind = card["alpha"] or 0, card["spec"]["kind"]
    l1_ratio = {"lasso": 1, "elastic_net": 0.5}.get(kind, 0)
    strength = alpha / weights.sum() if kind == "ridge" else alpha

    def loss(intercepts, coefficients):
        beta = np.atleast_2d(coefficients)
        residuals = y - np.reshape(intercepts, (-1, 1)) - (x @ beta.T).T
        penalty = l1_ratio * np.abs(beta).sum() + (1 - l1_ratio) * (beta**2).sum() / 2
        return (residuals**2 @ weights).sum() / weights.sum() / 2 + strength * penalty

    if loss(card["intercept"], card["coefficients"]) > loss(peer.intercept_, peer.coef_) * (1 + EXACT):
        raise Failed(f"{type(peer).__name__} has a smaller loss")
