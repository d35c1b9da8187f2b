from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from betahat.arrays import dense
from betahat.tables.files.reading import read_file
from betahat.tables.table import ReadOptions

HOUSES = pd.DataFrame(
    {
        "town": ["Zürich", "Genève", "Bern", "Zürich", "São Paulo", "Bern"],
        "rooms": [3, 4, 2, 5, 3, 1],
        "area m²": [70.5, 92.25, 48.0, np.nan, 0.1, -25.5],
        "price": [1250.75, 2100.5, 980.25, 3400.0, 1e-7, 12250.25],
    }
)


def read(source, *, media_type=None, filename=None, max_bytes=2**30, **options):
    source = source.encode() if isinstance(source, str) else source
    return list(
        read_file(
            source, ReadOptions(**options), media_type=media_type, filename=filename, max_bytes=max_bytes
        )
    )


def numbers(tables, columns=None):
    columns = range(len(tables[0].names)) if columns is None else columns
    return np.vstack([dense(table.numbers(columns)) for table in tables])


def labels(tables, column):
    levels = {}
    codes = [table.codes(column, lambda text: levels.setdefault(text, len(levels))) for table in tables]
    return np.array(list(levels), object)[np.concatenate(codes)].tolist()


def assert_holds(tables, frame):
    """Columns without a heading, such as a saved index, are passed over."""
    names = list(tables[0].names)
    assert [name for name in names if name] == list(frame)
    assert [row for table in tables for row in table.row_numbers] == list(range(1, len(frame) + 1))
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            np.testing.assert_array_equal(numbers(tables, [names.index(name)])[:, 0], column)
        else:
            assert labels(tables, names.index(name)) == column.fillna("").tolist()


def refusal(kind, source, **options):
    """The error that reading the file as numbers raises."""
    with pytest.raises(kind) as caught:
        numbers(read(source, **options))
    return caught.value


def written(write):
    file = BytesIO()
    write(file)
    return file.getvalue()


def arrow_bytes(table, new=pa.ipc.new_stream, rows=None, compression=None):
    def write(file):
        with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write_table(table, rows)

    return written(write)


def npy_bytes(array):
    return written(lambda file: np.save(file, array))


def _records(frame):
    return frame.to_records(index=False, column_dtypes=dict.fromkeys(frame.select_dtypes("str"), "U20"))


WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "xlsx": lambda frame: written(lambda file: frame.to_excel(file, index=False)),
    "parquet": lambda frame: frame.to_parquet(),
    "arrow stream": lambda frame: arrow_bytes(pa.table(frame), rows=4),
    "arrow file": lambda frame: arrow_bytes(pa.table(frame), pa.ipc.new_file),
    "feather": lambda frame: written(frame.to_feather),
    "json lines": lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    "json": lambda frame: frame.to_json(orient="records", indent=1, date_format="iso").encode(),
    "npy": lambda frame: npy_bytes(_records(frame)),
}
