"""Calls a server with KServe's REST client, and prints what it got. Run by the Python of .venv-clients."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.utils.numpy_codec import from_np_dtype


async def main(task):
    client, url, name = InferenceRESTClient(RESTConfig(protocol="v2")), task["url"], task["numeric"]

    async def predict(model, arrays, binary, **options):
        inputs = [
            InferInput(key, list(each.shape), from_np_dtype(each.dtype)) for key, each in arrays.items()
        ]
        for tensor, values in zip(inputs, arrays.values(), strict=True):
            tensor.set_data_from_numpy(values, binary_data=binary)
        reply = await client.infer(url, InferRequest(model, inputs, **options), model_name=model)
        return reply.get_output_by_name("predict").as_numpy().tolist()

    matrix = {"input-0": np.array(task["rows"], float)}
    columns = {"city": np.array(task["columns"]["city"], object), "size": np.array(task["columns"]["size"])}
    report = {
        "healthy": [
            await client.is_server_live(url),
            await client.is_server_ready(url),
            await client.is_model_ready(url, name),
        ],
        "absent_is_ready": await client.is_model_ready(url, "absent"),
        "matrix": {
            "json": await predict(name, matrix, False),
            "binary": await predict(name, matrix, True),
            "binary_reply": await predict(name, matrix, True, parameters={"binary_data_output": True}),
            "alias": await predict(f"{name}@live", matrix, False),
        },
        "columns": [await predict(task["mixed"], columns, binary) for binary in (False, True)],
    }
    await client.close()
    print(json.dumps(report))


asyncio.run(main(json.load(sys.stdin)))
