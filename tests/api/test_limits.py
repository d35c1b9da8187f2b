"""Small requests that ask for huge work, on a server whose processes have little memory and time."""

import gzip
import shutil
import sys

import numpy as np
import pytest

from tests.api.support import D, close, matrix, npy
from tests.server import Server, ok, problem

GIB = 2**30


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("prlimit"):
        pytest.skip("prlimit is needed to cap memory")
    folder = tmp_path_factory.mktemp("capped") / "data"
    # The cap counts address space, of which Arrow's own allocator reserves a gigabyte that it never touches.
    prefix = ["env", "ARROW_DEFAULT_MEMORY_POOL=system", "prlimit", f"--data={2 * GIB}"]
    with Server(folder, prefix=prefix, max_fit_seconds=60) as server:
        yield server
        ok(server.try_fit(D), 201)
    assert "Internal error" not in server.log.read_text()


def post_file(server, content, route="/v1/models", **fields):
    return server.post(route, files={"file": content}, data=fields)


def empty_matrix(rows, columns):
    entries = list(range(rows))
    return {
        "X": {"shape": [rows, columns], "indptr": [*entries, rows], "indices": entries, "data": [1] * rows}
    }


def test_too_many_levels(capped):
    text = "c,y\n" + "".join(f"k{n},1\nk{n},2\n" for n in range(200_000))
    problem(post_file(capped, text, kind="ridge"), 422, "too_many_levels", "'c'", "100,000")


def test_a_giant_sparse_shape(capped):
    problem(capped.try_fit(empty_matrix(3, 10**12) | {"y": [1, 2, 3]}), 413, "too_many_columns")
    tall = {"X": empty_matrix(3, 5)["X"] | {"shape": [10**12, 5]}, "y": [1, 2, 3]}
    problem(capped.try_fit(tall), 422, "invalid_sparse", "indptr")


@pytest.mark.parametrize("kind", ["linear", "ridge", "lasso"])
def test_the_widest_sparse_shape_is_fitted_or_refused(capped, kind):
    reply = capped.try_fit(empty_matrix(12, 2_000_000) | {"y": list(range(12))}, kind=kind)
    assert reply.status_code == 201 or "limit" in problem(reply, 422, "too_much_work")["detail"]


def test_compressed_bombs(capped):
    block = gzip.compress((b"1," * 15 + b"1" + b" " * 1_000 + b"\n") * 10_000)
    problem(post_file(capped, block * 500), 413, "too_large", "Unpacked")
    body = gzip.compress(b'{"X": [[1, 2]]' + b" " * 300 * 2**20 + b"}", 1)
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    problem(capped.post("/v1/models", content=body, headers=headers), 413, "too_large")


def test_leave_one_out_on_a_million_rows(capped):
    rows = npy(np.random.default_rng(0).normal(size=(1_000_000, 3)))
    spec = {"target": "y", "cv": '{"folds": "loo"}'}
    problem(post_file(capped, rows, kind="lasso", **spec), 422, "too_much_work", "`cv.folds`")
    card = ok(post_file(capped, rows, kind="ridge", standardize="false", **spec), 201)
    assert card["n_samples"] == 1_000_000


def test_a_power_of_huge_degree(capped):
    power = {"name": "p", "op": "power", "of": ["a"], "degree": 10_000}
    problem(capped.try_fit(D, derived=[power]), 422, "invalid_field", "degree", "100")
    problem(
        capped.try_fit(D | {"X": [[1e5, 1]] * 6}, derived=[power | {"degree": 100}]), 422, "out_of_domain"
    )


def test_many_derived_features_of_many_rows_take_bounded_memory(capped):
    derived = [{"name": f"p{n}", "op": "power", "of": ["a"], "degree": 1} for n in range(1_000)]
    card = capped.fit(matrix([2, 4, 6], a=[1, 2, 3]), derived=derived, kind="ridge", alpha=1e-6)
    reply = post_file(capped, npy(np.full((300_000, 1), 5.0)), f"/v1/models/{card['ref']}/predict")
    close(ok(reply)["predictions"], [10] * 300_000, 1e-6)


def test_a_reply_of_too_many_numbers(capped):
    card = capped.fit(matrix(np.eye(100)[:3].tolist(), a=[1, 2, 3]))
    reply = post_file(capped, npy(np.ones((300_000, 1))), f"/v1/models/{card['ref']}/predict")
    problem(reply, 422, "too_much_work", "25,000,000")


def test_small_bodies_that_would_stall_the_server(capped):
    url = f"/v1/models/{capped.fit(D)['ref']}/predict"
    problem(post_file(capped, "a,b\n1," + "1" * 100_000 + "x\n", url), 422, "not_a_number")
    problem(capped.post(url, json=empty_matrix(1, 2_000_000)), 422, "column_count")
    problem(
        capped.post(url, json={"records": [dict.fromkeys(map(str, range(2_000)), 1)] + [{}] * 9_000}),
        413,
        "too_many_gaps",
    )
    problem(
        capped.post(url, json=dict.fromkeys(map(str, range(200_000)), 1)), 422, "invalid_field", "Thousands"
    )
    problem(
        post_file(capped, "a,b\n1,2", url, **{f"f{n}": "x" * 2**20 for n in range(5)}), 400, "invalid_form"
    )


def test_intervals_of_many_unseen_levels_take_bounded_memory(capped):
    levels = [f"k{n % 1_000}" for n in range(3_000)]
    card = capped.fit(matrix([n % 7 for n in range(3_000)], c=levels), unseen="average")
    reply = capped.predict(card, matrix(c=["new"] * 40_000), interval="prediction")
    close(reply["upper"], [reply["upper"][0]] * 40_000)
