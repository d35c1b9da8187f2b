"""The elements of tensors, from JSON or from the bytes that follow it. No length is taken on trust."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from ...errors import Invalid, Unreadable, quote
from ...schemas.protocols import InputTensor
from ...tables.cells import find_markers
from .lifting import Lifted
from .rows import Values

LENGTH_HEADER = "Inference-Header-Content-Length"
BINARY = "application/octet-stream"

_LAYOUTS = {
    "BOOL": "u1", "UINT8": "u1", "UINT16": "<u2", "UINT32": "<u4", "UINT64": "<u8",
    "INT8": "i1", "INT16": "<i2", "INT32": "<i4", "INT64": "<i8",
    "FP16": "<f2", "BF16": "<u2", "FP32": "<f4", "FP64": "<f8",
}  # fmt: skip
_NUMBERS: set[type] = {int, float, type(None)}
_CELL_TYPES: dict[str, set[type]] = {"BOOL": {bool, type(None)}, "BYTES": {str, bool, *_NUMBERS}}
_PREFIX_BYTES = 4


def split_body(body: bytes, json_length: str | None) -> tuple[bytes, memoryview]:
    """The leading JSON, and the tensors' bytes."""
    if json_length is None:
        return body, memoryview(b"")
    is_number = json_length.isascii() and json_length.isdecimal() and len(json_length) < 20
    if not is_number or int(json_length) > len(body):
        raise Unreadable(
            "invalid_header",
            f"{LENGTH_HEADER} must be the length of the leading JSON, within the body's {len(body):,} bytes.",
        )
    return body[: int(json_length)], memoryview(body)[int(json_length) :]


def read_tensors(
    tensors: Sequence[InputTensor], lifted: Lifted, binary: memoryview, keep_integers: bool
) -> Iterator[Values]:
    """The flat elements of each. `keep_integers` spares whole numbers the rounding to float64."""
    declared = sum(tensor.binary_size or 0 for tensor in tensors)
    if declared != len(binary):
        raise Unreadable(
            "invalid_tensor",
            f"The tensors' `binary_data_size` add up to {declared:,} bytes, and {len(binary):,} follow the "
            f"JSON. Check them and {LENGTH_HEADER}.",
        )
    for tensor in tensors:
        size = tensor.binary_size
        if (size is None) == (tensor.data is None):
            raise _wrong(tensor, "needs exactly one of `data` and `parameters.binary_data_size`")
        if size is None:
            yield _from_json(tensor, lifted.claim(tensor.data))
            continue
        own, binary = binary[:size], binary[size:]
        yield _texts(tensor, own) if tensor.datatype == "BYTES" else _numbers(tensor, own, keep_integers)


def blank_markers(markers: list[float], tensor: InputTensor, values: Values) -> Values:
    """Replace the markers of a missing value with NaN, in a tensor whose precision has rounded them."""
    if tensor.datatype in ("FP16", "FP32"):
        # An integer too large for a float is reported when the cells are read.
        with suppress(OverflowError):
            array = np.asarray(values, np.float64)
            return np.where(find_markers(array, markers, _LAYOUTS[tensor.datatype]), np.nan, array)
    return values


def _from_json(tensor: InputTensor, data: Any) -> Values:
    is_array = isinstance(data, np.ndarray)
    if len(data) and isinstance(data[0], list | np.ndarray):
        widths = {data.shape[1]} if is_array else set(map(len, data))
        if len(data) != tensor.shape[0] or widths != {prod(tensor.shape[1:])}:
            raise _wrong(tensor, f"has nested `data` that is not of the shape {tensor.shape}")
        data = data.ravel() if is_array else list(chain.from_iterable(data))
    if len(data) != prod(tensor.shape):
        raise _wrong(tensor, f"has {len(data):,} elements, and its shape needs {prod(tensor.shape):,}")
    types = {float} if is_array else set(map(type, data))
    if not types <= _CELL_TYPES.get(tensor.datatype, _NUMBERS):
        raise _wrong(tensor, f"has elements that are not {tensor.datatype}. Text goes in a BYTES tensor")
    if "INT" in tensor.datatype and float in types and _has_fraction(data):
        raise _wrong(tensor, f"is {tensor.datatype} and has a fraction. Send it as FP64")
    values: Values = data
    return values


def _has_fraction(data: Values) -> bool:
    if isinstance(data, np.ndarray):
        return bool((data != data.round()).any())
    return any(cell % 1 for cell in data if cell)


@np.errstate(invalid="ignore")  # Widening a signalling NaN warns.
def _numbers(tensor: InputTensor, content: memoryview, keep_integers: bool) -> Values:
    layout = np.dtype(_LAYOUTS[tensor.datatype])
    if len(content) != (needed := prod(tensor.shape) * layout.itemsize):
        raise _wrong(tensor, f"has {len(content):,} bytes, and its shape and datatype need {needed:,}")
    stored = np.frombuffer(content, layout)
    if tensor.datatype == "BF16":
        # It is the upper half of a float32.
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    values: Values
    if tensor.datatype == "BOOL":
        values = (stored != 0).tolist()
    elif keep_integers and tensor.datatype.endswith("INT64"):
        values = stored.tolist()
    else:
        values = np.require(stored, np.float64, "A")
    return values


def _texts(tensor: InputTensor, content: memoryview) -> list[str]:
    """Each element is its length in 4 bytes, and then its UTF-8."""
    texts: list[str] = []
    count, end = prod(tensor.shape), 0
    with suppress(UnicodeDecodeError):
        while len(texts) < count and (start := end + _PREFIX_BYTES) <= len(content):
            end = start + int.from_bytes(content[end:start], "little")
            texts.append(str(content[start:end], "utf-8"))
    if len(texts) != count or end != len(content):
        raise _wrong(tensor, f"must hold {count:,} texts, each a 4-byte length and then as much UTF-8")
    return texts


def _wrong(tensor: InputTensor, fault: str) -> Invalid:
    return Invalid("invalid_tensor", f"The input {quote(tensor.name)} {fault}.")
