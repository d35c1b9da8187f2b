"""A cell is read alike in every kind of table, since the size of a body and its batch pick the kind."""

import numpy as np
import pytest

from betahat.errors import Invalid
from betahat.schemas.encoding import Category, Encoding
from betahat.tables.arrow_table import ArrowTable
from betahat.tables.cell_table import CellTable
from betahat.tables.encoder import Encoder
from betahat.tables.files.python_cells import to_column
from betahat.tables.header import Header
from betahat.tables.json_rows import matrix_table
from tests.tables.files.support import labels


def of_cells(cells):
    return CellTable([[cell] for cell in cells], ("a",))


def of_arrow(cells):
    return ArrowTable([to_column(cells)], ("a",), range(1, len(cells) + 1))


@pytest.fixture(params=[of_cells, of_arrow])
def column(request):
    return request.param


def test_invisible_marks_around_a_level_do_not_count(column):
    table = column(["u", "u\u200b", "\ufeffu", "u\0", "\u200b", "v\u200b", None])
    assert labels([table], 0) == ["u", "u", "u", "u", "", "v", ""]
    assert labels([table.blank(["u"])], 0) == ["", "", "", "", "", "v", ""]


def test_a_level_that_was_stored_with_an_invisible_mark_is_still_found(column):
    categories = [Category(name="a", levels=["u", "u\u200b", "v\u200b"])]
    encoder = Encoder(Encoding.model_construct(inputs=["a"], terms=["a"], categories=categories))
    table = column(["v\u200b", "u"])
    assert list(encoder.encode(table, encoder.bind(Header.of(table), "predict")).codes[0]) == [2, 0]


def test_a_numeric_marker_is_not_the_date_with_that_many_days(column):
    table = column(["1997-05-18", "9999", "9,999.0"]).blank(["9999"])
    np.testing.assert_array_equal(table.days(0, None), [9999, np.nan, np.nan])


@pytest.mark.parametrize("count", [2, 200])
@pytest.mark.parametrize("gap", ["+nan", "-NaN", "-nan(ind)"])
def test_the_nan_of_printf_is_a_gap_among_few_cells_or_many(column, gap, count):
    numbers = column([*map(str, range(count)), gap]).numbers([0])
    np.testing.assert_array_equal(numbers[:, 0], [*range(count), np.nan])


def test_a_boolean_may_be_a_marker(column):
    assert labels([column([True, False]).blank(["false"])], 0) == ["true", ""]


def test_a_date_may_be_a_gap_in_a_matrix_of_numbers():
    table = matrix_table([[None, 1.0], [None, None]], None)
    assert np.isnan(table.days(0, None)).all()
    with pytest.raises(Invalid, match="holds numbers"):
        table.days(1, None)
