"""A large response is built in a worker and streamed, so the serving process stays small."""

import io
import re
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from tests.api.support import close, npy, post_file
from tests.operations.support import wait_until_tidy
from tests.server import Server, ok, problem


def make_sparse_rows(row_count, feature_count=5_000):
    x = sparse.random_array((row_count, feature_count), density=0.002, rng=0).tocsr()
    return x, {
        "X": {"shape": x.shape}
        | {field: getattr(x, field).tolist() for field in ("indptr", "indices", "data")}
    }


def get_peak_bytes(pid):
    return 1_024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_contributions_of_sparse_rows_need_under_one_gigabyte(tmp_path):
    x, rows = make_sparse_rows(4_800)
    with Server(tmp_path / "data") as server:
        card = server.fit(rows | {"y": x.sum(axis=1).tolist()}, kind="ridge", alpha=1)
        url = f"/v1/models/{card['ref']}/predict?contributions=true"
        with server.stream("POST", url, json=rows) as response:
            assert response.status_code == 200
            row_count = sum(chunk.count(b"]") for chunk in response.iter_bytes()) - 3
            assert response.num_bytes_downloaded == int(response.headers["Content-Length"]) > 2**28
        assert row_count == 4_800
        assert get_peak_bytes(server.process.pid) < 2**28
        assert get_peak_bytes(server.process.pid) + get_peak_bytes(server.workers()[0].pid) < 2**30
        problem(server.post(url, json=make_sparse_rows(5_001)[1]), 422, "too_much_work")
        wait_until_tidy(server)


@pytest.fixture(scope="module")
def many_targets(server):
    """A model of 100 targets, an input whose predictions span several chunks, and those predictions."""
    rng = np.random.default_rng(0)
    x, slopes = rng.normal(size=(12_000, 1)), rng.normal(size=(1, 100))
    return server.fit({"X": x[:5].tolist(), "y": (x[:5] @ slopes).tolist()})["name"], x, x @ slopes


@pytest.mark.parametrize(
    ("media_type", "read"),
    [
        ("application/json", lambda file: orjson.loads(file.read())["predictions"]),
        ("text/csv", pd.read_csv),
        ("application/x-npy", np.load),
        ("application/vnd.apache.arrow.stream", lambda file: pa.ipc.open_stream(file).read_pandas()),
    ],
)
def test_streamed_response_has_every_prediction(server, many_targets, media_type, read):
    name, x, expected = many_targets
    response = post_file(server, f"/v1/models/{name}/predict", npy(x), {"Accept": media_type})
    assert response.headers["Content-Type"].startswith(media_type)
    close(read(io.BytesIO(response.content)), expected)


def test_protocols_stream_large_responses(server, many_targets):
    name, x, expected = many_targets
    close(
        ok(server.post(f"/v1/models/{name}/invocations", json={"inputs": x.tolist()}))["predictions"],
        expected,
    )
    request = {
        "inputs": [{"name": "input", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}]
    }
    close(ok(server.post(f"/v2/models/{name}/infer", json=request))["outputs"][0]["data"], expected.ravel())
    response = server.post(
        f"/v2/models/{name}/infer", json=request | {"parameters": {"binary_data_output": True}}
    )
    close(
        np.frombuffer(response.content[int(response.headers["Inference-Header-Content-Length"]) :]),
        expected.ravel(),
    )


def test_model_too_large_for_its_card_is_rejected(server):
    rows = make_sparse_rows(3, 300_000)[1] | {"y": np.ones((3, 100)).tolist()}
    problem(server.try_fit(rows, kind="ridge", alpha=1), 422, "too_much_work", "30,000,000")


def test_interval_bounds_count_towards_limit(server, many_targets):
    url = f"/v1/models/{many_targets[0]}/predict?interval=prediction"
    problem(post_file(server, url, npy(np.ones((100_000, 1)))), 422, "too_much_work", "30,000,000")
