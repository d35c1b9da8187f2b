import io

import numpy as np
import pandas as pd
import pytest

from tests.protocols.support import BY_CITY, COLUMNS, ROWS, assert_close, fit_plane, plane
from tests.server import ok, problem

MANY = np.random.default_rng(0).normal(size=(3_000, 2))


def predictions(server, name, **request):
    reply = ok(server.post(f"/v1/models/{name}/invocations", **request))
    assert reply.keys() == {"predictions"}
    return reply["predictions"]


def requests_for(frame):
    """Every form with names, as pandas writes it. The columns are reversed, and one is extra."""
    named = frame.assign(data=np.arange(len(frame))).iloc[:, ::-1]
    parquet = io.BytesIO()
    named.to_parquet(parquet)
    bodies = [
        {"dataframe_split": named.to_dict("split"), "params": {}},
        {"dataframe_split": {"data": frame.to_dict("split")["data"]}},
        {"dataframe_split": frame.set_axis([0, 1], axis=1).to_dict("split")},
        {"dataframe_records": named.to_dict("records")},
        {"instances": named.to_dict("records")},
        {"instances": frame.to_dict("split")["data"]},
        {"inputs": frame.to_dict("split")["data"]},
        {"inputs": named.to_dict("list")},
        {"inputs": named.to_dict("records")},
    ]
    return [{"json": body} for body in bodies] + [
        {"content": named.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
        {"content": parquet.getvalue(), "headers": {"Content-Type": "application/vnd.apache.parquet"}},
    ]


@pytest.mark.parametrize("rows", [ROWS, MANY], ids=["few", "many"])
def test_every_form_gives_the_same_numbers(server, numeric, rows):
    for request in requests_for(pd.DataFrame(rows, columns=["a", "b"])):
        assert_close(predictions(server, f"{numeric}@live", **request), plane(rows).ravel())


def test_every_form_takes_categories(server, mixed):
    for request in requests_for(pd.DataFrame(COLUMNS)):
        assert_close(predictions(server, mixed, **request), np.ravel(BY_CITY))


def test_one_row_needs_no_outer_list(server, numeric):
    for body in ({"inputs": [10, 0]}, {"inputs": {"b": 0, "a": 10}}):
        assert_close(predictions(server, numeric, json=body), [21])


def test_numbered_columns_match_by_name_where_the_model_has_such_names(server):
    card = server.fit({"X": ROWS, "columns": ["1", "0"], "y": plane(ROWS).ravel().tolist()})
    body = {"dataframe_split": {"columns": [0, 1], "data": [[0, 10]]}}
    assert_close(predictions(server, card["ref"], json=body), [21])


def test_several_targets_give_rows(server):
    card = server.fit({"X": [[0], [1], [2]], "y": [[0, 1], [2, 0], [4, -1]]})
    assert_close(predictions(server, card["ref"], json={"instances": [3, 4]}), [[6, -2], [8, -3]])


def test_gaps_and_markers_are_imputed(server):
    name = fit_plane(server, missing="impute", na_values=[-200])
    assert_close(predictions(server, name, json={"inputs": [[None, 1], [-200, 1]]}), [5, 5])


@pytest.mark.parametrize(
    ("body", "mention"),
    [
        ("{}", "exactly one"),
        ('{"inputs": [[1, 2]], "instances": [[1, 2]]}', "exactly one"),
        ('{"inputs": []}', "no rows"),
        ('{"inputs": {}}', "no rows"),
        ('{"inputs": [[]]}', "no columns"),
        ('{"inputs": [[1, 2], [1]]}', "Row 2"),
        ('{"inputs": [[1, 2], {"a": 1}]}', "inputs"),
        ('{"inputs": [[1, NaN]]}', "no value in row 1"),
        ('{"inputs": [[NaN, Infinity]]}', "finite"),
        ('{"inputs": [[1, true]]}', "'true' in row 1"),
        ('{"inputs": {"a": [1, 2], "b": [1]}}', "Make them equal"),
        ('{"dataframe_records": [{"a": 1}]}', "no column 'b'"),
        ('{"dataframe_split": {"columns": ["a"], "data": [[1, 2]]}}', "1 names"),
        ('{"dataframe_split": {"columns": ["a", "b"]}}', "data"),
        ('{"inputs": ', "JSON"),
    ],
)
def test_errors_have_mlflows_shape(server, numeric, body, mention):
    error = ok(server.post(f"/v1/models/{numeric}/invocations", content=body), 400)
    assert error.keys() == {"error_code", "message"}
    assert error["error_code"] == "BAD_REQUEST"
    assert mention in error["message"]


@pytest.mark.parametrize(
    "body",
    [
        '{"inputs": [[NaN, 1]]}',
        '{"inputs": {"a": [NaN], "b": [1]}}',
        '{"instances": [{"a": NaN, "b": 1}]}',
        '{"dataframe_records": [{"a": NaN, "b": 1, "note": "NaN"}]}',
        '{"dataframe_split": {"columns": ["a", "b"], "data": [[NaN, 1]]}}',
    ],
)
def test_bare_nan_is_missing_value(server, body):
    name = fit_plane(server, missing="impute")
    response = server.post(f"/v1/models/{name}/invocations", content=body)
    assert_close(ok(response)["predictions"], [5])
    assert response.headers["Betahat-Warnings"] == "imputed"
    problem(server.post(f"/v1/models/{name}/predict", content='{"X": [[NaN, 1]]}'), 422, "invalid_field")


def test_health_and_version_routes(server, numeric):
    assert server.get(f"/v1/models/{numeric}/health").status_code == 200
    assert server.get(f"/v1/models/{numeric}/version").text == ok(server.get("/v2"))["version"]
    for route in ("health", "version"):
        assert ok(server.get(f"/v1/models/absent/{route}"), 404)["error_code"] == "RESOURCE_DOES_NOT_EXIST"


def test_ping(server, numeric):
    assert server.get(f"/v1/models/{numeric}/ping").status_code == 200
    assert ok(server.get("/v1/models/absent/ping"), 404)["error_code"] == "RESOURCE_DOES_NOT_EXIST"
