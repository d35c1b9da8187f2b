"""Codes, identifiers, letter case in levels, and markers that float32 has rounded."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.api.support import FILES, Y, close, codes, matrix, npy, post_file, records
from tests.protocols.support import binary_request
from tests.server import ok, problem


def fit_file(server, content, **fields):
    return ok(post_file(server, "/v1/models", content, **fields), 201)


def get_dataset_types(server, content):
    return {
        column["name"]: column["type"]
        for column in ok(post_file(server, "/v1/datasets", content), 201)["columns"]
    }


@pytest.mark.parametrize("name", [*FILES, "records"])
@pytest.mark.parametrize("first_padded_row", [0, 100])
def test_codes_with_leading_zero_are_category(server, name, first_padded_row):
    frame = pd.DataFrame({"zip": ["10001"] * first_padded_row + ["02110", "06520", "10001"] * 3})
    frame["y"] = frame["zip"].map({"02110": 1.0, "06520": 9.0, "10001": 2.0})
    card = server.fit(records(frame)) if name == "records" else fit_file(server, FILES[name](frame))
    assert card["features"] == ["zip=06520", "zip=10001"]
    close(card["coefficients"], [8, 1])


def test_leading_zero_in_later_block_makes_category(server):
    text = "zip,note,y\n" + f"10001,{'x' * 500},2\n94105,,3\n" * 50_000 + "02110,,1\n"
    dataset = ok(post_file(server, "/v1/datasets", text), 201)["id"]
    for card in (fit_file(server, text, features="zip"), server.fit({"dataset": dataset}, features=["zip"])):
        assert card["features"] == ["zip=10001", "zip=94105"]
        close(card["coefficients"], [1, 2])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([f"{number:05}" for number in range(990, 1_020)], "identifier"),
        (["1200", "1350", "NA", "9999"], "number"),
        (["007", "012", "100"], "number"),
        (["0012.5", "0100", "0230"], "number"),
        (["10001", "NA", "02110"], "category"),
    ],
)
def test_dataset_type_of_digit_columns(server, cells, expected):
    assert (
        get_dataset_types(server, "".join(["code,y\n", *(f"{cell},1\n" for cell in cells)]))["code"]
        == expected
    )


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.normal(size=50), "y": np.sort(rng.normal(size=50))})


@pytest.mark.parametrize("name", ["id", "ID", "row_id", "userId", "Order ID"])
def test_distinct_integers_named_id_are_left_out(server, noise, name):
    frame = noise.assign(**{name: range(1, 51)})
    for card in (server.fit(records(frame)), fit_file(server, frame.to_csv(index=False))):
        assert card["features"] == ["x"]
        assert repr(name) in codes(card)["identifier_column"]
    assert get_dataset_types(server, frame.to_parquet())[name] == "identifier"
    assert server.fit(records(frame), features=["x", name])["features"] == ["x", name]
    assert server.fit(records(frame), column_types={name: "number"})["features"] == ["x", name]


def test_other_integer_columns_stay_features(server, noise):
    frame = noise.assign(
        grid=range(50), PAID=np.arange(50) ** 2, store_id=np.arange(50) % 7, mass_id=np.sqrt(range(50))
    )
    assert server.fit(records(frame))["features"] == ["x", "grid", "PAID", "store_id", "mass_id"]


def test_named_pandas_index_is_left_out(server, noise):
    content = noise.set_index(pd.Index(list(np.arange(50) ** 2), name="position")).to_parquet()
    dataset = ok(post_file(server, "/v1/datasets", content), 201)["id"]
    for card in (fit_file(server, content), server.fit({"dataset": dataset})):
        assert (card["features"], list(codes(card))) == (["x"], ["identifier_column"])
    assert fit_file(server, content, features="x,position")["features"] == ["x", "position"]


def test_column_types_override_inference(server):
    text = "zip,floor,day,y\n" + "".join(
        f"0{2110 + row**2},{row % 2},2024010{row + 1},{y}\n" for row, y in enumerate(Y)
    )
    types = {"zip": "number", "floor": "category", "day": "date"}
    assert list(codes(card := fit_file(server, text, column_types=types))) == ["date_column"]
    assert card["features"] == ["zip", "floor=1"]
    card = fit_file(server, text, column_types=types, features="day")
    expected = np.polyval(np.polyfit(range(6), Y, 1), [31])
    for rows in (
        {"X": [[20240201]]},
        {"records": [{"day": 20240201}]},
        {"X": [["20240201"]]},
        {"X": [["2024-02-01"]]},
    ):
        close(server.predict(card, rows)["predictions"], expected)
    problem(server.post(f"/v1/models/{card['ref']}/predict", json={"X": [[20240231]]}), 422, "not_a_date")
    problem(
        post_file(server, "/v1/models", text, column_types={"zap": "date"}), 422, "unknown_column", "'zip'"
    )
    problem(
        post_file(server, "/v1/models", text, column_types=types, categorical="zip"), 422, "invalid_field"
    )


@pytest.mark.parametrize("variant", ["bad", "Ｂａｄ"])
def test_levels_that_differ_in_case_need_level_case(server, variant):
    rows = matrix([1, 1, 1, 5, 7, 7], shelf=["Bad", "Bad", "Bad", variant, "Good", "Good"])
    problem(server.try_fit(rows), 422, "ambiguous_levels", "'Bad'", repr(variant), "`level_case`")
    merged = server.fit(rows, level_case="merge", reference={"shelf": "BAD"})
    assert (merged["features"], merged["intercept"]) == (["shelf=Good"], pytest.approx(2))
    assert ok(server.post(f"/v1/models/{merged['name']}/update", json=rows), 201)["n_samples"] == 12
    distinct = server.fit(rows, level_case="distinct")
    close(server.predict(distinct, matrix(shelf=["Bad", variant, "GOOD"]))["predictions"], [1, 5, 7])
    problem(
        server.post(f"/v1/models/{distinct['ref']}/predict", json=matrix(shelf=["BAD"])), 422, "unseen_level"
    )


@pytest.mark.parametrize("unseen", ["error", "average"])
def test_prediction_matches_level_in_other_case(server, unseen):
    card = server.fit(matrix([1, 1, 7, 7], shelf=["Bad", "Bad", "Été", "Été"]), unseen=unseen)
    rows = matrix([1, 7, 1], shelf=["bAD", "ÉTÉ", "ＢＡＤ"])
    close(server.predict(card, rows)["predictions"], [1, 7, 1])
    problem(server.post(f"/v1/models/{card['ref']}/update", json=rows), 422, "ambiguous_levels", "'bAD'")


def test_groups_that_differ_in_case_need_level_case(server):
    rows, spec = (
        matrix(Y, x=[1, 2, 3, 4, 5, 6], firm=list("aAbbcc")),
        {"kind": "ridge", "alpha": 1, "cv": {"groups": "firm"}},
    )
    problem(server.try_fit(rows, **spec), 422, "ambiguous_levels", "'firm'")
    expected = server.fit(matrix(Y, x=[1, 2, 3, 4, 5, 6], firm=list("aabbcc")), **spec)
    close(server.fit(rows, level_case="merge", **spec)["cv"]["mse"], expected["cv"]["mse"])


@pytest.mark.parametrize(
    ("dtype", "marker"), [("float32", -99.9), ("float32", 99_999_999), ("float16", -99.9)]
)
def test_marker_matches_in_precision_of_array(server, dtype, marker):
    table = np.array([[1, 2], [2, 4], [marker, 6], [4, 8], [5, 10]], dtype)
    spec, archive = {"target": "y", "na_values": [marker], "missing": "impute"}, io.BytesIO()
    sparse.save_npz(archive, sparse.csr_array(table.astype(np.float32)))
    dataset = ok(post_file(server, "/v1/datasets", npy(table)), 201)["id"]
    cards = [fit_file(server, npy(table), spec=spec), server.fit({"dataset": dataset}, **spec)]
    if dtype == "float32":
        cards.append(fit_file(server, archive.getvalue(), spec=spec))
    for card in cards:
        close(card["coefficients"], [2])
    cell, datatype, url = table[2:3, :1], dtype.replace("float", "FP"), f"/v2/models/{cards[0]['name']}/infer"
    tensor = {"name": "input", "shape": [1, 1], "datatype": datatype}
    for request in (
        {"json": {"inputs": [tensor | {"data": cell.tolist()}]}},
        binary_request(("input", [1, 1], datatype, cell.tobytes())),
    ):
        close(ok(server.post(url, **request))["outputs"][0]["data"], [6])


def test_round_number_is_not_taken_for_rounded_marker(server):
    card = server.fit(matrix([2, 4, 6], x=[1, 2, 3]), na_values=[99_999_999])
    close(server.predict(card, matrix(x=[1e8]))["predictions"], [2e8])


@pytest.mark.parametrize("first_cells", [["501", "10001"], ["-1", "10001"], ["", ""]])
def test_codes_may_follow_short_integers(server, first_cells):
    cells = first_cells * 10 + ["02110", "06520", "10001"]
    text = "zip,y\n" + "".join(f"{cell},{index}\n" for index, cell in enumerate(cells))
    assert get_dataset_types(server, text)["zip"] == "category"


@pytest.mark.parametrize("column", ["y", "w"])
def test_target_and_weight_are_numbers(server, column):
    response = server.try_fit(matrix(Y, x=Y, w=[1] * len(Y)), weight="w", column_types={column: "category"})
    assert (response.status_code, f"'{column}'" in response.json()["detail"]) == (422, True)
