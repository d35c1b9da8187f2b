"""Bad bodies get a clear error, never a crash, and are not echoed."""

import gzip

import pytest

from tests.api.support import D
from tests.server import Server, problem

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def url(server):
    return f"/v1/models/{server.fit(D)['ref']}/predict"


@pytest.mark.parametrize(
    ("body", "status", "code", "mention"),
    [
        (b'{"X": [[1, NaN]]}', 422, "invalid_field", "X[0][1]"),
        (b'{"X": [[1, 1e999]]}', 422, "invalid_field", "X[0][1]"),
        (b'{"X": [[1, 2], [true, 2]]}', 422, "invalid_field", "X[1][0]"),
        (b'{"X": [[1, "inf"]]}', 422, "not_finite", "row 1"),
        (b'{"X": [[1, [2]]]}', 422, "invalid_field", "X[0][1]"),
        (b'{"X": [1, 2]}', 422, "invalid_field", "X[0]"),
        (b'{"X": [[1, 2], [3]]}', 422, "ragged_rows", "Row 2"),
        (b'{"X": []}', 422, "no_rows", "no rows"),
        (b'{"X": [[1e308, 1e308]]}', 422, "overflow", "row 1"),
        (b'{"x": [[1, 2]]}', 422, "unknown_field", "Did you mean 'X'"),
        (b'{"records": [{"a": NaN, "b": 1}]}', 422, "not_finite", "'a'"),
        (b'{"records": [{"a": true, "b": 1}]}', 422, "not_a_number", "'a'"),
        (b'{"records": [{"a": 1' + b"0" * 400 + b', "b": 1}]}', 422, "not_finite", "'a'"),
        (b'{"records": [{"a": 1, "b": 1}], "X": [[1, 2]]}', 422, "no_rows", "exactly one"),
        (
            b'{"X": {"shape": [1, 2], "indptr": [0, 1], "indices": [2], "data": [1]}}',
            422,
            "invalid_sparse",
            "indices",
        ),
        (
            b'{"X": {"shape": [1, 9000000000], "indptr": [0, 0], "indices": [], "data": []}}',
            422,
            "column_count",
            "needs 2",
        ),
        (b"{}", 422, "no_rows", "`records`"),
        (b"[1]", 422, "invalid_field", "object"),
        (b"", 400, "invalid_json", "line 1"),
        (b'{"X": [[1, 2]', 400, "invalid_json", "column 13"),
        (b"\xff\xfe\x00secret", 400, "invalid_json", "line 1"),
        (b'{"records": [{"a": "\\ud800"}]}', 400, "invalid_json", "line 1"),
        (b'{"X": ' + b"[" * 100_000, 400, "invalid_json", "recursion"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_json_body(server, url, body, status, code, mention):
    reply = server.post(url, content=body, headers=JSON)
    problem(reply, status, code, mention)
    assert "secret" not in reply.text


def test_bad_envelopes(server, url):
    problem(
        server.post(url, content=b"<a/>", headers={"Content-Type": "application/xml"}),
        415,
        "unsupported_format",
    )
    problem(server.post(url, json=D, headers={"Content-Encoding": "br"}), 415, "unsupported_encoding")
    problem(server.post(url, json=D, headers={"Content-Encoding": "gzip"}), 400, "damaged_body")
    problem(server.post(url, json=D, params={"level": 2}), 422, "invalid_field", "`level`")
    problem(server.post(url, json=D, params={"intervall": "prediction"}), 422, "unknown_field", "intervall")
    problem(server.post(url), 422, "no_rows")
    problem(server.post(url, files={"file": "a,b\n"}), 422, "no_rows")
    problem(server.post(url, files={"data": "a,b\n1,2\n"}), 422, "invalid_field", "`file`")
    cut = b'--b\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\na,b\n1,2\n'
    problem(
        server.post(url, content=cut, headers={"Content-Type": "multipart/form-data; boundary=b"}),
        400,
        "invalid_form",
    )
    problem(
        server.post("/v1/models", files={"file": "a,y\n1,2\n"}, data={"spec": "{"}),
        400,
        "invalid_json",
        "spec",
    )
    problem(server.post("/v1/models", files={"file": "a,b\n1,2\n"}), 422, "no_target", "'a', 'b'")
    problem(server.try_fit(D, "../up"), 422, "invalid_field", "`name`")
    problem(server.get("/v1/nothing"), 404, "not_found")
    problem(server.put("/v1/models"), 405, "method_not_allowed")
    assert server.put("/v1/models").headers["allow"] == "GET, POST"
    problem(server.post("/v1/models/absent@2/predict", json=D), 404, "model_not_found", "'absent'")


def test_bodies_past_their_limits(tmp_path):
    with Server(tmp_path / "data", max_json_bytes=100_000, max_upload_bytes=200_000) as server:
        url = f"/v1/models/{server.fit(D)['ref']}/predict"
        rows, text = b'{"X": [' + b"[1, 2], " * 20_000 + b"[1, 2]]}", b"a,b\n" + b"1,2\n" * 60_000
        packed = {"Content-Encoding": "gzip"}
        for route in (url, "/v1/models", "/v1/datasets"):
            for request in (
                {"content": rows, "headers": JSON},
                {"content": iter([rows]), "headers": JSON},
                {"content": rows},
                {"content": gzip.compress(rows), "headers": JSON | packed},
                {"files": {"file": text}},
                {"files": {"file": gzip.compress(text)}},
            ):
                problem(server.post(route, **request), 413, "too_large", "00,000 bytes")
