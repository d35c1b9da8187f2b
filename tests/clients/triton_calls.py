"""Calls a server with tritonclient, and prints what it got. Run by the Python of .venv-clients."""

import json
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


def tensor(name, values, **options):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, **options)


def predict(model, inputs, **options):
    return client.infer(model, inputs, **options).as_numpy("predict").tolist()


def refusal(model, inputs):
    try:
        client.infer(model, inputs)
    except InferenceServerException as error:
        return [error.status(), error.message()]


task = json.load(sys.stdin)
client = triton.InferenceServerClient(task["url"].removeprefix("http://"))
name, rows = task["numeric"], np.array(task["rows"], float)
matrix = [tensor("input", rows)]
columns = [
    tensor("city", np.array([city.encode() for city in task["columns"]["city"]], object)),
    tensor("size", np.array(task["columns"]["size"])[:, None]),
]
as_json = [triton.InferRequestedOutput("predict", binary_data=False)]
report = {
    "healthy": [client.is_server_live(), client.is_server_ready(), client.is_model_ready(name, "1")],
    "absent_is_ready": client.is_model_ready("absent"),
    "server": client.get_server_metadata(),
    "metadata": client.get_model_metadata(name),
    "id": client.infer(name, matrix, request_id="first").get_response()["id"],
    "matrix": {
        "defaults": predict(name, matrix),
        "version": predict(name, matrix, model_version="1"),
        "alias": predict(f"{name}@live", matrix),
        "float32": predict(name, [tensor("input", rows.astype(np.float32))]),
        "json": predict(name, [tensor("input", rows, binary_data=False)], outputs=as_json),
        "gzip": predict(name, matrix, request_compression_algorithm="gzip"),
        "deflate": predict(
            name, matrix, request_compression_algorithm="deflate", response_compression_algorithm="gzip"
        ),
    },
    "columns": predict(task["mixed"], columns),
    "too_narrow": refusal(name, [tensor("input", rows[:, :1])]),
    "absent": refusal("absent", matrix),
}
print(json.dumps(report))
