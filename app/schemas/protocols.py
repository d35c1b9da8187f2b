"""The bodies of other servers' protocols. Their clients add fields of their own, which are ignored."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from .base import Number, Schema
from .replies import PerRow

_FAIL_FAST = Field(fail_fast=True)
_IN_ORDER = Field(union_mode="left_to_right")
Cell = Annotated[int | Number | str | bool | None, _IN_ORDER]
Cells = Annotated[list[Cell], _FAIL_FAST]
Rows = Annotated[list[Cells], _FAIL_FAST]
Records = Annotated[list[dict[str, Any]], _FAIL_FAST]
Size = Annotated[int, Field(ge=0, lt=2**40)]
Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "BF16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class Foreign(Schema):
    model_config = ConfigDict(extra="ignore")


class TensorParameters(Foreign):
    binary_data_size: Size | None = Field(None, description="How many of the bytes after the JSON it has.")


class InputTensor(Foreign):
    name: str
    shape: list[Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: Cells | Rows | None = Field(None, union_mode="left_to_right", description="Row by row.")

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None


class OutputParameters(Foreign):
    binary_data: bool | None = None


class RequestedOutput(Foreign):
    name: str
    parameters: OutputParameters | None = None


class InferenceParameters(Foreign):
    binary_data_output: bool | None = None


class InferenceRequest(Foreign):
    """One tensor of rows, or one tensor per column under the column's name."""

    id: str | None = None
    inputs: Annotated[list[InputTensor], _FAIL_FAST] = Field(min_length=1)
    outputs: Annotated[list[RequestedOutput], _FAIL_FAST] | None = None
    parameters: InferenceParameters | None = None


class TensorMetadata(Schema):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Number]


class InferenceReply(Schema):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]
    parameters: dict[str, str] | None = Field(None, description="The message of each warning, by code.")


class ModelMetadata(Schema):
    name: str
    platform: str
    versions: list[str]
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReadiness(Schema):
    name: str
    ready: bool


class ServerMetadata(Schema):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(Schema):
    live: bool
    ready: bool


class InferenceError(Schema):
    error: str


class SplitFrame(Foreign):
    """A frame as pandas writes it with orient="split". Its `index` is ignored."""

    data: Rows
    columns: Annotated[list[str | int], _FAIL_FAST] | None = None


class Invocation(Foreign):
    """Rows, as exactly one of these."""

    dataframe_split: SplitFrame | None = None
    dataframe_records: Records | None = None
    instances: Annotated[Rows | Records | Cells | None, _IN_ORDER] = None
    inputs: Annotated[Rows | Records | Cells | dict[str, Cells | Cell] | None, _IN_ORDER] = None


class InvocationReply(Schema):
    predictions: PerRow


class InvocationError(Schema):
    error_code: str
    message: str
