"""Results as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import orjson

from ..arrays import Floats
from ..schemas.encoding import Encoding
from ..schemas.replies import Notice
from ..schemas.spec import Spec

JSON = "application/json"
CHUNK_CELLS = 2**18


def per_target(values: Floats, axis: int = -1) -> Floats:
    """Without the targets' axis where there is one target."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values


def describe_scale(model: Encoding | Spec, scale: Literal["original", "log"]) -> dict[str, str]:
    """Return the field that says which scale a document's numbers are on, if the target has two."""
    return {"scale": scale} if model.target_transform else {}


def describe_warnings(warnings: Sequence[Notice]) -> dict[str, Any]:
    return {"warnings": [warning.model_dump() for warning in warnings]} if warnings else {}


def to_json(document: Any) -> bytes:
    """NaN and infinities become null."""
    return orjson.dumps(document, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def iterate_json(document: Any) -> Iterator[bytes]:
    """Yield the bytes of `to_json`, serializing each large array a few rows at a time."""
    if isinstance(document, dict) and document:
        for index, (key, value) in enumerate(document.items()):
            yield (b"," if index else b"{") + orjson.dumps(key) + b":"
            yield from iterate_json(value)
        yield b"}"
    elif isinstance(document, list) and len(document) == 1:
        # The Open Inference Protocol wraps its output in a list.
        yield b"["
        yield from iterate_json(document[0])
        yield b"]"
    elif isinstance(document, np.ndarray) and document.size > CHUNK_CELLS:
        step = max(CHUNK_CELLS * len(document) // document.size, 1)
        for start in range(0, len(document), step):
            yield b"," if start else b"["
            yield to_json(np.ascontiguousarray(document[start : start + step]))[1:-1]
        yield b"]"
    else:
        yield to_json(document)
