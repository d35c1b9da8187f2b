"""The stored form of a table: one uncompressed Arrow file with one batch.

The schema's metadata has JSON under the key `betahat`: `version`, `layout` and `names`, and then

    layout            the batch                     further keys
    columns           the table's columns           named, decimal, finite, has_empty_rows
    dense             every value, row by row       shape, finite, source_dtype
    sparse, svmlight  row, column and value         shape, finite, source_dtype

`names` is null for a matrix that has none. Format 1 lacks `has_empty_rows` and `source_dtype`, and may lack
the `finite` of columns.
"""

from pathlib import Path

import orjson
import pyarrow as pa

from ...arrays import is_sparse
from ..arrow_table import ArrowTable
from ..buffers import to_arrow, to_numpy
from ..matrix_table import MatrixTable
from ..svmlight_table import SvmlightTable
from ..table import Table

_KEY = b"betahat"


def write_part(table: Table, stem: Path) -> Path:
    if isinstance(table, ArrowTable):
        batch = table.batch
        about = {"layout": "columns", "names": table.names, "named": table.named, "decimal": table.decimal}
        about |= {"finite": table.finite, "has_empty_rows": table.has_empty_rows}
    else:
        assert isinstance(table, MatrixTable)
        if is_sparse(table.values):
            entries = table.values.tocoo()
            vectors = {"row": entries.row, "column": entries.col, "value": entries.data}
            layout = "svmlight" if isinstance(table, SvmlightTable) else "sparse"
        else:
            vectors, layout = {"value": table.values.ravel()}, "dense"
        batch = pa.RecordBatch.from_arrays([to_arrow(vector) for vector in vectors.values()], list(vectors))
        names = table.names if table.named else None
        about = {"layout": layout, "names": names, "shape": table.values.shape, "finite": bool(table.finite)}
        about["source_dtype"] = table.source_dtype
    batch = batch.replace_schema_metadata({_KEY: orjson.dumps({"version": 1, **about})})
    path = stem.with_name(f"{stem.name}.arrow")
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)
    return path


def read_part(path: Path, first_row: int) -> Table:
    """`first_row` is the number of the part's first row, from 1. The file is mapped while the table lives."""
    with pa.memory_map(str(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    about = orjson.loads(batch.schema.metadata[_KEY])
    if about["layout"] == "columns":
        rows = range(first_row, first_row + batch.num_rows)
        table = ArrowTable(batch.columns, about["names"], rows, about["named"], about["decimal"])
        table.finite = about.get("finite", False)
        table.has_empty_rows = about.get("has_empty_rows", False)
        return table
    *places, values = map(to_numpy, batch.columns)
    shape = tuple(about["shape"])
    if about["layout"] == "dense":
        matrix = values.reshape(shape)
    else:
        from scipy.sparse import csr_array

        matrix = csr_array((values, tuple(places)), shape)
    table_type = SvmlightTable if about["layout"] == "svmlight" else MatrixTable
    rows = range(first_row, first_row + shape[0])
    matrix_table = table_type(matrix, about["names"], rows, finite=about["finite"])
    matrix_table.source_dtype = about.get("source_dtype", "float64")
    return matrix_table
