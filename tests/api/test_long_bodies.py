"""Long bodies are read past the HTTP parser, and must still end exactly where their length says."""

import io
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api.raw_http import receive, request
from tests.api.support import close, line, npy
from tests.server import Server, ok, wait_for

PREDICT = "/v1/models/line/predict"
NPY = ("Content-Type: application/x-npy", "Accept: application/x-npy")
FORM = "Content-Type: multipart/form-data; boundary=cut"
SMALL = request(PREDICT, {"X": [[4]]})
# Within one read, within memory, just into a file, and straight into a file.
SIZES = [70_000, 600_000, 9_000_000, 20_000_000]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("long") / "data") as running:
        running.fit({"X": [[0], [1], [2]], "y": [1, 3, 5]}, "line")
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def connection(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as opened:
        yield opened


def form(*parts):
    head = b"--cut\r\nContent-Disposition: form-data; name=%b\r\n\r\n%b\r\n"
    return b"".join(head % part for part in parts) + b"--cut--\r\n"


def exchange(connection, data, count, cuts=()):
    """Sends while it reads, with a pause at each cut."""

    def send():
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            connection.sendall(data[start:end])
            time.sleep(0.03)

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        replies = [receive(connection) for _ in range(count)]
        sending.result()
    return [(reply.status, body) for reply, body in replies]


def is_nine(reply):
    return json.loads(reply[1])["predictions"] == pytest.approx([9])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("paused", [False, True])
def test_long_and_short_requests_follow_each_other(connection, size, paused):
    rng = np.random.default_rng(size)
    x = rng.normal(size=(size // 8, 1))
    long = request(PREDICT, npy(x), *NPY)
    ends = [len(long) + step for step in (-1, 0, 1)]
    cuts = [30, 5_000, len(long) // 2, *ends, 2 * len(long) + len(SMALL)] if paused else []
    replies = exchange(connection, long + SMALL + long + long + SMALL, 5, cuts)
    for _, body in (replies[0], *replies[2:4]):
        close(np.load(io.BytesIO(body)), 1 + 2 * x[:, 0])
    assert is_nine(replies[1])
    assert is_nine(replies[4])


@pytest.mark.parametrize("size", SIZES)
def test_the_rest_of_a_refused_body_is_not_taken_for_requests(connection, size):
    requests = request("/v1/models/line/score", {}) * (size // 80)
    unread = request("/v1/models/absent/predict", requests, *NPY)
    half_read = request(PREDICT, form((b"other; filename=a", requests), (b"more", requests)), FORM)
    replies = exchange(connection, unread + SMALL + half_read + SMALL, 4)
    assert [status for status, _ in replies] == [404, 200, 422, 200]
    assert is_nine(replies[1])
    assert is_nine(replies[3])


@pytest.mark.parametrize("fields", [[], ["Expect: 100-continue"], ["Connection: Upgrade", "Upgrade: h2c"]])
def test_fields_may_stand_on_both_sides_of_a_long_file(connection, fields):
    x = np.random.default_rng(0).normal(size=1_200_000)
    file = npy(np.column_stack([x, 3 - x]))
    parts = [(b"spec; filename=s", b'{"target": "y"}'), (b"file; filename=t.npy", file), (b"name", b"after")]
    ((status, body),) = exchange(connection, request("/v1/models", form(*parts), FORM, *fields), 1)
    card = json.loads(body)
    assert (status, card["name"], card["n_samples"]) == (201, "after", len(x))
    close(line(card), [3, -1])


def test_a_client_that_hangs_up_within_a_long_body_leaves_nothing(server, connection):
    def files():
        return [path for path in server.data_dir.rglob("body") if path.is_file()]

    connection.sendall(request(PREDICT, bytes(40_000_000), *NPY)[:30_000_000])
    wait_for(files)
    connection.close()
    wait_for(lambda: not files())
    ok(server.get("/readyz"))


@pytest.mark.parametrize(
    "spec", [{}, {"weight": "w"}, {"missing": "impute"}, {"holdout": {"test_size": 0.1}}]
)
def test_a_long_parquet_file_gives_the_model_of_its_numbers(server, spec):
    rng, count = np.random.default_rng(1), 450_000
    columns = {
        "time": 1.7e9 + rng.uniform(0, 1e5, count),
        "single": rng.normal(size=count).astype(np.float32),
        "whole": rng.integers(-9, 9, count, np.int8),
        "a": rng.normal(size=count),
        "b": rng.normal(size=count),
    }
    weights, x = rng.uniform(0.5, 2, count), np.column_stack(list(columns.values()))
    if "missing" in spec:
        # Only the last table of the file has a gap.
        columns["b"][-1], x[-1, -1] = np.nan, x[:-1, -1].mean()
    y = x @ [1e-4, 1, 2, 3, 4] + rng.normal(size=count) * ("holdout" not in spec)
    file = io.BytesIO()
    pq.write_table(pa.table({"note": ["text"] * count, **columns, "w": weights, "y": y}), file)
    fields = {"spec": json.dumps(spec | {"target": "y", "features": list(columns)})}
    card = ok(server.post("/v1/models", files={"file": ("t.parquet", file.getvalue())}, data=fields), 201)
    roots = np.sqrt(weights if "weight" in spec else np.ones(count))
    design = np.column_stack([np.ones(count), x - x.mean(axis=0)])
    close(card["coefficients"], np.linalg.lstsq(design * roots[:, None], y * roots)[0][1:], 1e-9)


def test_what_follows_a_long_last_request_is_ignored(connection):
    last = request(PREDICT, npy(np.ones((80_000, 1))), *NPY, "Connection: close")
    ((status, body),) = exchange(connection, last + b"extra", 1)
    assert status == 200
    close(np.load(io.BytesIO(body)), 3)


def test_a_client_may_vanish_with_a_reply_unread_and_a_body_sent(server):
    first, second = (request(PREDICT, npy(np.ones((rows, 1))), *NPY) for rows in (900_000, 2_200_000))
    for _ in range(10):
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as opened:
            opened.sendall(first + second)
    wait_for(lambda: not list((server.data_dir / "scratch").glob("*/*")))
    assert "Internal error" not in server.log.read_text()


@pytest.mark.parametrize(("width", "in_form", "status"), [(1, True, 200), (2, True, 422), (2, False, 422)])
def test_a_body_is_freed_when_its_request_ends(server, connection, width, in_form, status):
    file = npy(np.ones((600_000 // width, width)))
    body = (form((b"file; filename=t", file)), FORM, NPY[1]) if in_form else (file, *NPY)
    data, process = request(PREDICT, *body), psutil.Process(server.process.pid)
    before = process.memory_info().rss
    for _ in range(60):
        connection.sendall(data)
        assert receive(connection)[0].status == status
    assert process.memory_info().rss - before < 30 * len(file)


def test_an_upload_that_outlasts_the_drain_is_told_so(tmp_path):
    with (
        Server(tmp_path / "data", drain_seconds=1) as stopping,
        socket.create_connection(("127.0.0.1", stopping.port), timeout=60) as opened,
    ):
        opened.sendall(request("/v1/models", bytes(20_000_000), NPY[0])[:10_000_000])
        wait_for(lambda: list(stopping.data_dir.rglob("body")))
        stopping.stop()
        reply, body = receive(opened)
        assert (reply.status, json.loads(body)["code"]) == (503, "interrupted")
        assert not list(stopping.data_dir.rglob("body"))


def test_a_claimed_length_takes_little_more_disk_than_has_come(server, connection):
    head = request("/v1/datasets", b"", NPY[0]).replace(b"Length: 0", b"Length: 5000000000")
    connection.sendall(head + bytes(20_000_000))
    (file,) = wait_for(lambda: [path for path in server.data_dir.rglob("body") if path.stat().st_size > 18e6])
    assert file.stat().st_size <= 20_000_000
    assert file.stat().st_blocks * 512 < 45_000_000
