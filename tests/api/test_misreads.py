"""Input that could be taken for something else is read rightly, or refused."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.api.support import FILES, LEAST_SQUARES, A, B, D, Y, close, line, matrix, post_file, saved
from tests.server import Server, ok, problem

CSV = FILES["t.csv"](pd.DataFrame({"a": A, "b": B, "y": Y})).decode()


def send(server, text, route="/v1/models", **fields):
    return post_file(server, route, text, **fields)


def predict(server, card, text, **fields):
    return send(server, text, f"/v1/models/{card['ref']}/predict", **fields)


def test_headings_that_are_numbers(server):
    card = ok(send(server, CSV.replace("a,b", "900,902"), target="y"), 201)
    close(ok(predict(server, card, "900,902\n1,2\n"))["predictions"], [3.52406999], 1e-7)
    counted = CSV.replace("a,b,y", "0,1,2")
    problem(send(server, counted, target="y"), 422, "ambiguous_header", "`header`")
    close(line(ok(send(server, counted, target="2", header="true"), 201)), LEAST_SQUARES)
    assert ok(send(server, counted, target="y", header="false"), 201)["n_samples"] == 7
    spectra = pd.DataFrame(
        [[0.5 + row * column for column in range(400)] for row in range(4)], columns=range(900, 1700, 2)
    )
    assert (
        ok(send(server, spectra.assign(octane=[1.5, 2, 3, 4]).to_csv(index=False), target="octane"), 201)[
            "n_samples"
        ]
        == 4
    )


def test_a_field_names_a_column_before_a_position(server):
    text = "3,2,0,y\n" + "".join(f"{a},{b},{a * b},{y}\n" for a, b, y in zip(A, B, Y, strict=True))
    assert ok(send(server, text, features="2"), 201)["features"] == ["2"]
    assert ok(send(server, CSV, features="1, 0"), 201)["features"] == ["b", "a"]


def test_predictions_stay_in_line_with_their_rows(server):
    card, frame = (
        server.fit(D, missing="impute"),
        pd.DataFrame({"a": [None, 1, None, 3], "b": [None, 2, None, 4]}),
    )
    expected = ok(predict(server, card, frame.to_parquet()))["predictions"]
    assert len(expected) == 4
    assert ok(predict(server, card, frame.to_csv(index=False) + "\n,\n,\n"))["predictions"] == expected
    single_column = ok(predict(server, server.fit(matrix(Y, a=A)), 'a\n""\n1.0\n""\n3.0\n'))["predictions"]
    assert [value is None for value in single_column] == [True, False, True, False]


def test_a_records_spelling_does_not_hang_on_its_batch(server):
    card, record = server.fit(D, missing="impute"), {"A": 5, " b": 2}
    alone = server.predict(card, {"records": [record]})["predictions"]
    assert server.predict(card, {"records": [{"a": 1, "b": 2}, record]})["predictions"][1:] == alone


def test_a_marker_that_fills_most_cells_makes_no_category(server):
    text = "a,b,y\n1,-,3\n2,-,4\n3,-,8\n4,3.5,8\n5,7.2,14\n6,-,12\n"
    problem(send(server, text, missing="impute"), 422, "not_a_number", "'-'", "`na_values`")
    assert ok(send(server, text, missing="impute", na_values="-"), 201)["features"] == ["a", "b"]


def test_lists_typed_with_commas(server):
    close(
        line(ok(send(server, CSV + "-200,-999,3\n", na_values="-200,-999", missing="drop"), 201)),
        LEAST_SQUARES,
    )
    problem(send(server, CSV, na_values="-200,5"), 422, "invalid_field", "JSON list")
    assert ok(send(server, CSV, target="a,y"), 201)["targets"] == ["a", "y"]
    assert ok(send(server, CSV, "/v1/path", target="b", alphas="0.1,0.2"))["alphas"] == [0.2, 0.1]
    raw = server.post("/v1/path?target=b&alphas=3", content=CSV, headers={"Content-Type": "text/csv"})
    assert set(ok(raw)["features"]) == {"a", "y"}


def test_one_and_zero_are_booleans_too(server):
    card = server.fit(
        {"records": [{"f": a > 2, "y": y} for a, y in zip(A, Y, strict=True)]}, unseen="average"
    )
    close(server.predict(card, matrix(f=[1, 0]))["predictions"], [10.5, 3.5])


def test_a_model_trained_on_decimal_commas_does_not_guess(server):
    card = ok(send(server, "a;y\n1.000;1,5\n2.000;2,5\n4.000;4,5\n"), 201)
    problem(predict(server, card, "a\n1.000\n2.000\n"), 422, "ambiguous_decimal")
    close(ok(predict(server, card, "a\n1.000\n2.000\n", decimal=","))["predictions"], [1.5, 2.5])


def test_a_declared_charset_and_a_byte_order_mark(server):
    body = "town,y\nŁódź,1\nŁódź,2\nGdańsk,3\n".encode("windows-1250")
    reply = server.post(
        "/v1/models", content=body, headers={"Content-Type": "text/csv; charset=windows-1250"}
    )
    assert ok(reply, 201)["features"] == ["town=Łódź"]
    marked = server.post(
        "/v1/models", content=json.dumps(D).encode("utf-8-sig"), headers={"Content-Type": "application/json"}
    )
    close(line(ok(marked, 201)), LEAST_SQUARES)


def test_svmlight_labels_are_never_taken_for_weights(server, tmp_path):
    card = server.fit(matrix(Y, a=A, w=B), weight="w")
    url, file = f"/v1/models/{card['ref']}", saved(tmp_path, "t.svm", "1 0:1\n20 0:3\n")
    expected = ok(server.post(f"{url}/score", json=matrix([1, 20], a=[1, 3])))
    assert ok(send(server, file.read_bytes(), f"{url}/score")) == pytest.approx(expected)
    problem(send(server, file.read_bytes(), f"{url}/update"), 422, "unknown_column", "weight")


def test_json_is_held_to_the_rules_of_files(server):
    problem(server.try_fit(matrix([1, 2, 3], a=["$1", "€2", "$4"])), 422, "not_a_number", "currencies")
    sparse = {"X": {"shape": [2, 1], "indptr": [0, 1, 1], "indices": [0], "data": [1]}, "y": [1, 2]}
    problem(server.try_fit(sparse, na_values=[0]), 422, "invalid_field", "Sparse")
    for cell in ("NaN", "1e999", "1" + "0" * 400):
        problem(server.post("/v1/datasets", content=f'{{"records": [{{"a": {cell}}}]}}'), 422, "not_finite")
    problem(send(server, CSV, sheet="[" * 300 + "]" * 300), 400, "invalid_json")


def test_the_read_key_cannot_get_at_a_datasets_cells(tmp_path):
    with Server(tmp_path / "data", api_key="full", read_key="read") as server:
        rows = {"dataset": ok(send(server, CSV, "/v1/datasets"), 201)["id"]}
        url = f"/v1/models/{server.fit(rows)['ref']}"
        for route in ("predict", "score", "summary", "residuals"):
            ok(server.post(f"{url}/{route}", json=rows))
            for request in ({"json": rows}, {"params": rows}):
                reply = server.post(f"{url}/{route}", **request, headers={"Authorization": "Bearer read"})
                problem(reply, 403, "read_only_key")


@pytest.mark.parametrize(
    "spec", [{}, {"kind": "ridge"}, {"kind": "lasso", "alpha": 0.01, "standardize": True}]
)
@pytest.mark.parametrize("form", ["t.csv", "t.npz"])
def test_a_column_of_one_value_and_gaps_is_imputed_as_constant(server, tmp_path, spec, form):
    rng = np.random.default_rng(0)
    x = rng.normal(size=5_000)
    marks = np.where(rng.random((5_000, 3)) < 0.3, np.nan, [0.1, -7.7, 1e9 / 3])
    values = np.column_stack([marks, x, 2 * x + 1 + rng.normal(size=5_000), rng.uniform(0.5, 2, 5_000)])
    file = tmp_path / form
    if form == "t.csv":
        pd.DataFrame(values).add_prefix("x").to_csv(file, index=False)
    else:
        sparse.save_npz(file, sparse.csr_array(values))
    spec = spec | {"target": "x4", "weight": "x5"}
    card = server.fit(file, missing="impute", **spec)
    assert card["coefficients"][:3] == [0, 0, 0]
    assert "constant_column" in [warning["code"] for warning in card["warnings"]]
    close(line(card)[::4], line(server.fit(file, features=["x3"], **spec)))
