"""A file sent to betahat, against pandas and scikit-learn reading the same bytes in this process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from io import BytesIO

import pandas as pd
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import OneHotEncoder

from benchmarks import samples
from benchmarks.client import file_fit_request
from benchmarks.servers import warm_betahat

from .judging import against_fastest, check_card, in_process, one_fit

N_ROWS, N_FEATURES = 200_000, 50
N_NUMBERS, N_CATEGORIES, N_LEVELS = 10, 20, 10
# Memory that a virtual machine has not used lately is slow, so the first rounds say little of any contestant.
ROUNDS = 15


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[pa.Table], bytes]
    readers: dict[str, Callable[[BytesIO], pd.DataFrame]]


CSV = Format(
    "CSV",
    samples.to_csv,
    {"pandas": pd.read_csv, "pandas (pyarrow engine)": partial(pd.read_csv, engine="pyarrow")},
)
PARQUET = Format("Parquet", samples.to_parquet, {"pandas": pd.read_parquet})
# From bytes, Arrow reads without a copy.
ARROW = Format(
    "Arrow", samples.to_arrow, {"pandas": lambda file: pa.ipc.open_stream(file.getvalue()).read_pandas()}
)


@cache
def numeric_problem():
    return samples.rounded_problem(N_ROWS, N_FEATURES)


def numeric_file(form, at_least):
    problem = numeric_problem()
    table = samples.table_of(problem.x, problem.y)
    title = f"linear, {N_ROWS:,} × {N_FEATURES} as {form.name}"
    yield _race(title, form, table, problem, {"LinearRegression": lambda frame: frame}, at_least)


def categorical_file():
    table, problem = samples.categorical_problem(N_ROWS, N_NUMBERS, N_CATEGORIES, N_LEVELS)
    title = f"linear, {N_ROWS:,} × {N_NUMBERS} numbers and {N_CATEGORIES} categories as CSV"
    encoders = {
        "get_dummies": partial(pd.get_dummies, drop_first=True, dtype=float),
        "OneHotEncoder": _one_hot,
    }
    yield _race(title, CSV, table, problem, encoders)


def _race(title, form, table, problem, encoders, at_least=None):
    content = form.write(table)
    request = file_fit_request(f"rows.{form.name.lower()}", content, target="y")
    peers = [
        in_process(f"{reader} and {encoder}", partial(_fit, content, read, encode), problem)
        for reader, read in form.readers.items()
        for encoder, encode in encoders.items()
    ]
    with warm_betahat() as server:
        ours = server.contestant(request, partial(check_card, problem))
        return against_fastest(title, ours, peers, at_least, ROUNDS)


def _fit(content, read, encode):
    frame = read(BytesIO(content))
    y = frame.pop("y")
    model = LinearRegression().fit(encode(frame), y)
    return one_fit(model.intercept_, model.coef_)


def _one_hot(frame):
    """A sparse matrix, for which scikit-learn uses an iterative solver."""
    numbers, texts = frame.columns[:N_NUMBERS], frame.columns[N_NUMBERS:]
    steps = ("passthrough", numbers), (OneHotEncoder(drop="first"), texts)
    return make_column_transformer(*steps, sparse_threshold=1).fit_transform(frame)
