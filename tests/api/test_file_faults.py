"""Files that other programs write, and that could be misread without an error."""

import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api.support import FILES, close, matrix, post_file
from tests.server import ok, problem


def write_parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_timestamp_does_not_wrap(server, store_schema):
    times = [datetime(2024, 1, 1), datetime(9999, 12, 31), datetime(1500, 6, 1)]
    days = [(time - datetime(1970, 1, 1)).days for time in times]
    content = write_parquet(
        {"valid_to": times, "y": days}, use_deprecated_int96_timestamps=True, store_schema=store_schema
    )
    card = ok(post_file(server, "/v1/models", content, features="valid_to"), 201)
    close([card["intercept"], *card["coefficients"]], [0, 1], 1e-7)


def test_parquet_page_checksum_is_verified(server):
    values = np.arange(100.0) ** 2
    options = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    content = bytearray(write_parquet({"x": values, "y": -values}, **options))
    ok(post_file(server, "/v1/models", bytes(content)), 201)
    content[content.index(values[50:52].tobytes()) + 7] ^= 0x80
    problem(post_file(server, "/v1/models", bytes(content)), 400, "damaged_file")


@pytest.mark.parametrize("offset", [0, 2])
def test_merged_cells_have_value_in_each_row(server, offset):
    frame = pd.DataFrame({"region": list("nnnsss"), "year": [1, 2, 3] * 2, "y": [11, 12, 13, 1, 2, 3]})
    file = io.BytesIO()
    frame.set_index(["region", "year"]).to_excel(file, startrow=offset, startcol=offset)
    card = ok(post_file(server, "/v1/models", file.getvalue()), 201)
    assert (card["features"], card["n_samples"]) == (["region=s", "year"], 6)
    close(card["coefficients"], [-10, 1])


def test_merged_title_is_not_header(server):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["Sales"], [], ["x", "y"], [1, 2], [2, 4], [3, 6]):
        workbook.active.append(row)
    workbook.active.merge_cells("A1:B2")
    workbook.save(file)
    close(ok(post_file(server, "/v1/models", file.getvalue()), 201)["coefficients"], [2])


@pytest.mark.parametrize("cell", [r'"12\" pipe"', r'"pipe 12\""', r'"\"a\",\"b\""', r'"C:\\ 12\" pipe"'])
@pytest.mark.parametrize("rows_before", [1, 100])
def test_backslash_escaped_quote_is_rejected(server, cell, rows_before):
    text = "x,item,y\n" + "1,bolt,2\n" * rows_before + f'2,{cell},4\n3,"nut",7\n'
    problem(
        post_file(server, "/v1/models", text), 400, "malformed_csv", f"Line {rows_before + 2}", "backslash"
    )


def test_backslash_before_closing_quote_is_text(server):
    frame = pd.DataFrame({"path": ["C:\\a,b\\", 'say \\"x\\"', "c"], "y": [1, 2, 3]})
    card = ok(post_file(server, "/v1/models", frame.to_csv(index=False), kind="ridge", alpha=1), 201)
    assert card["features"] == [f"path={path}" for path in sorted(frame["path"])]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    "cells",
    [
        ["950", "1.234", "12.871"],
        ["12", "1.250", "80"],
        ["720"] * 100 + ["1.234"],
        ["1.234", "2.345"] * 50 + ["720"],
    ],
    ids=["hundreds", "padded", "ascending", "descending"],
)
def test_thousands_beside_integers_are_ambiguous(server, name, cells):
    values = [int(cell.replace(".", "")) for cell in cells]
    content = FILES[name](
        pd.DataFrame({"x": [cell if "." in cell else int(cell) for cell in cells], "y": values})
    )
    problem(post_file(server, "/v1/models", content), 422, "ambiguous_decimal", "`decimal`")
    close(ok(post_file(server, "/v1/models", content, decimal=","), 201)["coefficients"], [1])


@pytest.mark.parametrize(
    "cells", [["1.752", "1.680", "1.811"], ["2", "1.125", "3.375"], ["950", "1.234", "0.5"]]
)
def test_three_decimals_are_not_thousands(server, cells):
    card = server.fit(matrix([1, 2], x=[1, 2]))
    predictions = ok(
        post_file(
            server, f"/v1/models/{card['ref']}/predict", "x,z\n" + "".join(f"{cell},1\n" for cell in cells)
        )
    )
    close(predictions["predictions"], list(map(float, cells)))


def test_records_merged_over_two_rows_are_not_repeated(server):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["x", "y"])
    for index, row in enumerate(range(2, 10, 2)):
        for column, value in (("A", index), ("B", index**2)):
            workbook.active[f"{column}{row}"] = value
            workbook.active.merge_cells(f"{column}{row}:{column}{row + 1}")
    workbook.save(file)
    assert ok(post_file(server, "/v1/models", file.getvalue()), 201)["n_samples"] == 4


def test_backslash_escaped_quote_in_header_is_rejected(server):
    problem(post_file(server, "/v1/models", '"12\\" pipe",y\n1,2\n2,4\n'), 400, "malformed_csv", "Line 1")


def test_model_trained_with_points_needs_both_signs_of_thousands(server):
    url = f"/v1/models/{server.fit(matrix([1, 2], x=[1, 2]))['ref']}/predict"
    close(ok(post_file(server, url, "x,z\n950,1\n1.234,1\n"))["predictions"], [950, 1.234])
    problem(post_file(server, url, "x,z\n950,1\n1.250,1\n"), 422, "ambiguous_decimal")
