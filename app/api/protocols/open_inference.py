"""The Open Inference Protocol: a model's metadata, and inference."""

from functools import partial
from typing import Any

from ...errors import Invalid, quote
from ...schemas.encoding import Encoding
from ...schemas.protocols import InferenceRequest, InputTensor
from ...services.documents import to_json
from ...services.model import Model
from ...services.payloads import Payload, build_json_payload, build_payload
from ...services.prediction import PredictionResult, predict
from ...services.uploads import Upload
from ...services.workspace import Workspace
from ...tables.cells import marker_values
from ...tables.header import Header
from ...tables.source import Source
from ...tables.table import Table
from .lifting import Lifted
from .rows import Values, columns_table, flat_table, vector_width
from .tensors import BINARY, LENGTH_HEADER, blank_markers, read_tensors, split_body

MATRIX_INPUT, OUTPUT = "input", "predict"


def signature(model: Model) -> dict[str, Any]:
    """One matrix if every input is a number, and else a tensor per column."""
    encoding = model.predictor.encoding
    texts = {*encoding.dates, *(category.name for category in encoding.categories)}
    inputs = [_tensor(MATRIX_INPUT, [-1, len(encoding.inputs)])]
    if texts:
        inputs = [_tensor(name, [-1, 1], "BYTES" if name in texts else "FP64") for name in encoding.inputs]
    return {"inputs": inputs, "outputs": [_tensor(OUTPUT, [-1, len(encoding.targets)])]}


def infer(workspace: Workspace, upload: Upload, model: Model, json_length: str | None) -> Payload:
    encoding = model.predictor.encoding
    text, binary = split_body(upload.read(workspace.max_json_bytes), json_length)
    lifted = Lifted(text, encoding)
    request = lifted.parse(InferenceRequest)
    wants_binary = _wants_binary(request)
    values = list(read_tensors(request.inputs, lifted, binary, keep_integers=bool(encoding.categories)))
    if encoding.na_values:
        values = list(map(partial(blank_markers, marker_values(encoding.na_values)), request.inputs, values))
    result = predict(workspace, model, Source.of(_table(request.inputs, values, encoding)))
    return _reply(workspace, model, request, result, wants_binary)


def _table(tensors: list[InputTensor], values: list[Values], encoding: Encoding) -> Table:
    first, names = tensors[0], [tensor.name for tensor in tensors]
    if not len(values[0]):
        raise Invalid("no_rows", f"The input {quote(first.name)} is empty. Send at least one row.")
    if len(tensors) == 1 and not (_is_column(first) and _names_an_input(first, encoding)):
        width = first.shape[1] if len(first.shape) == 2 else vector_width(first.shape[0], encoding)
        return flat_table(values[0], width, "inputs[0]")
    for tensor in tensors:
        if not _is_column(tensor):
            raise Invalid(
                "invalid_tensor",
                f"Among several inputs each is a column, and {quote(tensor.name)} has the shape "
                f"{tensor.shape}. Send one input of [n, p], or each column as [n] or [n, 1].",
            )
    return columns_table(names, values)


def _is_column(tensor: InputTensor) -> bool:
    return tensor.shape[1:] in ([], [1])


def _names_an_input(tensor: InputTensor, encoding: Encoding) -> bool:
    return Header(tuple(encoding.inputs), named=True).find(tensor.name.strip()) is not None


def _wants_binary(request: InferenceRequest) -> bool:
    wish = request.parameters and request.parameters.binary_data_output
    for output in request.outputs or ():
        if output.name != OUTPUT:
            raise Invalid("unknown_output", f"There is no output {quote(output.name)}. Ask for {OUTPUT!r}.")
        if output.parameters and output.parameters.binary_data is not None:
            wish = output.parameters.binary_data
    return bool(wish)


def _reply(
    workspace: Workspace, model: Model, request: InferenceRequest, result: PredictionResult, binary: bool
) -> Payload:
    predictions = result.arrays["predictions"]
    output = _tensor(OUTPUT, list(predictions.shape))
    output |= (
        {"parameters": {"binary_data_size": predictions.nbytes}} if binary else {"data": predictions.ravel()}
    )
    document: dict[str, Any] = {
        "model_name": model.name,
        "model_version": str(model.version),
        "outputs": [output],
    }
    if request.id is not None:
        document["id"] = request.id
    if result.warnings:
        document["parameters"] = {warning.code: warning.message for warning in result.warnings}
    if not binary:
        return build_json_payload(workspace, document)
    text = to_json(document)
    chunks = [text, predictions.astype("<f8", copy=False).tobytes()]
    return build_payload(workspace, chunks, BINARY, {LENGTH_HEADER: str(len(text))})


def _tensor(name: str, shape: list[int], datatype: str = "FP64") -> dict[str, Any]:
    return {"name": name, "datatype": datatype, "shape": shape}
