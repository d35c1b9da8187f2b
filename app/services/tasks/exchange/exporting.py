"""A model as a file."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from ....errors import Conflict
from ....schemas.exchange import EXPORT_MEDIA_TYPES, FORMAT, FORMAT_VERSION, ExportQuery
from ...documents import iterate_json
from ...model import Model
from ...payloads import Payload, build_payload, check_response_size
from ...workspace import Workspace
from .sql import select_of


def export(workspace: Workspace, model: Model, query: ExportQuery) -> Payload:
    headers = {"Content-Disposition": f'attachment; filename="{model.name}-{model.version}.{query.format}"'}
    return build_payload(
        workspace, _serialize(workspace, model, query), EXPORT_MEDIA_TYPES[query.format], headers
    )


def _serialize(workspace: Workspace, model: Model, query: ExportQuery) -> Iterable[bytes]:
    # Parsing the formula also checks that the stored documents are whole.
    predictor = model.predictor
    if query.format == "sql":
        return [select_of(predictor, query).encode()]
    if query.format == "onnx":
        if find_spec("onnx") is None:
            raise Conflict(
                "onnx_not_installed",
                "This server lacks the `onnx` extra. Install `betahat[onnx]`, or export as json or sql.",
            )
        from .onnx_graph import onnx_of

        return [onnx_of(predictor, model.ref)]
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "source": model.ref,
        "card": orjson.Fragment(model.card_json),
        "formula": orjson.Fragment(model.formula_json),
    }
    return iterate_json(document | {"summary": _summary(workspace, model)} if query.summary else document)


def _summary(workspace: Workspace, model: Model) -> dict[str, Any]:
    """Of the uncertainty only `rss` goes along, which the rows gave more digits than the summary can."""
    summary, sample, held_out = map(model.arrays, ("summary", "sample", "held_out"))
    check_response_size(workspace, sum(array.size for array in summary.values()), "Export without `summary`.")
    return {
        "arrays": {name: _listed(array) for name, array in summary.items()},
        "rss": model.arrays("uncertainty").get("rss"),
        "sample_fitted": _listed(sample["fitted"]),
        "sample_residuals": _listed(sample["residuals"]),
        "held_out_residuals": _listed(held_out["residuals"]) if held_out else None,
        "held_out_weights": _listed(held_out["weights"]) if "weights" in held_out else None,
    }


def _listed(array: NDArray[Any]) -> dict[str, Any]:
    return {"shape": array.shape, "data": np.ravel(array)}
