"""FastAPI with onnxruntime. The route is async, which saves it the trip to a thread."""

import os

import numpy as np
import onnxruntime
from pydantic import BaseModel

from benchmarks.plain_api import plain_api

onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["ONNX_MODEL"], options, ["CPUExecutionProvider"])
app = plain_api()


class Rows(BaseModel):
    X: list[list[float]]


class Predictions(BaseModel):
    predictions: list[float]


@app.post("/predict")
async def predict(rows: Rows) -> Predictions:
    (values,) = session.run(None, {"X": np.array(rows.X)})
    return Predictions(predictions=values.ravel().tolist())
