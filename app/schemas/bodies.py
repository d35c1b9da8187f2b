"""JSON request bodies."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .base import Name, Number, Schema
from .spec import FileOptions, Spec

# Every list stops at its first error, or a body of wrong cells would cost far more than a right one.
_FAIL_FAST = Field(fail_fast=True)
Cell = Annotated[Number | str | None, Field(union_mode="left_to_right")]
Cells = Annotated[list[Cell], _FAIL_FAST]
Matrix = Annotated[list[Cells], _FAIL_FAST]
Counts = Annotated[list[Annotated[int, Field(ge=0, lt=2**53)]], _FAIL_FAST]


class SparseMatrix(Schema):
    """Compressed sparse rows, as SciPy holds them."""

    shape: Counts = Field(min_length=2, max_length=2)
    indptr: Counts
    indices: Counts
    data: Annotated[list[Number], _FAIL_FAST]


class RowsBody(Schema):
    """Rows, as exactly one of `X`, `records` and `dataset`."""

    X: Matrix | SparseMatrix | None = Field(None, union_mode="left_to_right")
    columns: Annotated[list[str], _FAIL_FAST] | None = Field(
        None, description="The names of the columns of X."
    )
    records: Annotated[list[dict[str, Any]], _FAIL_FAST] | None = None
    dataset: str | None = Field(None, description="The id of a stored dataset.")
    y: Cells | Matrix | None = Field(None, union_mode="left_to_right")
    sample_weight: Cells | None = None


class FitBody(RowsBody):
    spec: Spec = Spec()
    name: Name | None = Field(None, description="One is made up otherwise.")


class FileForm(FileOptions):
    """What may come beside a file, as form fields or in the query."""

    dataset: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None


class DatasetBody(RowsBody):
    """Rows to store, or the `location` of files that are read where they lie."""

    location: str | None = Field(None, description="A file or folder under one of BETAHAT_DATA_ROOTS.")


class AliasBody(Schema):
    version: int = Field(ge=1, lt=2**31)
