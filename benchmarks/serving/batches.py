"""Predictions of many rows, one request at a time."""

import json
from contextlib import ExitStack, closing
from statistics import fmean

import numpy as np
import statsmodels.api as sm

from benchmarks.checks import agreement
from benchmarks.client import connect, exchange
from benchmarks.harness import Contestant, Timed, print_results, race
from benchmarks.targets import duration, relative_cost, speed_up

from . import contestants, model

ROUNDS, RUN_LENGTH = 30, 20
TITLE = f"{model.N_ROWS:,} rows"
FORMS = {
    "JSON": model.as_matrix,
    "Arrow": model.as_arrow,
    "npy": model.as_npy,
    "a binary tensor": model.as_binary_tensor,
}
BARE_FORMS = {"JSON": model.as_matrix, "binary": model.as_bare_numbers}


def against_peers():
    """Alone, a request opens its connection and finds the processor's caches filled by another server."""
    yield from _against_peers(f"{TITLE}, alone", _entry)
    yield from _against_peers(f"{TITLE}, in a run", _in_a_run)


def _against_peers(title, enter):
    x = model.problem().x
    with ExitStack() as stack:
        server, bare = map(stack.enter_context, (contestants.betahat(), contestants.bare_server()))
        ours = [enter(server, ask(x), f"betahat, {form}") for form, ask in FORMS.items()]
        limits = [enter(bare, ask(x), f"{bare.name}, {form}") for form, ask in BARE_FORMS.items()]
        entries = [*ours, *contestants.peers(stack, x, enter), *limits]
        as_json, *as_binary, onnx, mlserver, bare_json, bare_binary = _race(title, entries)
    yield speed_up(f"{title}: JSON", as_json, onnx, 6)
    yield speed_up(f"{title}: JSON", as_json, mlserver, 3)
    for form, figure in zip(list(FORMS)[1:], as_binary, strict=True):
        yield speed_up(f"{title}: {form}, against JSON", figure, mlserver, 10)
    for limit in (bare_json, bare_binary):
        yield speed_up(f"{title}: the limit ({limit.name})", limit, mlserver)


def intervals():
    x, y = model.problem().x, model.problem().y
    design = sm.add_constant(x)
    expected = sm.OLS(y, design).fit().get_prediction(design).conf_int(obs=True)

    def check(reply):
        bounds = json.loads(reply)
        return agreement(np.column_stack([bounds["lower"], bounds["upper"]]), expected)

    request = model.as_matrix(x, f"{model.PREDICT}?interval=prediction").request
    title = f"{TITLE} as JSON, with intervals"
    with contestants.betahat() as server:
        plain = _entry(server, model.as_matrix(x), "plain prediction")
        figures = _race(title, [server.contestant(request, check, "with intervals"), plain])
    yield relative_cost(title, *figures, 2)


def _entry(server, question, name=None):
    return server.contestant(question.request, question.check, name)


def _in_a_run(server, question, name=None):
    def run():
        with closing(connect(server.port)) as connection:
            replies = [exchange(connection, question.request) for _ in range(RUN_LENGTH)]
        return Timed(fmean(reply.seconds for reply in replies), replies[-1].answer)

    return Contestant(name or server.name, run, question.check)


def _race(title, entries):
    results = race(entries, ROUNDS, allowance=10)
    print_results(title, results)
    return map(duration, results)
