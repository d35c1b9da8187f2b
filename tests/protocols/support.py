"""Models whose predictions are known in closed form, and requests in the Open Inference Protocol."""

import json
from secrets import token_hex

import numpy as np

from tests.server import ok

LENGTH = "Inference-Header-Content-Length"
CITIES = {"Oslo": 0, "Zürich": 10, "7": -4}
ROWS = [[10, 0], [1, 2], [3, 4]]
COLUMNS = {"size": [1, 2, 3], "city": ["Zürich", "Oslo", "7"]}
BY_CITY = [[13], [5], [3]]


def plane(rows):
    return 1 + np.asarray(rows, float) @ [[2], [-3]]


def fit_plane(server, **spec):
    rows = [[1, 2], [2, 1], [3, 4], [4, 3], [5, 7], [6, 5]]
    body = {"X": rows, "columns": ["a", "b"], "y": plane(rows).ravel().tolist()}
    name = server.fit(body, f"plane-{token_hex(4)}", **spec)["name"]
    ok(server.put(f"/v1/models/{name}/aliases/live", json={"version": 1}))
    return name


def fit_cities(server):
    records = [
        {"size": size, "city": city, "y": 1 + 2 * size + effect}
        for size in (1, 2, 4)
        for city, effect in CITIES.items()
    ]
    return server.fit({"records": records})["name"]


def tensor(data, shape=None, name="input", datatype="FP64"):
    return {"name": name, "shape": list(shape or np.shape(data)), "datatype": datatype, "data": data}


def packed_texts(texts):
    return b"".join(len(text.encode()).to_bytes(4, "little") + text.encode() for text in texts)


def binary_request(*tensors, **fields):
    """The arguments of a post. A tensor is a name, a shape, a datatype and its bytes."""
    inputs = [
        {"name": name, "shape": shape, "datatype": datatype, "parameters": {"binary_data_size": len(content)}}
        for name, shape, datatype, content in tensors
    ]
    head = json.dumps({"inputs": inputs} | fields).encode()
    return {"content": head + b"".join(each[3] for each in tensors), "headers": {LENGTH: str(len(head))}}


def output(reply):
    """The predictions of a reply in either form."""
    assert reply.status_code == 200, reply.text
    length = int(reply.headers.get(LENGTH, len(reply.content)))
    (found,) = json.loads(reply.content[:length])["outputs"]
    assert (found["name"], found["datatype"]) == ("predict", "FP64")
    if "data" in found:
        return np.reshape(found["data"], found["shape"])
    assert found["parameters"] == {"binary_data_size": len(reply.content) - length}
    return np.frombuffer(reply.content[length:], "<f8").reshape(found["shape"])


def assert_close(found, expected):
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), 1e-9, 1e-9, strict=True)
