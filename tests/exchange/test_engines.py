import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from tests.exchange.cases import CASES, HOSTILE_NAME, each
from tests.exchange.engines import assert_same, export, run_duckdb, run_onnx, run_sql, run_sqlite, served
from tests.operations.postgres import Postgres, find_programs
from tests.server import Server, problem


@pytest.fixture(scope="module")
def fitted(server):
    """The card of a case, and the server's predictions for its rows."""
    known = {}

    def fit(name):
        if name not in known:
            card = server.fit({"records": CASES[name].training}, **CASES[name].spec)
            known[name] = card, served(server, card, CASES[name].rows)
            assert np.isfinite(known[name][1][:6]).all()
        return known[name]

    return fit


@pytest.fixture(scope="module")
def postgres_url():
    if not (programs := find_programs()):
        pytest.skip("PostgreSQL is not installed")
    with Postgres(programs) as postgres:
        yield postgres.new_database()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("run", [run_sqlite, run_duckdb])
def test_sql_reproduces_predictions_and_refusals(server, fitted, run, name):
    card, expected = fitted(name)
    assert_same(run(export(server, card, format="sql"), CASES[name].rows), expected)


@pytest.mark.parametrize("name", CASES)
def test_postgresql_does_too(server, fitted, postgres_url, name):
    card, expected = fitted(name)
    if name == "wide":
        # A stored row must fit in a page.
        select = export(server, card, format="sql").decode()
        row = ", ".join(f"{value!r} AS {column}" for column, value in CASES[name].rows[0].items())
        with psycopg.connect(postgres_url) as connection:
            assert_same(connection.execute(f"WITH input AS (SELECT {row}) {select}").fetchall(), expected[:1])
        return
    with psycopg.connect(postgres_url) as connection:
        assert_same(
            run_sql(connection, export(server, card, format="sql"), CASES[name].rows, mark="%s"), expected
        )


@pytest.mark.parametrize("name", CASES)
def test_onnx_reproduces_predictions_and_refusals(server, fitted, name):
    card, expected = fitted(name)
    rows = CASES[name].rows
    if "day" in card["inputs"]:
        rows, expected = rows[:12], expected[:12]
        days = pd.to_datetime([row["day"] for row in rows], dayfirst=name == "day first", format="mixed")
        rows = [row | {"day": (day - pd.Timestamp(0)).days} for row, day in zip(rows, days, strict=True)]
    assert_same(run_onnx(export(server, card, format="onnx"), rows), expected)


def test_timestamps_keep_their_digits_after_a_restart(tmp_path):
    rows, expected = CASES["timestamps"].training, [[5], [7], [9], [11], [13], [15]]
    with Server(tmp_path / "data") as server:
        card = server.fit({"records": rows})
        server.restart()
        select, graph = export(server, card, format="sql"), export(server, card, format="onnx")
    assert_same(run_onnx(graph, rows), expected)
    for run in (run_sqlite, run_duckdb):
        assert_same(run(select, rows, types={"t": "BIGINT"}), expected)


@pytest.mark.parametrize("name", ["categories", "impute"])
@pytest.mark.parametrize("declared", ["TEXT", "REAL", "BLOB"])
def test_text_in_a_numeric_column_of_sqlite_is_never_zero(server, fitted, name, declared):
    card, case = fitted(name)[0], CASES[name]
    rows = [
        case.training[0] | change
        for change in each("a", "2.5", "", "NA", "-", "-200.0", "abc", "3 kg", "inf")
    ]
    select = export(server, card, format="sql")
    assert_same(run_sqlite(select, rows, types={"a": declared}), served(server, card, rows))


def test_untidy_levels_are_never_taken_for_new_ones(server, fitted):
    card, first = fitted("average")[0], CASES["average"].training[0] | {"grade": "1"}
    rows = [first | change for change in [*each("c", " s", "s\t", "s\xa0"), *each("grade", "30.00")]]
    expected = served(server, card, rows)
    for run in (run_sqlite, run_duckdb):
        assert_same(run(export(server, card, format="sql"), rows), expected)
    assert np.isnan(run_onnx(export(server, card, format="onnx"), rows)).all()


@pytest.mark.parametrize("declared", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_typed_dates(server, fitted, postgres_url, declared):
    (card, expected), rows = fitted("dates"), CASES["dates"].rows[:12]
    select, types = export(server, card, format="sql"), {"day": declared}
    if declared == "TIMESTAMPTZ":
        rows = [row | {"day": f"{row['day']} 00:00:00+00"} for row in rows]
    assert_same(run_duckdb(select, rows, types=types), expected[:12])
    with psycopg.connect(postgres_url, options="-c timezone=America/St_Johns") as connection:
        assert_same(run_sql(connection, select, rows, types=types, mark="%s"), expected[:12])


@pytest.mark.parametrize("column", ["a", "grade"])
def test_nan_in_duckdb_is_a_gap(server, fitted, column):
    for name in ("average", "impute"):
        card, first = fitted(name)[0], CASES[name].training[0]
        with duckdb.connect() as connection:
            connection.register("sent", pd.DataFrame([first]))
            connection.execute(
                f"CREATE TABLE input AS SELECT * REPLACE ('nan'::DOUBLE AS {column}) FROM sent"
            )
            found = connection.execute(export(server, card, format="sql").decode()).fetchall()
        assert_same(np.array(found, float), served(server, card, [first | {column: None}]))


@pytest.mark.parametrize(("run", "schema"), [(run_sqlite, "temp"), (run_duckdb, "main")])
def test_the_table_and_a_key_are_chosen(server, fitted, run, schema):
    card, expected = fitted("derived")
    rows = [row | {HOSTILE_NAME: place} for place, row in enumerate(CASES["derived"].rows)]
    select = export(server, card, format="sql", table=HOSTILE_NAME, table_schema=schema, key=HOSTILE_NAME)
    assert_same(run(select, rows, table=HOSTILE_NAME), np.column_stack([range(len(rows)), expected]))


@pytest.mark.parametrize("name", ["dates, imputed", "impute and average"])
def test_duckdb_needs_no_join_which_would_shuffle_the_rows(server, fitted, name):
    with duckdb.connect() as connection:
        connection.register("input", pd.DataFrame(CASES[name].training))
        select = export(server, fitted(name)[0], format="sql").decode()
        ((_, plan),) = connection.execute(f"EXPLAIN (FORMAT json) {select}").fetchall()
    assert "PROJECTION" in plan
    assert "JOIN" not in plan


def test_a_column_that_the_table_lacks_is_an_error(server, fitted):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE input (a)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(export(server, fitted("numbers")[0], format="sql").decode())


def test_what_sql_cannot_say_is_refused(server):
    for rows, mention in [
        ({"X": [[1, 2], [2, 1], [3, 5]], "columns": ["a", "A"]}, "case"),
        ({"X": [["a\0b"], ["c"], ["c"]]}, "NUL"),
    ]:
        card = server.fit(rows | {"y": [1, 2, 4]})
        problem(server.get(f"/v1/models/{card['ref']}/export?format=sql"), 422, "not_exportable", mention)


@pytest.mark.parametrize("unseen", ["error", "average"])
def test_a_fraction_with_other_zeros_is_looked_up_as_the_server_does(server, unseen):
    training = [{"dose": dose, "y": y} for dose, y in [("0.50", 1), ("1.5", 2), ("2.1", 6), ("2.10", 11)]]
    card = server.fit({"records": training}, categorical=["dose"], unseen=unseen)
    rows = each("dose", "0.5", "0.50", "0.500", "1.50", "2.1", "2.10", "2.100")
    expected = served(server, card, rows)
    other = [np.nan] * 3 if unseen == "error" else [1, 2, 5]
    np.testing.assert_allclose(expected.ravel(), [1, 1, *other[:2], 6, 11, other[2]])
    assert_same(run_sqlite(export(server, card, format="sql"), rows), expected)
    assert_same(run_onnx(export(server, card, format="onnx"), rows), expected)


@pytest.mark.parametrize("date_style", ["SQL, DMY", "SQL, MDY", "German", "Postgres, DMY", "ISO, DMY"])
@pytest.mark.parametrize("date_order", ["mdy", "dmy", None])
def test_date_column_does_not_depend_on_date_style(server, postgres_url, date_style, date_order):
    rows = [
        {"day": f"2024-{month:02}-{day:02}", "y": month * day} for month, day in ((1, 2), (2, 1), (3, 25))
    ]
    for spec in (
        {"features": ["day"], "date_order": date_order},
        {"categorical": ["day"], "unseen": "average"},
    ):
        card = server.fit({"records": rows}, **spec)
        with psycopg.connect(postgres_url) as connection:
            connection.execute(f"SET DateStyle = '{date_style}'")
            found = run_sql(
                connection, export(server, card, format="sql"), rows, types={"day": "DATE"}, mark="%s"
            )
        assert_same(found, served(server, card, rows))


def run_every_engine(server, postgres_url, card, rows, types=None):
    select = export(server, card, format="sql")
    with psycopg.connect(postgres_url) as connection:
        results = [run_sql(connection, select, rows, types=types, mark="%s")]
    return [*results, run_sqlite(select, rows, types=types), run_duckdb(select, rows, types=types)]


def test_text_dates_keep_model_order(server, postgres_url):
    card = server.fit(
        {"records": [{"day": "01/13/2024", "y": 13}, {"day": "01/20/2024", "y": 20}]}, features=["day"]
    )
    for found in run_every_engine(
        server, postgres_url, card, each("day", "02/01/2024", "20240201", "2024-02-01 00:00 UTC")
    ):
        assert_same(found, [[32]] * 3)


def test_marker_matches_in_single_precision(server, postgres_url):
    card = server.fit({"records": [{"a": 1, "y": 2}, {"a": 3, "y": 6}]}, na_values=[-99.9], missing="impute")
    rows = each("a", float(np.float32(-99.9)), 1.0)
    for found in [
        *run_every_engine(server, postgres_url, card, rows, {"a": "REAL"}),
        run_onnx(export(server, card, format="onnx"), rows),
    ]:
        assert_same(found, [[4], [2]])


@pytest.mark.parametrize("unseen", ["error", "average"])
def test_levels_match_in_other_case(server, postgres_url, unseen):
    training = [{"c": level, "y": y} for y, level in enumerate(["New York", "Été", "ab", "AB", "7.5"])]
    card = server.fit({"records": training}, level_case="distinct", unseen=unseen)
    rows = each(
        "c",
        "new york",
        "NEW YORK",
        "ÉTÉ",
        "été",
        "ＮＥＷ\u3000ＹＯＲＫ",
        "ab",
        "AB",
        "Ab",
        "Oslo",
        "nEW yORK",
    )
    expected = served(server, card, rows)
    assert_same(expected[[0, 2, 4, 5, 6, 9], 0], [0, 1, 0, 2, 3, 0])
    for found in run_every_engine(server, postgres_url, card, rows):
        assert_same(found, expected)
    # ONNX has no portable case conversion, so an unusual mixture of cases is NaN and never the average.
    assert_same(run_onnx(export(server, card, format="onnx"), rows), [*expected[:-1], [np.nan]])


@pytest.mark.parametrize("unseen", ["error", "average"])
def test_levels_match_in_other_width(server, postgres_url, unseen):
    levels = ["ガス", "ガス", "ｶﾞｽ", "Lot 12", "Lot 12", "lＯt 12", "Water"]
    training = [{"c": level, "y": y} for level, y in zip(levels, [1, 1, 1, 2, 2, 2, 9], strict=True)]
    card = server.fit({"records": training}, level_case="merge", unseen=unseen)
    rows = each("c", *levels, "Lot １２", "ｱｲｽ")
    expected = served(server, card, rows)
    assert_same(expected[:-1, 0], [1, 1, 1, 2, 2, 2, 9, 2])
    graph = export(server, card, format="onnx")
    for found in [*run_every_engine(server, postgres_url, card, rows), run_onnx(graph, rows)]:
        assert_same(found, expected)
    assert_same(run_onnx(graph, each("c", "ｶﾞス", "Wａter")), [[np.nan]] * 2)


def test_integer_marker_matches_in_its_column_type(server, postgres_url):
    training = {"records": [{"a": 1, "y": 2}, {"a": 3, "y": 6}]}
    card = server.fit(training, na_values=[99_999_999], missing="impute")
    rows = each("a", 99_999_999, 1)
    # SQLite has no single precision.
    for found in run_every_engine(server, postgres_url, card, rows, {"a": "REAL"}):
        assert_same(found, [[4], [2]])
    for column_type in ("BIGINT", "DOUBLE PRECISION"):
        for found in run_every_engine(server, postgres_url, card, each("a", 10**8), {"a": column_type}):
            assert_same(found, [[2e8]])


def test_dates_trained_as_numbers(server, postgres_url):
    training = [{"day": 20240113, "y": 13}, {"day": 20240120, "y": 20}]
    card = server.fit({"records": training}, features=["day"], column_types={"day": "date"})
    rows = each("day", 20240201, 20241301)
    for found in run_every_engine(server, postgres_url, card, rows, {"day": "INTEGER"}):
        assert_same(found, [[32], [np.nan]])
    graph = export(server, card, format="onnx")
    assert_same(run_onnx(graph, each("day", 19_754, 20240201)), [[32], [np.nan]])
