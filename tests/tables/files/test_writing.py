import csv
from io import BytesIO, StringIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from betahat.tables.files.writing import ARROW, CSV, NPY, serialize_table

COLUMNS = {"prediction": np.array([0.1 + 0.2, -1e-300, 3.0]), "größe, m²": np.array([1.0, np.nan, 2.0])}
READERS = {
    CSV: lambda file: pd.read_csv(file),
    ARROW: lambda file: pa.ipc.open_stream(file).read_pandas(),
    NPY: lambda file: pd.DataFrame(np.load(file), columns=list(COLUMNS)),
}


def write_table(columns, media_type):
    return b"".join(serialize_table(columns, media_type))


@pytest.mark.parametrize("media_type", READERS)
def test_replies_keep_every_digit(media_type):
    reply = READERS[media_type](BytesIO(write_table(list(COLUMNS.items()), media_type)))
    pd.testing.assert_frame_equal(reply, pd.DataFrame(COLUMNS), check_exact=True)


def test_one_column_of_npy_is_a_vector():
    assert np.load(BytesIO(write_table([("a", np.ones(3))], NPY))).shape == (3,)


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-a", "@SUM(A1)", "\t=1", " =1", "＝1", "a;=1", "a\r=1", 'a",=1']
)
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_heading_becomes_a_formula(name, delimiter):
    text = write_table([(name, np.ones(1))], CSV).decode()
    (heading,), _ = csv.reader(StringIO(text, newline=""), delimiter=delimiter)
    assert heading.removeprefix("'") == name
    assert heading.lstrip()[0] in "'a"
