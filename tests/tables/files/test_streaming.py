import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import dump_svmlight_file

from betahat.errors import Invalid, Unreadable
from betahat.tables.files import csv_file, file_bytes, json_file, sparse_file
from betahat.tables.files.reading import read_file
from betahat.tables.table import Cell, ReadOptions
from tests.tables.files.support import WRITERS, assert_holds, labels, numbers, read, refusal, written

ROWS = 1_500


@pytest.fixture(autouse=True)
def small_tables(monkeypatch):
    for module in (file_bytes, csv_file, sparse_file):
        monkeypatch.setattr(module, "TABLE_BYTES", 4_096)
    monkeypatch.setattr(json_file, "_BLOCK_BYTES", 4_096)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    notes = random.choice(["Zürich", "two\nlines", 'a "quote", too', "東京 😀"], ROWS)
    return pd.DataFrame({"note": notes, "a": random.normal(size=ROWS).round(6), "b": range(ROWS)})


@pytest.mark.parametrize("form", WRITERS)
def test_a_large_file_comes_in_several_tables(form, frame):
    tables = read(WRITERS[form](frame))
    assert len(tables) > 2
    assert_holds(tables, frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_blocks_may_end_inside_a_character_or_a_line_end(encoding, frame):
    text = frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    assert_holds(read(gzip.compress(text.encode(encoding))), frame)


def test_svmlight_in_several_tables():
    matrix = np.random.default_rng(0).integers(0, 3, (ROWS, 4))
    tables = read(
        written(lambda file: dump_svmlight_file(matrix[:, :3], matrix[:, 3], file)), filename="a.svm"
    )
    assert len(tables) > 2
    np.testing.assert_array_equal(numbers(tables), matrix)


@pytest.mark.parametrize("form", ["csv", "json lines"])
def test_types_may_change_from_block_to_block(form):
    half = [None] * ROWS
    frame = pd.DataFrame(
        {
            "late": [*half, *np.arange(ROWS) / 8],
            "marked": [*range(2 * ROWS - 1), "NA"],
            "level": [*[1, 2.5] * (ROWS - 1), 1, "other"],
        }
    )
    tables = read(WRITERS[form](frame))
    assert tables[0].columns[1].type != tables[-1].columns[1].type
    np.testing.assert_array_equal(
        numbers(tables, [0, 1]), frame[["late", "marked"]].replace("NA", None).astype(float)
    )
    assert labels(tables, 2) == [str(cell) for cell in frame.level]
    counts = sum(table.count_cells() for table in tables)
    assert (counts[Cell.EMPTY, 0], counts[Cell.MARKER, 1], counts[Cell.TEXT, 2]) == (ROWS, 1, 1)


@pytest.mark.parametrize("late", ["007", "12345678901234567891"])
@pytest.mark.parametrize("rows", [20, 3 * ROWS])
def test_a_late_code_keeps_its_spelling_where_declared(late, rows):
    tables = read("code,a\n" + "7,1\n" * rows + f"{late},1\n", text_columns=lambda header: [0])
    assert labels(tables, 0)[-2:] == ["7", late]


def test_a_late_cell_in_a_column_that_was_left_out_has_no_say():
    assert numbers(read("a;b;\n" + "1;2;\n" * 5_000 + "3;4;2,5\n"))[-1].tolist() == [3, 4]


def test_a_late_decimal_comma():
    assert numbers(read("a;b\n" + "1;2\n" * 5_000 + "1,5;2\n"))[-1].tolist() == [1.5, 2]


@pytest.mark.parametrize("start", [0, 3_000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_late_decimal_comma_holds_for_the_blocks_before_it(start, pack):
    text = "size;a\n" + "S;1\n" * start + "M;1\nL;1\n38,5;1,250\n" * 1_000 + "38,5;2,5\n" + "38,5;1\n" * 2_000
    tables = read(pack(text.encode()))
    assert labels(tables, 0) == ["S"] * start + ["M", "L", "38.5"] * 1_000 + ["38.5"] * 2_001
    assert numbers(tables, [1])[:, 0].tolist() == [1] * start + [1, 1, 1.25] * 1_000 + [2.5] + [1] * 2_000
    assert [row for table in tables for row in table.row_numbers] == list(range(1, start + 5_002))


@pytest.mark.parametrize("end", ["", "M;2.5\n"])
def test_a_comma_in_a_level_stays_if_no_later_block_has_decimal_commas(end):
    tables = read("size;a\n" + "M;1\nL;1\n38,5;1\n" * 1_000 + end)
    assert labels(tables, 0) == ["M", "L", "38,5"] * 1_000 + ["M"] * bool(end)


def test_a_late_decimal_comma_makes_no_thousands_of_earlier_cells():
    text = "a;b\n" + "1.250;1,125\n" * 1_000 + "1;1\n" * 3_000 + "1;2,5\n"
    assert refusal(Invalid, text).code == "ambiguous_decimal"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("padding", range(1_016, 1_021))
def test_the_first_accent_may_fall_at_the_end_of_a_chunk(encoding, padding):
    word = "x" * padding + "é"
    assert labels(read(f"a,b\n{word},1\nü,2\n".encode(encoding)), 0) == [word, "ü"]


def test_late_faults_are_placed():
    start = "a,b\n" + "1,2\n" * 5_000
    assert "'x' in row 5001" in refusal(Invalid, f"{start}x,2\n").detail
    assert "Line 5,002 " in refusal(Unreadable, f"{start}1,2,3\n").detail
    assert "Line 5,002 " in refusal(Unreadable, start.encode() + b"\xff,2\n", encoding="utf-8").detail


def test_memory_does_not_grow_with_the_length_of_a_csv(tmp_path, monkeypatch):
    for module in (file_bytes, csv_file):
        monkeypatch.setattr(module, "TABLE_BYTES", 2**17)

    def peak(rows):
        path = tmp_path / "rows.csv"
        path.write_text("a,b,c\n" + "1.2345678,north,3.25\n" * rows)
        tracemalloc.start()
        try:
            tables = read_file(path, ReadOptions(), media_type=None, filename=None, max_bytes=2**30)
            before = pa.total_allocated_bytes()
            arrow = max(pa.total_allocated_bytes() - before for _ in tables)
            return arrow + tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400_000) < 1.5 * peak(40_000)


def test_a_mark_that_only_labels_showed_makes_no_thousands_of_a_late_number():
    tables = read("c\ta\n" + "1.1\t2\n" * 3_000 + "1.1\t1,250\n", text_columns=lambda header: [0])
    with pytest.raises(Invalid, match="between thousands"):
        numbers(tables, [1])
