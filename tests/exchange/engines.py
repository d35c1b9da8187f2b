"""Running exports in other people's engines. Each gives rows × targets, with NaN for NULL."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime

from tests.server import ok

TYPES = {float: "DOUBLE PRECISION", int: "BIGINT", str: "TEXT", bool: "BOOLEAN"}


def export(server, card, **query):
    reply = server.get(f"/v1/models/{card['ref']}/export", params=query)
    assert reply.status_code == 200, reply.text
    return reply.content


def served(server, card, rows):
    """The server's predictions, with NaN for each row that it refuses."""

    def one(row):
        body = json.dumps({"records": [row]}).replace("Infinity", "1e999")
        reply = server.post(f"/v1/models/{card['ref']}/predict", content=body)
        return (
            [np.nan] * len(card["targets"])
            if reply.status_code == 422
            else np.ravel(ok(reply)["predictions"])
        )

    return np.array([one(row) for row in rows])


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_sql(connection, select, rows, table="input", types=None, mark="?"):
    def type_of(name):
        found = {type(row[name]) for row in rows}
        return (types or {}).get(name) or next(TYPES[each] for each in TYPES if each in found)

    columns = ", ".join(f"{quoted(name)} {type_of(name)}" for name in rows[0])
    connection.execute(f"CREATE TEMPORARY TABLE {quoted(table)} ({columns})")
    values = ", ".join([f"({', '.join([mark] * len(rows[0]))})"] * len(rows))
    connection.execute(
        f"INSERT INTO {quoted(table)} VALUES {values}", [cell for row in rows for cell in row.values()]
    )
    return np.array(connection.execute(select.decode()).fetchall(), float)


def run_sqlite(select, rows, **options):
    with closing(sqlite3.connect(":memory:")) as connection:
        return run_sql(connection, select, rows, **options)


def run_duckdb(select, rows, **options):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        return run_sql(connection, select, rows, **options)


def run_onnx(content, rows):
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    names = json.loads(session.get_modelmeta().custom_metadata_map["columns"])["inputs"]
    feeds = {}
    for tensor in session.get_inputs():
        cells = [[row[name] for name in ([tensor.name] if tensor.name in names else names)] for row in rows]
        if tensor.type == "tensor(string)":
            feeds[tensor.name] = np.array([["" if cell is None else str(cell)] for (cell,) in cells], object)
        else:
            feeds[tensor.name] = np.array(cells, float)
    (predictions,) = session.run(None, feeds)
    assert predictions.dtype == np.float64
    return predictions


def assert_same(found, expected):
    np.testing.assert_allclose(found, np.asarray(expected, float), rtol=1e-9, atol=1e-9, strict=True)
