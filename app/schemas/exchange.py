"""The JSON export, which is a stored format: add fields, and raise the version when a meaning changes."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from .base import Name, Number, Schema
from .encoding import Formula
from .queries import Query
from .replies import Fitted

FORMAT, FORMAT_VERSION = "betahat-model", 2
EXPORT_MEDIA_TYPES = {
    "json": "application/json",
    "onnx": "application/octet-stream",
    "sql": "application/sql",
}
Identifier = Annotated[str, Field(min_length=1, max_length=1_000)]


class Array(Schema):
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(max_length=2)
    data: Annotated[list[Number], Field(fail_fast=True, description="Row by row.")]

    @model_validator(mode="after")
    def _fills_its_shape(self) -> Self:
        if len(self.data) != prod(self.shape):
            raise ValueError(f"`data` must have the {prod(self.shape):,} numbers of its `shape`")
        return self


class TrainingSummary(Schema):
    """What a model keeps of its training rows. It can reveal them."""

    arrays: dict[str, Array] = Field(description="Cross-products or, of wide data, the rows themselves.")
    rss: list[Annotated[Number, Field(ge=0)]] | None = Field(None, description="Of a least-squares fit.")
    sample_fitted: Array
    sample_residuals: Array
    held_out_residuals: Array | None = None
    held_out_weights: Array | None = None


class Envelope(Schema):
    """What every version of the format starts with."""

    model_config = ConfigDict(extra="ignore")

    format: Literal["betahat-model"]
    format_version: int = Field(ge=1)


class Export(Envelope):
    model_config = ConfigDict(extra="forbid")

    source: str | None = Field(None, description="The version that was exported.")
    card: Fitted
    formula: Formula
    summary: TrainingSummary | None = None


class ImportForm(Schema):
    name: Name | None = Field(None, description="One is made up otherwise.")


class ImportBody(Export, ImportForm):
    pass


class ImportQuery(Query):
    name: Name | None = Field(None, description="In place of the body's `name`.")


class ExportQuery(Query):
    format: Literal["json", "onnx", "sql"] = "json"
    summary: bool = Field(False, description="JSON only: with the training summary, which can reveal rows.")
    table: Identifier = Field("input", description="SQL only: the table that is read.")
    table_schema: Identifier | None = Field(None, description="SQL only: the schema of the table.")
    key: Identifier | None = Field(None, description="SQL only: a column to select beside the predictions.")

    @model_validator(mode="after")
    def _fits_format(self) -> Self:
        if self.summary and self.format != "json":
            raise ValueError("`summary` goes only with `format=json`")
        if self.format != "sql" and (self.table, self.table_schema, self.key) != ("input", None, None):
            raise ValueError("`table`, `table_schema` and `key` go only with `format=sql`")
        return self
