"""MLflow's scoring protocol."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from ...errors import Invalid
from ...schemas.base import parse
from ...schemas.encoding import Encoding
from ...schemas.protocols import Invocation, SplitFrame
from ...services.decoding import model_rows
from ...services.documents import per_target
from ...services.model import Model
from ...services.payloads import Payload, build_json_payload
from ...services.prediction import predict
from ...services.uploads import Upload
from ...services.workspace import Workspace
from ...tables.json_rows import matrix_table, records_table
from ...tables.source import Source
from ...tables.table import Table
from .lifting import Lifted
from .rows import columns_table, flat_table, vector_width


def invoke(workspace: Workspace, upload: Upload, model: Model) -> Payload:
    encoding = model.predictor.encoding
    if upload.is_json:
        source = Source.of(_json_table(_replace_nan(upload.read(workspace.max_json_bytes)), encoding))
    else:
        source = model_rows(workspace, upload, encoding)
    result = predict(workspace, model, source)
    document = {"predictions": per_target(result.arrays["predictions"])}
    return build_json_payload(workspace, document, result.warning_headers)


def _replace_nan(text: bytes) -> bytes:
    """Replace the bare NaN that MLflow's client writes for a missing value with null."""
    if b"NaN" in text:
        # Malformed text is left for the parser that reports its position.
        with suppress(ValueError, RecursionError):
            document = json.loads(text, parse_constant=lambda name: None if name == "NaN" else float(name))
            return json.dumps(document).encode()
    return text


def _json_table(text: bytes, encoding: Encoding) -> Table:
    lifted = Lifted(text, encoding)
    field, rows, names = _given(lifted.parse(Invocation), encoding)
    rows = lifted.claim(rows)
    if lifted.unclaimed:
        # What was lifted is not the rows, but perhaps a column that is called `data`.
        field, rows, names = _given(parse(Invocation, text), encoding)
    if isinstance(rows, dict):
        return columns_table(
            list(rows), [cells if isinstance(cells, list) else [cells] for cells in rows.values()]
        )
    if not len(rows) or isinstance(rows[0], list | np.ndarray):
        return matrix_table(rows, names, field)
    if isinstance(rows[0], dict):
        return records_table(rows)
    return flat_table(rows, vector_width(len(rows), encoding), field)


def _given(body: Invocation, encoding: Encoding) -> tuple[str, Any, tuple[str, ...] | None]:
    """The field that holds the rows, the rows, and the names of their columns."""
    given = [(field, rows) for field, rows in body if rows is not None]
    if len(given) != 1:
        raise Invalid(
            "no_rows",
            "Send exactly one of `dataframe_split`, `dataframe_records`, `instances` and `inputs`.",
        )
    ((field, rows),) = given
    if not isinstance(rows, SplitFrame):
        return field, rows, None
    return f"{field}.data", rows.data, _names(rows.columns, encoding)


def _names(columns: list[str | int] | None, encoding: Encoding) -> tuple[str, ...] | None:
    if columns is None:
        return None
    names = tuple(str(column).strip() for column in columns)
    # pandas numbers the columns of a frame that has no names.
    is_unnamed = columns == list(range(len(columns))) and set(names).isdisjoint(encoding.inputs)
    return None if is_unnamed else names
