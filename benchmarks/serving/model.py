"""The one model that every server holds, and the ways to ask for its predictions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from io import BytesIO

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LinearRegression

from benchmarks.checks import agreement
from benchmarks.client import ARROW, NPY, Request, json_request, raw_request, to_json
from benchmarks.samples import rounded_problem, table_of, to_arrow, to_npy

NAME, N_FEATURES, N_ROWS = "model", 20, 10_000
PREDICT, INFER = f"/v1/models/{NAME}/predict", f"/v2/models/{NAME}/infer"


@dataclass(frozen=True)
class Question:
    request: Request
    # From the reply's bytes to its predictions.
    read: Callable[[bytes], np.ndarray]
    expected: np.ndarray

    def check(self, reply):
        return agreement(self.read(reply), self.expected)


@cache
def problem():
    return rounded_problem(N_ROWS, N_FEATURES)


@cache
def estimator():
    return LinearRegression().fit(problem().x, problem().y)


def fit_request(name=NAME, count=N_ROWS):
    return json_request("/v1/models", {"name": name, "X": problem().x[:count], "y": problem().y[:count]})


def read_predictions(reply):
    return json.loads(reply)["predictions"]


def as_matrix(x, path=PREDICT):
    return _question(x, json_request(path, {"X": x}), read_predictions)


def as_arrow(x):
    request = raw_request(PREDICT, to_arrow(table_of(x)), ARROW)
    return _question(x, request, lambda reply: pa.ipc.open_stream(reply).read_all()[0].to_numpy())


def as_npy(x):
    return _question(x, raw_request(PREDICT, to_npy(x), NPY), lambda reply: np.load(BytesIO(reply)))


def as_bare_numbers(x):
    return _question(x, raw_request(PREDICT, x.tobytes(), "application/octet-stream"), np.frombuffer)


def as_json_tensor(x):
    """Flat, which MLServer reads faster than nested rows."""
    request = json_request(INFER, {"inputs": [_tensor(x) | {"data": x.ravel()}]})
    return _question(x, request, lambda reply: json.loads(reply)["outputs"][0]["data"])


def as_binary_tensor(x):
    tensor = _tensor(x) | {"parameters": {"binary_data_size": x.nbytes}}
    header = to_json({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    body = header + x.astype("<f8").tobytes()
    request = Request(INFER, (body,), {"Inference-Header-Content-Length": str(len(header))})
    return _question(x, request, lambda reply: np.frombuffer(reply[-8 * len(x) :], "<f8"))


def _tensor(x):
    return {"name": "input", "datatype": "FP64", "shape": x.shape}


def _question(x, request, read):
    return Question(request, read, estimator().predict(x))
