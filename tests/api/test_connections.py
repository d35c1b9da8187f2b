"""Raw HTTP, for what clients do that httpx does not: a prediction is the same however its bytes arrive."""

import json
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.api.raw_http import receive, request
from tests.server import Server, ok

ROUTES = {
    "/v1/models/line/predict": lambda x: {"X": [[x]]},
    "/v1/models/line%401/predict": lambda x: {"records": [{"x0": x}]},
    "/v1/models/line/invocations": lambda x: {"inputs": [[x]]},
    "/v2/models/line/infer": lambda x: {
        "inputs": [{"name": "input", "shape": [1, 1], "datatype": "FP64", "data": [x]}]
    },
}
ROUTES["/v2/models/line/versions/1/infer"] = ROUTES["/v2/models/line/infer"]
PREDICT = next(iter(ROUTES))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("connections") / "data", idle_timeout_seconds=1) as running:
        running.fit({"X": [[0], [1], [2]], "y": [1, 3, 5]}, "line")
        yield running


@pytest.fixture
def line(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection


def prediction(body):
    document = json.loads(body)
    (value,) = document.get("predictions") or document["outputs"][0]["data"]
    return value


@pytest.mark.parametrize("path", ROUTES)
def test_a_request_in_pieces_gets_the_reply_of_a_whole_one(line, path):
    whole = request(path, ROUTES[path](10), "X-Request-Id: same")
    line.sendall(whole)
    first, expected = receive(line)
    assert prediction(expected) == pytest.approx(21)
    for cut, pause in [(20, 0.002), (-len(expected) // 8, 0.002), (-3, 0.002), (-3, 0.1)]:
        line.sendall(whole[:cut])
        time.sleep(pause)
        line.sendall(whole[cut:])
        reply, body = receive(line)
        assert (reply.status, body) == (200, expected)
        for name in ("content-type", "content-length", "x-request-id", "x-content-type-options"):
            assert reply.headers[name] == first.headers[name]


def test_requests_sent_without_waiting_are_answered_in_order(line):
    rng = np.random.default_rng(0)
    for _ in range(10):
        kinds = rng.choice([*ROUTES, "wrong", "unknown"], 30)
        line.sendall(
            b"".join(
                request(kind, ROUTES[kind](x)) if kind in ROUTES else request(PREDICT, {kind: x})
                for x, kind in enumerate(kinds)
            )
        )
        for x, kind in enumerate(kinds):
            reply, body = receive(line)
            if kind in ROUTES:
                assert prediction(body) == pytest.approx(1 + 2 * x)
            else:
                assert (reply.status, kind in json.loads(body)["detail"]) == (422, True)


@pytest.mark.parametrize(("fields", "version"), [(["Connection: close"], "1.1"), ([], "1.0")])
def test_a_connection_that_is_not_kept_alive_ends_with_its_reply(line, fields, version):
    line.sendall(request(PREDICT, {"X": [[1]]}, *fields, version=version))
    reply, body = receive(line)
    assert (prediction(body), reply.headers["connection"]) == (pytest.approx(3), "close")
    assert line.recv(1) == b""


def test_the_limit_on_a_head_does_not_add_up_over_requests(line):
    many = b"".join(request(PREDICT, {"X": [[x]]}, "X-Padding: " + "a" * 20_000) for x in range(150))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(line.sendall, many)
        assert [prediction(receive(line)[1]) for _ in range(150)] == pytest.approx(range(1, 301, 2))


def test_fields_after_a_body_in_chunks_have_the_limit_of_a_head(line):
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    with pytest.raises(ConnectionError):
        line.sendall(head.encode() + b"1\r\n{\r\n0\r\n" + b"X-More: %b\r\n" % (b"a" * 1_000) * 50_000)


def test_requests_are_not_taken_in_from_a_client_that_reads_no_replies(line):
    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
    line.settimeout(0.5)
    with pytest.raises((TimeoutError, ConnectionError)):
        send_repeatedly(line, request(PREDICT, {"X": [[0.1]] * 1_000}), 60_000_000)


def send_repeatedly(line, data, size):
    for _ in range(size // len(data)):
        line.sendall(data)


@pytest.mark.parametrize("rest", [b"", b"POST /v1", request(PREDICT, {"X": [[1]]})[:-1]])
@pytest.mark.parametrize("paths", [[PREDICT], [f"{PREDICT}?contributions=true"], [PREDICT] * 3])
def test_a_client_that_closes_its_sending_half_gets_its_replies(line, paths, rest):
    line.sendall(b"".join(request(path, {"X": [[x]]}) for x, path in enumerate(paths)) + rest)
    line.shutdown(socket.SHUT_WR)
    assert [prediction(receive(line)[1]) for _ in paths] == pytest.approx([1, 3, 5][: len(paths)])
    assert line.recv(1) == b""


@pytest.mark.parametrize("cut", [0, -3, -len('{"X": [[4]]}')])
def test_an_offer_of_http_2_is_declined_and_the_body_is_read(line, cut):
    for options in ("Upgrade, HTTP2-Settings", "Upgrade, HTTP2-Settings", "Upgrade, close"):
        whole = request(PREDICT, {"X": [[4]]}, f"Connection: {options}", "Upgrade: h2c", "HTTP2-Settings: AA")
        line.sendall(whole[:cut])
        time.sleep(0.005)
        line.sendall(whole[cut:])
        assert prediction(receive(line)[1]) == pytest.approx(9)
    assert line.recv(1) == b""


def test_a_tunnel_is_refused(line):
    line.sendall(b"CONNECT /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert receive(line)[0].status == 400


def test_a_second_host_is_refused(line):
    line.sendall(request(PREDICT, {"X": [[1]]}, "Host: localhost"))
    assert receive(line)[0].status == 400


def test_a_connection_lasts_while_it_predicts_and_ends_when_idle(line):
    until = time.monotonic() + 2.5
    while time.monotonic() < until:
        line.sendall(request(PREDICT, {"X": [[1]]}))
        assert prediction(receive(line)[1]) == pytest.approx(3)
    assert line.recv(1) == b""


def test_every_prediction_is_counted_once(server, line):
    def counts():
        samples = (row.rsplit(" ", 1) for row in server.get("/metrics").text.splitlines())
        return {name: float(count) for name, count in samples if "_count" in name and "/predict" in name}

    before = counts()
    for document in ({"X": [[1]]}, {"X": [[1, 2]]}, {"X": [[1]]}):
        line.sendall(request(PREDICT, document))
        receive(line)
    ok(server.get("/readyz"))
    added = {name[-5:-2]: count - before.get(name, 0) for name, count in counts().items()}
    assert {status: count for status, count in added.items() if count} == {"200": 2, "422": 1}


def mixed_requests(rng):
    """Right and wrong bodies, of which many could be stacked with others."""
    cells = {
        "a": [0.1, 3, "2.5", None, -99, "$4", "€4", "word"],
        "c": ["u", "v", " v ", "new", None, 7, True],
    }
    for _ in range(24):
        rows = [
            {name: values[rng.choice([0, 1, rng.integers(len(values))])] for name, values in cells.items()}
            for _ in range(rng.choice([1, 1, 3]))
        ]
        yield rng.choice(
            [
                {"records": rows},
                {"records": [{"a": row["a"]} for row in rows]},
                {"records": [{"c": row["c"], "a": row["a"]} for row in rows]},
                {"records": [*rows, {"a": 1}]},
                {"records": []},
                {"records": rows, "y": [1]},
                {"X": [list(row.values()) for row in rows]},
                {"X": [[1, "u"], [1]]},
                {"X": [[row["c"], row["a"]] for row in rows], "columns": ["c", "a"]},
            ],
            p=[0.3, 0.05, 0.1, 0.05, 0.03, 0.03, 0.3, 0.02, 0.12],
        )


@pytest.mark.parametrize(
    "spec", [{}, {"missing": "impute", "unseen": "average", "na_values": ["-99"], "target": ["y", "z"]}]
)
def test_requests_that_come_together_get_the_replies_that_they_get_alone(server, spec):
    rng = np.random.default_rng(0)
    records = [dict(zip("ayz", rng.random(3), strict=True), c="uv7"[row % 3]) for row in range(20)]
    card = server.fit({"records": records}, **{"target": "y", "features": ["a", "c"]} | spec)
    path, statuses = f"/v1/models/{card['name']}/predict", set()
    for _ in range(12):
        accepts = rng.choice(["*/*", "text/csv"], 24, p=[0.9, 0.1])
        asked = list(zip(mixed_requests(rng), accepts, strict=True))
        alone = [server.post(path, json=body, headers={"Accept": accept}) for body, accept in asked]
        with ExitStack() as stack:
            lines = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in asked]
            ok(server.get("/readyz"))
            # A server that is paused finds them all waiting.
            server.process.send_signal(signal.SIGSTOP)
            try:
                for line, (body, accept) in zip(lines, asked, strict=True):
                    line.sendall(request(path, body, f"Accept: {accept}"))
            finally:
                server.process.send_signal(signal.SIGCONT)
            together = [receive(line) for line in lines]
        assert [(reply.status, body) for reply, body in together] == [
            (reply.status_code, reply.content) for reply in alone
        ]
        statuses |= {reply.status_code for reply in alone}
    assert statuses == {200, 422}


def test_a_client_that_hangs_up_costs_the_others_nothing(server):
    with ExitStack() as stack:
        lines = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in range(8)
        ]
        ok(server.get("/readyz"))
        server.process.send_signal(signal.SIGSTOP)
        try:
            for x, line in enumerate(lines):
                line.sendall(request(PREDICT, {"X": [[x]]}))
            for line in lines[::2]:
                line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                line.close()
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert [prediction(receive(line)[1]) for line in lines[1::2]] == pytest.approx([3, 7, 11, 15])
    assert "Traceback" not in server.log.read_text()
