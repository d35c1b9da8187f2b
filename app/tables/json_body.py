"""Parsing a JSON body. Plain numbers and records in bulk go to NumPy and Arrow, the rest to the schema."""

import re
import secrets
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import orjson
import simdjson

from ..arrays import Floats, count_byte
from ..errors import BetahatError, Unreadable
from ..schemas.base import parse
from ..schemas.bodies import RowsBody
from .table import fold_name

Body = TypeVar("Body", bound=RowsBody)

# Below this size, lifting costs more than it saves.
LIFT_BYTES, RECORDS_BYTES = 4_096, 2**17
_RECORDS_START = re.compile(rb'"records"\s*:\s*\[[ \t\r\n]*(?=\{)')
_RECORDS_END = re.compile(rb"\}[ \t\r\n]*\]")
_BETWEEN_RECORDS = re.compile(rb"\}[ \t]*,[ \t]*\{")
# It stands in for the records, and shows that they were the body's own. No caller can write it.
_TICKET: dict[str, Any] = {secrets.token_hex(12): None}
_DIMENSIONS = {"X": (2,), "y": (1, 2), "sample_weight": (1,)}


def parse_body(schema: type[Body], text: bytes) -> Body:
    """As `parse`, but `X`, `y` and `sample_weight` may be finite arrays, and `records` a table."""
    if len(text) >= RECORDS_BYTES and (body := _with_records_table(schema, text)):
        return body
    lifted = lift(text, _DIMENSIONS) if len(text) >= LIFT_BYTES else None
    if lifted is not None:
        # An error of syntax names a place, which must be one in the text that was sent.
        with suppress(Unreadable):
            return parse(schema, lifted[0]).model_copy(update=lifted[1])
    return parse(schema, text)


def _with_records_table(schema: type[Body], text: bytes) -> Body | None:
    """A mark of JSON that is taken from within a string breaks that string, and so is found out."""
    start = _RECORDS_START.search(text, 0, RECORDS_BYTES)
    end = start and _RECORDS_END.search(text, start.end())
    if not start or not end:
        return None
    try:
        body = parse(schema, text[: start.end()] + orjson.dumps(_TICKET) + text[end.start() + 1 :])
    except BetahatError:
        return None
    records = text[start.end() : end.start() + 1].replace(b"\n", b"\t").replace(b"\r", b"\t")
    between = _BETWEEN_RECORDS.search(records)
    if body.records != [_TICKET] or not between:
        return None
    from .arrow_table import ArrowTable
    from .json_lines import uniform_lines

    batch = uniform_lines(records.replace(between[0], b"}\n{"))
    # Keys that are spelt almost alike may be one column.
    if batch is None or len(set(map(fold_name, batch.schema.names))) < batch.num_columns:
        return None
    names = tuple(map(str.strip, batch.schema.names))
    return body.model_copy(update={"records": ArrowTable(batch.columns, names, range(1, len(batch) + 1))})


def lift(text: bytes, dimensions: dict[str, tuple[int, ...]]) -> tuple[bytes, dict[str, Floats]] | None:
    """The JSON without the named members that are rectangles of numbers, and those. None on any doubt.

    The first name is that of the bulk of the body: if it cannot be lifted, nothing is.
    """
    bulk = next(iter(dimensions))
    if f'"{bulk}"'.encode() not in text or not text[:100].lstrip().startswith(b"{"):
        return None
    try:
        document: Any = simdjson.Parser().parse(text)
    except (ValueError, RuntimeError):
        return None
    keys = list(document.keys()) if len(document) < 20 else []
    if len(set(keys)) < len(document):
        return None
    arrays = {
        key: array for key in keys if (array := _array(document[key], dimensions.get(key, ()))) is not None
    }
    if bulk not in arrays:
        return None
    members = [orjson.dumps(key) + b":" + _text(document[key]) for key in keys if key not in arrays]
    rest = b"{" + b",".join(members) + b"}"
    # as_buffer flattens deeper lists without a word, so every bracket must be accounted for.
    lists = sum(1 + len(array) * (array.ndim - 1) for array in arrays.values())
    escapes_bracket = b"\\" in text and b"\\u005" in text
    return None if escapes_bracket or count_byte(text, b"[") != lists + rest.count(b"[") else (rest, arrays)


def _array(value: Any, dimensions: tuple[int, ...]) -> Floats | None:
    if not dimensions or not isinstance(value, simdjson.Array) or not len(value):
        return None
    rows: Any = value
    nested = isinstance(value[0], simdjson.Array)
    if 1 + nested not in dimensions:
        return None
    try:
        numbers = np.frombuffer(value.as_buffer(of_type="d"))
        widths = set(map(len, rows)) if nested else {1}
    except (TypeError, ValueError, RuntimeError):
        return None
    if len(widths) > 1 or not len(numbers) or len(numbers) != len(value) * widths.pop():
        return None
    return numbers.reshape(len(value), -1) if nested else numbers


def _text(value: Any) -> bytes:
    return bytes(value.mini) if isinstance(value, simdjson.Array | simdjson.Object) else orjson.dumps(value)
