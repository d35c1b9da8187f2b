"""Each route that takes rows, against reading the same bytes and doing the same work in process."""

import json
from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, lasso_path
from sklearn.metrics import r2_score

from benchmarks import samples
from benchmarks.checks import agreement
from benchmarks.harness import Contestant
from benchmarks.servers import warm_betahat

from .formats import FORMATS, N_FEATURES
from .judging import at_two_sizes, times


def through(form):
    name = next(name for name, known in FORMATS.items() if known is form)
    with warm_betahat() as server:
        small, large = (dict(_times(server, form, count)) for count in form.counts)
    for route in small:
        yield at_two_sizes(
            "{}, {}: {:,}; {:,} rows".format(route, name, *form.counts), small[route], large[route]
        )


def _times(server, form, count):
    problem = samples.rounded_problem(count, N_FEATURES)
    content = form.write(samples.table_of(problem.x, problem.y).to_pandas())
    ask = partial(form.request, content=content)
    model = "/v1/models/" + server.ask(ask("/v1/models", spec={}))["ref"]
    held = LinearRegression().fit(problem.x, problem.y)
    # A request, the part of its reply to check, and the peer's way to the same numbers.
    jobs = {
        "fit": (ask("/v1/models", spec={}), "coefficients", _refit),
        "update": (ask(f"{model}/update", branch="true"), "coefficients", _refit),
        "path": (ask("/v1/path", spec={"kind": "lasso"}), "alphas", _path_alphas),
        "dataset": (ask("/v1/datasets"), "n_rows", lambda x, y: len(y)),
        "predict": (ask(f"{model}/predict"), "predictions", lambda x, y: held.predict(x)),
        "score": (ask(f"{model}/score"), "r2", lambda x, y: r2_score(y, held.predict(x))),
        "hc3": (ask(f"{model}/summary", covariance="hc3"), _standard_errors, _robust_errors),
        "residuals": (ask(f"{model}/residuals"), "leverage", _leverage),
    }
    for route, (request, part, work) in jobs.items():
        check = partial(_check, part, work(problem.x, problem.y))
        peer = Contestant("in process", partial(_read_and, work, form, content))
        yield route, times(server.contestant(request, check), [peer])


def _check(part, expected, reply):
    document = json.loads(reply)
    return agreement(part(document) if callable(part) else document[part], expected)


def _read_and(work, form, content):
    values = form.read(content)
    return work(values[:, :-1], values[:, -1])


def _refit(x, y):
    return LinearRegression().fit(x, y).coef_


def _path_alphas(x, y):
    return lasso_path(x - x.mean(axis=0), y - y.mean())[0]


def _standard_errors(summary):
    return [term["se"] for term in summary["terms"]]


def _robust_errors(x, y):
    return sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3").bse


def _leverage(x, y):
    influence = sm.OLS(y, sm.add_constant(x)).fit().get_influence()
    _ = influence.cooks_distance
    return np.asarray(influence.hat_matrix_diag)
