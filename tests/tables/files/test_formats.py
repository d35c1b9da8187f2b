import gzip
import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from betahat.errors import Invalid, Unreadable, UnsupportedFormat
from betahat.tables.table import Cell
from tests.tables.files.support import (
    HOUSES,
    WRITERS,
    arrow_bytes,
    assert_holds,
    labels,
    npy_bytes,
    numbers,
    read,
    refusal,
    written,
)

MATRIX = np.array([[0, 1.5, 0], [2, 0, 0], [0, 0, 0], [0.1, -3e-9, 7]])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_gives_the_same_table_from_bytes_and_from_disk(form, pack, tmp_path):
    body = pack(WRITERS[form](HOUSES))
    (tmp_path / "upload").write_bytes(body)
    for source in (body, tmp_path / "upload"):
        tables = read(source)
        assert_holds(tables, HOUSES)
        counts = tables[0].count_cells()
        assert counts[[Cell.EMPTY, Cell.NUMBER, Cell.TEXT]].tolist() == [
            [0, 0, 1, 0],
            [0, 6, 5, 6],
            [6, 0, 0, 0],
        ]


@pytest.mark.parametrize("form", WRITERS)
def test_dates_and_booleans_are_the_same_in_every_format(form):
    frame = pd.DataFrame(
        {"sold": pd.to_datetime(["1969-12-31 00:00", "2024-02-29 06:00"]), "new": [True, False]}
    )
    tables = read(WRITERS[form](frame))
    assert_array_equal(tables[0].days(0, None), (frame.sold - pd.Timestamp(0)) / pd.Timedelta(days=1))
    assert labels(tables, 1) == ["true", "false"]


@pytest.mark.parametrize("form", ["csv", "parquet", "arrow stream", "npy"])
def test_every_digit_survives(form):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=200) * 10.0 ** random.integers(-300, 300, 200)})
    assert_holds(read(WRITERS[form](frame)), frame)


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "arrow stream", "npy"])
def test_a_file_without_rows_keeps_its_names(form):
    assert_holds(read(WRITERS[form](HOUSES[:0])), HOUSES[:0])


def test_the_content_outranks_its_labels():
    assert_holds(read(HOUSES.to_parquet(), media_type="text/csv", filename="houses.csv"), HOUSES)


@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "f2", "i2", "u8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_matrix(dtype, order):
    matrix = np.arange(12).reshape(4, 3).astype(dtype, order=order)
    tables = read(npy_bytes(matrix))
    assert (list(tables[0].names), tables[0].named) == (["x0", "x1", "x2"], False)
    assert_array_equal(numbers(tables), matrix)


@pytest.mark.parametrize("array", [np.ones((2, 2, 2)), np.ones(2, complex), np.ones(2, bool), np.array(1.0)])
def test_npy_that_is_no_real_matrix(array):
    assert refusal(Invalid, npy_bytes(array)).code == "unsupported_array"


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz_stays_sparse(layout):
    tables = read(written(lambda file: sparse.save_npz(file, sparse.csr_array(MATRIX).asformat(layout))))
    assert tables[0].numbers(range(3)).format == "csr"
    assert_array_equal(numbers(tables), MATRIX)


@pytest.mark.parametrize(
    "options", [{}, {"comment": "sales", "query_id": [1, 1, 2, 2]}, {"zero_based": False}]
)
def test_svmlight_index_i_is_column_xi(options):
    target = np.array([1.5, -2, 0, 4])
    tables = read(written(lambda file: dump_svmlight_file(MATRIX, target, file, **options)))
    unused = [] if options.get("zero_based", True) else [np.zeros(4)]
    assert tables[0].names[-1] == "y"
    assert_array_equal(numbers(tables), np.column_stack([*unused, MATRIX, target]))


def test_svmlight_may_start_with_a_row_of_zeros():
    body = written(lambda file: dump_svmlight_file(MATRIX[2:], [1.5, 2], file))
    assert_array_equal(numbers(read(body)), np.column_stack([MATRIX[2:], [1.5, 2]]))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([Decimal("0.10"), None]), [0.1, np.nan]),
        (pa.array([1, None], pa.int8()), [1, np.nan]),
        (pa.array([2.5, 2.5]).dictionary_encode(), [2.5, 2.5]),
        (pa.array(["1.5", "NA"], pa.string_view()), [1.5, np.nan]),
        (pa.array([1500, None], pa.duration("ms")), [1.5, np.nan]),
        (pa.RunEndEncodedArray.from_arrays([2], [7.0]), [7, 7]),
        (pa.nulls(2), [np.nan, np.nan]),
    ],
)
def test_arrow_types_that_are_numbers(column, expected):
    assert_array_equal(numbers(read(arrow_bytes(pa.table({"a": column}))))[:, 0], expected)


def test_parquet_with_nested_and_delta_encoded_columns():
    table = pa.table(
        {"tags": [[1], [2, 3]], "at": [{"x": 1, "y": "p"}] * 2, "town": ["ab", "ac"], "kind": ["u", "v"]}
    )
    encodings = {"use_dictionary": ["kind"], "column_encoding": {"town": "DELTA_BYTE_ARRAY"}}
    body = written(lambda file: pq.write_table(table, file, **encodings))
    assert (labels(read(body), 2), labels(read(body), 3)) == (["ab", "ac"], ["u", "v"])
    assert refusal(Invalid, body).code == "unsupported_column"


def test_a_saved_index_has_no_heading():
    frame = HOUSES.set_axis([9, 4, 7, 1, 0, 2])
    for body in (frame.to_parquet(), frame.to_csv(), written(frame.to_excel)):
        tables = read(body)
        assert list(tables[0].names).count("") == 1
        assert_holds(tables, HOUSES)


def test_json_keys_may_come_late_and_in_any_order():
    tables = read('{"a": 1}\n\n{"b": "2.5", "a": null}\n')
    assert_holds(tables, pd.DataFrame({"a": [1, np.nan], "b": [np.nan, 2.5]}))


def test_a_table_in_the_middle_of_a_sheet():
    rows = [["Sales"], [], [None, "a", None, 2024], [None, 1.5, None, 2], [], [None, "2.5", None, 4]]
    assert_holds(read(workbook(data=rows)), pd.DataFrame({"a": [1.5, 2.5], "2024": [2, 4]}))


def test_an_error_in_a_sheet_is_no_gap():
    assert "'#DIV/0!' in row 2" in refusal(Invalid, workbook(data=[["a"], [1], ["#DIV/0!"], [3]])).detail


def test_sheets_of_notes_are_passed_over():
    body = workbook(notes=[["Sales by town"], ["Exported on", date(2024, 1, 5)]], empty=[], data=[["a"], [1]])
    assert refusal(Invalid, body).code == "ambiguous_sheet"
    body = workbook(notes=[["Sales by town"], ["Do not edit"]], empty=[], data=[["a"], [1]])
    assert numbers(read(body)).tolist() == [[1]]


def test_two_tables_need_a_sheet():
    body = workbook(North=[["a", "b"], [1, 2]], South=[["a", "b"], [3, 4]])
    assert "'North', 'South'. Name one in `sheet`" in refusal(Invalid, body).detail
    assert "Did you mean 'South'" in refusal(Invalid, body, sheet="Soutj").detail
    for sheet in ("south", 1, "1"):
        assert numbers(read(body, sheet=sheet)).tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ('{"a": 1}\n{"a": NaN}\n', "Line 2"),
        ("1 1:2\n2 1:3\n3 x:4\n", "Line 3"),
        ("a,b\n1,2\n\n3\n", "Line 4"),
    ],
)
def test_bad_syntax_is_placed(body, place):
    assert refusal(Unreadable, body).detail.startswith(place)


def test_other_formats_are_told_what_is_read():
    def archive(file):
        with zipfile.ZipFile(file, "w") as members:
            members.writestr("houses.csv", "a\n1\n")

    noise = np.random.default_rng(0).bytes(2_000)
    for body in (written(archive), b"%PDF-1.7", b"\xd0\xcf\x11\xe0", noise):
        assert "Parquet" in refusal(UnsupportedFormat, body).detail


def test_reading_does_not_import_pandas(tmp_path):
    for form, write in WRITERS.items():
        (tmp_path / form).write_bytes(write(HOUSES))
    script = """
import pathlib, sys
from betahat.tables.files.reading import read_file
from betahat.tables.table import ReadOptions
for path in pathlib.Path(sys.argv[1]).iterdir():
    for table in read_file(path, ReadOptions(), media_type=None, filename=None, max_bytes=10**6):
        table.count_cells(), table.blank(["3"]).numbers([1, 2]), table.codes(0, len)
print("pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "False"
