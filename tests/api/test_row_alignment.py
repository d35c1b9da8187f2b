"""A prediction has one output for each input row, and says which values it imputed."""

import io
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.api.support import FILES, LEAST_SQUARES, A, B, D, Y, close, codes, matrix, post_file, records
from tests.server import ok, problem

FIRST, SECOND = np.dot(LEAST_SQUARES, [1, 1, 2]), np.dot(LEAST_SQUARES, [1, 3, 4])


@pytest.fixture(scope="module")
def predict_url(server):
    return f"/v1/models/{server.fit(D)['ref']}/predict"


def assert_predictions(document, expected):
    close(np.array(document["predictions"], float), np.array(expected, float), 1e-7)
    assert ("empty_rows" in codes(document) if "warnings" in document else False) == (None in expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,2\n,\n3,4\n", [FIRST, None, SECOND]),
        ("a,b\n1,2\n\n3,4", [FIRST, None, SECOND]),
        ("a;b\r\n1;2\r\n\r\n  \r\n;\r\n3;4\r\n", [FIRST, None, None, None, SECOND]),
        ('a,b,note\n1,2,"two\n\nlines"\n \n3,4,x\n', [FIRST, None, SECOND]),
        ("1,2\n\n3,4\n", [FIRST, None, SECOND]),
        ("Title\n\na,b\n\n,\n1,2\n3,4\n,\n\n", [FIRST, SECOND]),
        ("a,b\r\r\n1,2\r\r\n3,4\r\r\n", [FIRST, SECOND]),
    ],
)
def test_empty_row_between_rows_of_data_gives_null(server, predict_url, text, expected):
    assert_predictions(ok(post_file(server, predict_url, text)), expected)
    dataset = ok(post_file(server, "/v1/datasets", text), 201)["id"]
    assert_predictions(ok(server.post(predict_url, json={"dataset": dataset})), expected)
    invocation = ok(post_file(server, predict_url.replace("/predict", "/invocations"), text))
    close(np.array(invocation["predictions"], float), np.array(expected, float), 1e-7)


def test_empty_row_of_sheet_gives_null(server, predict_url):
    content = FILES["t.xlsx"](pd.DataFrame({"a": [1, None, 3], "b": [2, None, 4]}))
    assert_predictions(ok(post_file(server, predict_url, content)), [FIRST, None, SECOND])


@pytest.mark.parametrize("query", ["", "?interval=prediction&contributions=true"])
@pytest.mark.parametrize(
    ("media_type", "read"),
    [
        ("text/csv", pd.read_csv),
        ("application/x-npy", np.load),
        ("application/vnd.apache.arrow.stream", lambda file: pa.ipc.open_stream(file).read_pandas()),
    ],
)
def test_null_row_survives_every_response_format(server, predict_url, query, media_type, read):
    response = post_file(server, predict_url + query, "a,b\n1,2\n,\n3,4\n", {"Accept": media_type})
    values = np.asarray(read(io.BytesIO(response.content))).reshape(3, -1)
    close(values[:, 0], [FIRST, np.nan, SECOND], 1e-7)
    assert np.isnan(values).tolist() == [[is_empty] * values.shape[1] for is_empty in (False, True, False)]
    assert response.headers["Betahat-Warnings"] == "empty_rows"


def test_empty_rows_stay_aligned_across_blocks(server, predict_url):
    """The file has several blocks, and a run of empty rows that is longer than one block."""
    rng = random.Random(0)
    lines = [f"1,2,{'x' * 200}", *(rng.choice(["", ",,", f"3,4,{'x' * 200}"]) for _ in range(300_000))]
    lines += [",," + " " * 400] * 90_000 + ["1,2,x"]
    text = "\n".join(["a,b,note", *lines, *[",," + " " * 400] * 50_000])
    response = post_file(server, predict_url, text, {"Accept": "application/x-npy"})
    expected = [{"1": FIRST, "3": SECOND}.get(line[:1], np.nan) for line in lines]
    close(np.load(io.BytesIO(response.content)), expected, 1e-7)


def test_blank_lines_cannot_expand_without_limit(server, predict_url):
    names = ",".join(["a", "b", *(f"c{index}" for index in range(200))])
    row = ",".join(["1"] * 202)
    problem(post_file(server, predict_url, f"{names}\n{row}" + "\n" * 1_000_000 + row), 413, "too_large")


def test_error_and_residual_rows_count_empty_rows(server, predict_url):
    problem(post_file(server, predict_url, "a,b\n1,2\n\n3,\n"), 422, "missing_value", "row 3")
    lines = [f"{a},{b},{y}\n" for a, b, y in zip(A, B, Y, strict=True)]
    text = "".join(["a,b,y\n", *lines[:2], ",,\n", *lines[2:]])
    residuals = ok(post_file(server, predict_url.replace("/predict", "/residuals"), text))
    assert residuals["rows"] == [1, 2, 4, 5, 6, 7]


@pytest.mark.parametrize("name", FILES)
def test_prediction_has_no_totals_row(server, predict_url, name):
    frame = pd.DataFrame({"customer": ["Shell", "BP", "Eni", "Total"], "a": [1, 1, 1, 3], "b": [2, 2, 0, 4]})
    predictions = ok(post_file(server, predict_url, FILES[name](frame)))["predictions"]
    close(predictions, [FIRST, FIRST, np.dot(LEAST_SQUARES, [1, 1, 0]), SECOND], 1e-7)


def test_imputation_is_reported_by_column(server):
    frame = pd.DataFrame({"a": [1, None, 3, None, 5, 6], "b": B, "g": [*"uvuv", None, "u"], "y": Y})
    derived = [{"name": "square", "op": "power", "of": ["a"], "degree": 2}]
    card = server.fit(records(frame), missing="impute", kind="ridge", alpha=1, derived=derived)
    url, expected = f"/v1/models/{card['name']}", "Missing values were imputed: 2 in 'a', 1 in 'g'."
    assert codes(card)["imputed"] == expected
    assert codes(ok(server.post(f"{url}/score", json=records(frame)))) == {"imputed": expected}
    assert codes(ok(server.post(f"{url}/update", json=records(frame)), 201))["imputed"] == expected
    assert codes(server.predict(card, records(frame))) == {"imputed": expected}
    assert "warnings" not in server.predict(card, records(frame[:1]))
    assert list(codes(ok(post_file(server, f"{url}/predict", "a,b,g\n1,2,u\n\n3,4,v\n")))) == ["imputed"]


def test_open_inference_reports_imputation(server):
    name = server.fit(D, missing="impute")["name"]
    tensor = {"name": "input", "shape": [1, 2], "datatype": "FP64", "data": [1, None]}
    assert (
        "'b'"
        in ok(server.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}))["parameters"]["imputed"]
    )


def test_update_and_score_report_dropped_rows(server):
    url, rows = f"/v1/models/{server.fit(D, missing='drop')['name']}", matrix(Y, a=[None, *A[1:]], b=B)
    assert "1 of 6" in codes(ok(server.post(f"{url}/score", json=rows)))["rows_dropped"]
    assert "1 of 6" in codes(ok(server.post(f"{url}/update", json=rows), 201))["rows_dropped"]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_skipped_leading_rows_are_reported(server, predict_url, name):
    frame = pd.DataFrame({"a": [None, None, 1], "b": [None, None, 2]})
    document = ok(post_file(server, predict_url, FILES[name](frame)))
    close(document["predictions"], [FIRST], 1e-7)
    assert codes(document)["leading_empty_rows"].endswith("2 skipped.")
