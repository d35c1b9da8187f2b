"""Each way to send rows, and the quickest call that reads the same bytes in process."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from urllib.parse import urlencode

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from benchmarks import samples
from benchmarks.client import ARROW, NPY, Request, to_json

N_FEATURES = 13
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@dataclass(frozen=True)
class Format:
    media_type: str
    # A frame has the features and then the target.
    write: Callable[[pd.DataFrame], bytes]
    read: Callable[[bytes], np.ndarray]
    target: str | None = "y"
    counts: tuple[int, int] = (7_000, 70_000)

    def request(self, path, content, spec=None, **query):
        if spec is not None:
            spec = spec | {"target": self.target}
            if self.media_type == "application/json":
                content = b'{"spec":%b,%b' % (to_json(spec), content[1:])
            else:
                query["spec"] = json.dumps(spec)
        return Request(
            f"{path}?{urlencode(query)}".rstrip("?"), (content,), {"Content-Type": self.media_type}
        )


def _saved(save):
    return lambda frame: samples.written(partial(save, frame))


def _loaded(load, **options):
    return lambda content: np.asarray(load(BytesIO(content), **options))


def _from_arrow(write):
    return lambda frame: write(pa.Table.from_pandas(frame))


def _matrix_json(frame):
    values = frame.to_numpy()
    return to_json({"X": np.ascontiguousarray(values[:, :-1]), "y": values[:, -1].copy()})


def _read_matrix_json(content):
    document = orjson.loads(content)
    return np.column_stack([document["X"], document["y"]])


def _read_svmlight(file):
    x, y = load_svmlight_file(file)
    return np.column_stack([x.toarray(), y])


_CSV = _from_arrow(samples.to_csv)
FORMATS = {
    "matrix": Format("application/json", _matrix_json, _read_matrix_json, None),
    "records": Format(
        "application/json",
        lambda frame: to_json({"records": frame.to_dict("records")}),
        lambda content: pd.DataFrame(orjson.loads(content)["records"]).to_numpy(),
    ),
    "csv": Format("text/csv", _CSV, _loaded(pd.read_csv, engine="pyarrow")),
    "semicolons": Format(
        "text/csv",
        _saved(partial(pd.DataFrame.to_csv, sep=";", decimal=",", index=False)),
        _loaded(pd.read_csv, engine="pyarrow", sep=";", decimal=","),
    ),
    "gzip": Format(
        "application/gzip",
        lambda frame: gzip.compress(_CSV(frame), 6),
        _loaded(pd.read_csv, engine="pyarrow", compression="gzip"),
    ),
    "xlsx": Format(
        XLSX,
        _saved(partial(pd.DataFrame.to_excel, index=False)),
        _loaded(pd.read_excel, engine="calamine"),
        counts=(2_000, 20_000),
    ),
    "jsonl": Format(
        "application/jsonl",
        _saved(partial(pd.DataFrame.to_json, orient="records", lines=True)),
        _loaded(pd.read_json, lines=True, engine="pyarrow"),
    ),
    "parquet": Format(
        "application/vnd.apache.parquet", _from_arrow(samples.to_parquet), _loaded(pd.read_parquet)
    ),
    "arrow": Format(
        ARROW,
        _from_arrow(samples.to_arrow),
        lambda content: np.asarray(pa.ipc.open_stream(content).read_pandas()),
    ),
    "npy": Format(
        NPY, lambda frame: samples.to_npy(np.ascontiguousarray(frame)), _loaded(np.load), f"x{N_FEATURES}"
    ),
    "npz": Format(
        "application/x-npz",
        _saved(lambda frame, file: sparse.save_npz(file, sparse.csr_array(frame.to_numpy()))),
        _loaded(lambda file: sparse.load_npz(file).toarray()),
        f"x{N_FEATURES}",
    ),
    "svmlight": Format(
        "text/x-svmlight",
        _saved(lambda frame, file: dump_svmlight_file(frame.iloc[:, :-1], frame["y"], file)),
        _loaded(_read_svmlight),
        None,
    ),
}
