import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from betahat.errors import Invalid
from betahat.tables.arrow_columns import Column
from betahat.tables.arrow_table import ArrowTable
from betahat.tables.cells import Form, read_cell
from tests.tables.files.support import labels


def table_of(*cells):
    return ArrowTable([pa.array(cells)], ["a"], range(1, len(cells) + 1))


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        (" 1,234.5 ", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", None, 1234.5),
        ("1'234", ".", 1234),
        ("12,34,567", ".", 1234567),
        ("−2e-3", ".", -0.002),
        ("１２", ".", 12),
        ("$1,200", ".", 1200),
        ("0,125", None, 0.125),
    ],
)
def test_numbers(cell, decimal, value):
    assert read_cell(cell, decimal)[1] == value


@pytest.mark.parametrize(
    "cell", ["2024-03-25T06:00:00+02:00", "25/03/2024", "3/25/24 6:30 PM", "25 Mar 2024", "March 25, 2024"]
)
def test_dates_agree_with_pandas(cell):
    moment = pd.Timestamp(cell)
    assert read_cell(cell, ".")[1] == pytest.approx(moment.timestamp() / 86_400, abs=1e-9)


@pytest.mark.parametrize("cell", ["1_000", "0x10", "1.2.10", "31/02/2024", "1,2,3", "true", "None", "١٢"])
def test_text(cell):
    assert read_cell(cell, ".")[0] == Form.TEXT


@pytest.mark.parametrize("cell", ["12%", "3 kg", "(200)", "5-", "inf", "1e999", "2,5"])
def test_a_doubtful_number_is_refused_with_its_place(cell):
    with pytest.raises(Invalid, match=r"Column 'a'.* in row 2"):
        table_of("1", cell).numbers([0])


def test_two_currencies_are_refused():
    with pytest.raises(Invalid, match="currencies"):
        table_of("$1", "€2").numbers([0])


@pytest.mark.parametrize("decimal", [".", ",", None])
@pytest.mark.parametrize(
    "odd", ["", None, "NA", "nan", " 7 ", "1,234", "1.234", "+5", "x", "-inf", "2024-01-02"]
)
def test_reading_in_bulk_agrees_with_reading_each_cell(odd, decimal):
    for cells in ([*map(str, range(100)), odd], [odd, *map(str, range(100))]):
        forms, values, _ = np.array([read_cell(cell or "", decimal) for cell in cells]).T
        for array in (pa.array(cells), pa.array(cells).dictionary_encode()):
            column = Column(array, decimal)
            assert_array_equal(column.count_forms(), np.bincount(forms.astype(int), minlength=len(Form)))
            assert_array_equal(column.readings.forms, forms)
            assert_array_equal(column.readings.values, values)


def test_only_levels_that_the_rows_hold_are_coded():
    column = pa.array(["n", "s", "e"]).dictionary_encode()
    table = ArrowTable([column], ["a"], range(1, 4)).take(np.array([2, 0]))
    assert table.codes(0, {"n": 0, "e": 1}.__getitem__).tolist() == [1, 0]
    assert table.row_numbers.tolist() == [3, 1]


def test_markers_match_numbers_by_value_and_text_by_spelling():
    assert labels([table_of("-200.00", "none", "None", "-2").blank(["-200", "none"])], 0) == [
        "",
        "",
        "None",
        "-2",
    ]
    assert labels([table_of(np.float32(-99.9), np.float32(0.1)).blank(["-99.9"])], 0) == ["", "0.1"]


def test_cells_are_read_without_arrow():
    script = "import sys, betahat.tables.cells; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
