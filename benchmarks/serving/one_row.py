"""Predictions of a single row: at full load, beside a large fit, and from a full registry."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from math import inf

import numpy as np
from sklearn.linear_model import LinearRegression

from benchmarks.checks import agreement
from benchmarks.client import connect, exchange, file_fit_request, json_request
from benchmarks.harness import Contestant, Result, Timed, format_seconds, print_results, race
from benchmarks.samples import categorical_problem, rounded_problem, to_csv
from benchmarks.targets import Row, duration, relative_cost, speed_up, throughput

from . import contestants, model, wrk

N_CATEGORIES, N_LEVELS = 5, 10
N_MODELS = 10_000
# About 100 MB as JSON.
LARGE_FIT = (210_000, 50)


def against_peers():
    wrk.require()
    row = model.problem().x[:1]
    question = model.as_matrix(row)
    with ExitStack() as stack:
        ours, empty = stack.enter_context(contestants.betahat()), stack.enter_context(contestants.empty_app())
        matrix, record, onnx, mlserver, limit = _load_race(
            f"one row, {wrk.CONNECTIONS} connections",
            [
                _under_load(ours, question, "betahat, matrix"),
                _under_load(ours, _record_question(ours), "betahat, record"),
                *contestants.peers(stack, row, _under_load),
                Contestant(empty.name, lambda: _load(empty, question.request)),
            ],
        )
    yield speed_up("one row, as a matrix", matrix, onnx, 3)
    yield speed_up("one row, as a matrix", matrix, mlserver, 8)
    yield speed_up("one row, as a matrix", matrix, limit)
    yield speed_up(f"one row, as a record with {N_CATEGORIES} categories", record, onnx, 2)


def one_connection():
    """No other request is there to share a table with."""
    wrk.require()
    row, alone = model.problem().x[:1], partial(_under_load, connections=1)
    with ExitStack() as stack:
        ours = alone(stack.enter_context(contestants.betahat()), model.as_matrix(row))
        figure, *peers = _load_race("one row, one connection", [ours, *contestants.peers(stack, row, alone)])
    for peer in peers:
        yield speed_up("one row, one connection", figure, peer)


def full_registry():
    wrk.require()
    question = model.as_matrix(model.problem().x[:1])
    with contestants.betahat(f"{N_MODELS:,} models") as full, contestants.betahat("one model") as single:
        for number in range(1, N_MODELS):
            full.send(model.fit_request(f"other-{number}", 2 * model.N_FEATURES))
        full.settle()
        title = f"one row with {N_MODELS:,} models"
        many, one = _load_race(title, [_under_load(full, question), _under_load(single, question)])
    yield speed_up(title, many, one, 0.9)


def during_fit():
    """One connection asks without a pause, so a stall at any moment shows as a wait."""
    question, large = model.as_matrix(model.problem().x[:1]), rounded_problem(*LARGE_FIT)
    request = json_request("/v1/models", {"X": large.x, "y": large.y})
    with contestants.betahat() as server, closing(connect(server.port)) as line, ThreadPoolExecutor() as pool:
        replies = [exchange(line, question.request)]
        fitting = pool.submit(server.send, request)
        while not fitting.done():
            replies.append(exchange(line, question.request))
    fit, waits = fitting.result(), [reply.seconds for reply in replies[1:]]
    agreement(json.loads(fit.answer)["coefficients"], LinearRegression().fit(large.x, large.y).coef_)
    for answer in {reply.answer for reply in replies}:
        question.check(answer)
    title = f"one row during a fit of {request.size / 1e6:.0f} MB of JSON"
    longest, whole = Result("longest wait", max(waits)), Result("the fit", fit.seconds)
    yield relative_cost(f"{title}: longest wait", duration(longest), duration(whole), 0.1)
    yield Row(f"{title}: p99 of {len(waits):,}", format_seconds(np.quantile(waits, 0.99)))


def _record_question(server):
    """To a second model with as many columns, of which some are text."""
    table, problem = categorical_problem(
        model.N_ROWS, model.N_FEATURES - N_CATEGORIES, N_CATEGORIES, N_LEVELS
    )
    name = server.ask(file_fit_request("rows.csv", to_csv(table), target="y"))["name"]
    records = table.drop_columns("y").slice(0, 1).to_pylist()
    expected = LinearRegression().fit(problem.x, problem.y).predict(problem.x[:1])
    request = json_request(f"/v1/models/{name}/predict", {"records": records})
    return model.Question(request, model.read_predictions, expected)


def _load(server, request, connections=wrk.CONNECTIONS):
    """wrk counts refusals but reads no reply, so one more is fetched to be checked."""
    return Timed(wrk.seconds_per_request(server.port, request, connections), server.send(request).answer)


def _under_load(server, question, name=None, connections=wrk.CONNECTIONS):
    return Contestant(
        name or server.name, partial(_load, server, question.request, connections), question.check
    )


def _load_race(title, entries):
    results = race(entries, allowance=inf)
    print_results(f"{title}: the server's time for a request", results)
    return map(throughput, results)
