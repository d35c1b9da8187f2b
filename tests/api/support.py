"""Small tables that several tests share."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa

A, B, Y = [1, 2, 3, 4, 5, 6], [2, 1, 4, 3, 7, 5], [3, 4, 8, 8, 14, 12]
W = [3, 1, 0, 2, 1, 4]
LEAST_SQUARES = [0.12800875, 1.08752735, 1.15426696]


def matrix(y=None, weights=None, **columns):
    rows = {"X": [list(row) for row in zip(*columns.values(), strict=True)], "columns": list(columns)}
    return rows | ({} if y is None else {"y": y}) | ({} if weights is None else {"sample_weight": weights})


def records(frame):
    return {"records": frame.astype(object).where(frame.notna(), None).to_dict("records")}


D = matrix(Y, a=A, b=B)


def line(card):
    return [card["intercept"], *card["coefficients"]]


def close(actual, expected, tolerance=1e-8):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def codes(card):
    return {warning["code"]: warning["message"] for warning in card["warnings"]}


def mixed_frame(seed, count=120):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.normal(50, 10, count),
            "town": rng.choice(["Åre", "New York", "NA", "東京"], count),
            "floors": rng.integers(1, 6, count),
            "garden": rng.choice(["yes", "no"], count),
        }
    )
    effects = frame["town"].map({"Åre": 0, "New York": 9, "NA": 3, "東京": -4})
    return frame.assign(price=20 + 2 * frame["size"] + effects + frame["floors"] + rng.normal(size=count))


def _written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def _arrow(frame, buffer):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with pa.ipc.new_stream(buffer, table.schema) as writer:
        writer.write_table(table)


FILES = {
    "t.csv": lambda frame: frame.to_csv(index=False).encode(),
    "t.tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "european.csv": lambda frame: frame.to_csv(sep=";", decimal=",", lineterminator="\r\n").encode("utf-16"),
    "t.csv.gz": lambda frame: _written(lambda buffer: frame.to_csv(buffer, index=False, compression="gzip")),
    "t.xlsx": lambda frame: _written(lambda buffer: frame.to_excel(buffer, index=False)),
    "t.parquet": lambda frame: _written(frame.to_parquet),
    "t.arrows": lambda frame: _written(lambda buffer: _arrow(frame, buffer)),
    "t.jsonl": lambda frame: frame.to_json(orient="records", lines=True, double_precision=15).encode(),
}


def npy(array):
    return _written(lambda buffer: np.save(buffer, array))


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def post_file(server, route, content, headers=None, **fields):
    """Post a file with form fields. A field that is not text is sent as JSON."""
    content = content.encode() if isinstance(content, str) else content
    data = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
    return server.post(route, files={"file": ("table", content)}, data=data, headers=headers)
