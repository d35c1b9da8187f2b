import gzip
import json
import random
import zlib

import jsonschema_rs
import numpy as np
import pytest
import yaml

from tests.protocols.support import (
    BY_CITY,
    COLUMNS,
    LENGTH,
    ROWS,
    assert_close,
    binary_request,
    fit_plane,
    output,
    packed_texts,
    plane,
    tensor,
)
from tests.server import ok

DOUBLES = np.array(ROWS, "<f8").tobytes()
MANY = np.random.default_rng(0).normal(size=(3_000, 2))
SIZES = ("size", [3], "INT64", np.array(COLUMNS["size"], "<i8").tobytes())


def infer(server, name, *inputs, **fields):
    return server.post(f"/v2/models/{name}/infer", json={"inputs": inputs} | fields)


def refused(reply, mention, status=400):
    body = ok(reply, status)
    assert body.keys() == {"error"}
    assert mention in body["error"]


def test_replies_follow_the_published_schema(server, reference_data, numeric, mixed):
    components = yaml.safe_load((reference_data / "open_inference_rest.yaml").read_text())["components"]
    replies = [
        ("metadata_server_response", ok(server.get("/v2"))),
        ("metadata_server_response", ok(server.get("/v2/"))),
        ("metadata_model_response", ok(server.get(f"/v2/models/{numeric}/versions/1"))),
        ("metadata_model_response", ok(server.get(f"/v2/models/{mixed}"))),
        ("metadata_model_error_response", ok(server.get("/v2/models/absent"), 404)),
        ("inference_response", ok(infer(server, numeric, tensor(ROWS)))),
        ("inference_response", ok(infer(server, numeric, tensor(ROWS), id="1"))),
        ("inference_error_response", ok(infer(server, numeric), 400)),
    ]
    for name, reply in replies:
        jsonschema_rs.validate({"$ref": f"#/components/schemas/{name}", "components": components}, reply)
        assert reply.keys() <= components["schemas"][name]["properties"].keys()


def test_metadata_describes_the_tensors(server, mixed):
    metadata = ok(server.get(f"/v2/models/{mixed}"))
    assert metadata["inputs"] == [
        {"name": "size", "datatype": "FP64", "shape": [-1, 1]},
        {"name": "city", "datatype": "BYTES", "shape": [-1, 1]},
    ]
    assert metadata["outputs"] == [{"name": "predict", "datatype": "FP64", "shape": [-1, 1]}]
    assert ok(server.get(f"/v2/models/{mixed}/versions/1/ready")) == {"name": mixed, "ready": True}


def test_versions_and_aliases_choose_the_model(server):
    name = fit_plane(server)
    server.fit({"X": [[0, 0], [1, 0], [0, 1]], "y": [[5, 6], [5, 7], [5, 6]]}, name)
    assert ok(server.get(f"/v2/models/{name}"))["versions"] == ["1", "2"]
    assert_close(output(infer(server, name, tensor(ROWS))), [[5, 16], [5, 7], [5, 9]])
    for ref in ("@1", "@live", "%40live", "/versions/1", "/versions/live"):
        reply = infer(server, name + ref, tensor(ROWS))
        assert (ok(reply)["model_name"], ok(reply)["model_version"]) == (name, "1")
        assert_close(output(reply), plane(ROWS))
    refused(infer(server, f"{name}/versions/3", tensor(ROWS)), "no version", 404)
    refused(infer(server, f"{name}@1/versions/1", tensor(ROWS)), "either")


@pytest.mark.parametrize("rows", [np.array(ROWS, float), MANY], ids=["few", "many"])
def test_every_layout_gives_the_same_numbers(server, numeric, rows):
    layouts = [
        [tensor(rows.tolist())],
        [tensor(rows.ravel().tolist(), rows.shape)],
        [tensor(rows.tolist(), name="a")],
        [tensor(rows[:, 1:].tolist(), name="b"), tensor(rows[:, 0].tolist(), name="a")],
        [tensor(["x"] * len(rows), name="extra", datatype="BYTES")]
        + [tensor(rows[:, place].tolist(), name=name) for place, name in enumerate("ab")],
    ]
    for inputs in layouts:
        assert_close(output(infer(server, numeric, *inputs, parameters={"data": [1] * 3_000})), plane(rows))


def test_a_vector_is_a_row_or_the_only_column(server, numeric):
    line = server.fit({"X": [[0], [1], [2]], "y": [1, 3, 5]})["name"]
    assert_close(output(infer(server, numeric, tensor([10, 0]))), [[21]])
    assert_close(output(infer(server, line, tensor([10, 0]))), [[21], [1]])


def test_text_comes_as_columns_or_in_one_tensor(server, mixed):
    columns = [tensor(COLUMNS["city"], name="city", datatype="BYTES"), tensor(COLUMNS["size"], name="size")]
    assert_close(output(infer(server, mixed, *columns)), BY_CITY)
    assert_close(output(infer(server, mixed, tensor(["2", "Oslo"], [1, 2], datatype="BYTES"))), [[5]])
    assert_close(output(infer(server, mixed, tensor([[3, 7]]))), [[3]])
    request = binary_request(SIZES, ("city", [3, 1], "BYTES", packed_texts(COLUMNS["city"])))
    assert_close(output(server.post(f"/v2/models/{mixed}/infer", **request)), BY_CITY)


def test_booleans_and_long_integers_are_levels(server):
    big = 2**60
    records = [
        {"flag": flag, "code": str(big + step), "y": 2 * flag + step}
        for flag in (True, False)
        for step in (0, 1)
    ]
    name = server.fit({"records": records}, categorical=["code"])["name"]
    request = binary_request(
        ("flag", [2], "BOOL", b"\1\0"), ("code", [2], "UINT64", np.array([big, big + 1], "<u8").tobytes())
    )
    assert_close(output(server.post(f"/v2/models/{name}/infer", **request)), [[2], [1]])


@pytest.mark.parametrize(
    "datatype",
    ["UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "BF16"],
)
def test_binary_datatypes(server, numeric, datatype):
    rows = np.array(ROWS) * (1 if datatype.startswith("U") else -1)
    if datatype == "BF16":
        content = rows.astype("<f4").view("<u2")[:, 1::2].tobytes()
    else:
        content = rows.astype(datatype.lower().replace("fp", "float")).tobytes()
    reply = server.post(f"/v2/models/{numeric}/infer", **binary_request(("x", [3, 2], datatype, content)))
    assert_close(output(reply), plane(rows))


@pytest.mark.parametrize(
    ("fields", "is_binary"),
    [
        ({}, False),
        ({"parameters": {"binary_data_output": True}}, True),
        ({"outputs": [{"name": "predict", "parameters": {"binary_data": True}}]}, True),
        (
            {
                "parameters": {"binary_data_output": True},
                "outputs": [{"name": "predict", "parameters": {"binary_data": False}}],
            },
            False,
        ),
    ],
)
def test_the_reply_is_binary_on_request(server, numeric, fields, is_binary):
    reply = infer(server, numeric, tensor(ROWS), **fields)
    assert (LENGTH in reply.headers) == is_binary
    assert_close(output(reply), plane(ROWS))


@pytest.mark.parametrize(
    ("coding", "pack"), [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_tensor_too_large_for_the_serving_process(server, numeric, coding, pack):
    rows = np.tile(np.array(ROWS, "<f8"), (400_000, 1))
    request = binary_request(
        ("x", rows.shape, "FP64", rows.tobytes()), parameters={"binary_data_output": True}
    )
    headers = request["headers"] | {"Content-Encoding": coding}
    reply = server.post(f"/v2/models/{numeric}/infer", content=pack(request["content"]), headers=headers)
    assert_close(output(reply), plane(rows))


def test_gaps_and_markers_follow_the_model(server, numeric):
    imputing = fit_plane(server, missing="impute", na_values=[-200])
    gapped = np.array([[np.nan, 1], [-200, 1]], "<f8")
    matrix = binary_request(("x", [2, 2], "FP64", gapped.tobytes()))
    beside_text = binary_request(
        ("a", [2], "FP64", gapped[:, 0].tobytes()), ("b", [2], "BYTES", packed_texts(["1", "1"]))
    )
    for request in (matrix, beside_text, {"json": {"inputs": [tensor([[None, 1], [-200, 1]])]}}):
        assert_close(output(server.post(f"/v2/models/{imputing}/infer", **request)), plane([[3.5, 1]] * 2))
        refused(server.post(f"/v2/models/{numeric}/infer", **request), "'a' has no value in row 1")
    infinite = binary_request(("x", [1, 2], "FP64", np.array([1, np.inf], "<f8").tobytes()))
    refused(server.post(f"/v2/models/{imputing}/infer", **infinite), "infinite in row 1")


@pytest.mark.parametrize(
    ("inputs", "mention"),
    [
        ([tensor([1, 2, 3], [2, 2])], "its shape needs 4"),
        ([tensor(MANY.ravel().tolist(), [2, 2])], "its shape needs 4"),
        ([tensor([[1, 2, 3], [4]], [2, 2])], "not of the shape"),
        ([tensor(MANY.T.tolist(), MANY.shape)], "not of the shape"),
        ([tensor([[[1, 2]]])], "shape"),
        ([tensor([1, 2], [-1, 2])], "shape"),
        ([tensor([], [0, 2])], "empty"),
        ([tensor([], [2**39, 0])], "empty"),
        ([tensor([[1, True]])], "not FP64"),
        ([tensor(["1", "2"])], "not FP64"),
        ([tensor([1, 2.5], datatype="INT32")], "fraction"),
        ([tensor(MANY.tolist(), datatype="INT32")], "fraction"),
        ([tensor([1, 10**400], [2])], "not finite"),
        ([tensor([1, 2], datatype="FP128")], "datatype"),
        ([tensor(None, [1, 2])], "exactly one of `data`"),
        ([tensor([[1, 2, 3]])], "the model needs 2"),
        ([tensor([1, 2], name="a")], "no column 'b'"),
        ([tensor([1, 2], name="a"), tensor([1], name="b")], "Make them equal"),
        ([tensor([1], name="a"), tensor([[1, 2]], name="b")], "each is a column"),
        ([tensor([1], name=name) for name in "aab"], "both called"),
        ([tensor([[1e308, -1e308]])], "row 1"),
    ],
)
def test_wrong_tensors_are_named(server, numeric, inputs, mention):
    refused(infer(server, numeric, *inputs), mention)


def test_wrong_requests_are_named(server, numeric):
    route = f"/v2/models/{numeric}/infer"
    refused(infer(server, numeric, tensor(ROWS), outputs=[{"name": "other"}]), "no output 'other'")
    broken = json.dumps({"inputs": [tensor(MANY.tolist())]})[:-1] + "?"
    refused(server.post(route, content=broken), f"column {len(broken)}")
    refused(server.get(route), "method", 405)


def test_every_length_is_checked(server, numeric, mixed):
    route, request = f"/v2/models/{numeric}/infer", binary_request(("x", [3, 2], "FP64", DOUBLES))
    content = request["content"]
    for length in ("-1", "x", "", "9" * 30, str(len(content) + 1)):
        refused(server.post(route, content=content, headers={LENGTH: length}), LENGTH)
    for changed in (content[:-1], content + b"\0"):
        refused(server.post(route, content=changed, headers=request["headers"]), "add up to 48")
    refused(server.post(route, **binary_request(("x", [2**39, 2**39], "FP64", DOUBLES))), "has 48 bytes")
    texts = packed_texts(COLUMNS["city"])
    for changed in (
        texts[:-1],
        texts[:-5],
        texts + b"\0",
        texts * 2,
        b"\xff" * 4 + texts,
        texts[:-1] + b"\xff",
    ):
        request = binary_request(SIZES, ("city", [3], "BYTES", changed))
        refused(server.post(f"/v2/models/{mixed}/infer", **request), "must hold 3 texts")


def test_random_binary_requests_never_give_a_500(server, numeric, mixed):
    rng, statuses = random.Random(0), set()
    datatypes = ["BOOL", "UINT8", "INT16", "INT64", "UINT64", "FP16", "BF16", "FP32", "FP64", "BYTES"]
    sound = {
        numeric: [("x", [3, 2], "FP64", DOUBLES)],
        mixed: [SIZES, ("city", [3], "BYTES", packed_texts(COLUMNS["city"]))],
    }
    for _ in range(600):
        name = rng.choice([numeric, mixed])
        tensors = [list(each) for each in sound[name]]
        changed = rng.choice(tensors)
        if rng.random() < 0.3:
            changed[1] = rng.choices([0, 1, 2, 3, 6, 2**31, 2**64], k=rng.randrange(4))
        if rng.random() < 0.4:
            changed[2:] = rng.choice(datatypes), rng.randbytes(rng.choice([0, 3, 6, 12, 24, 48]))
        request = binary_request(*tensors, parameters={"binary_data_output": True})
        content = bytearray(request["content"])
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(content) // rng.choice([1, 5]))
            content[-1 - place] = rng.choice([0, 1, 127, 240, 255, *b'"[9'])
        reply = server.post(f"/v2/models/{name}/infer", content=bytes(content), headers=request["headers"])
        statuses.add(reply.status_code)
        assert np.isfinite(output(reply)).all() if reply.is_success else reply.json().keys() == {"error"}
    assert statuses == {200, 400}
