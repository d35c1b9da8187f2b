"""Seeded rows, and their bytes in each format."""

from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .fitting.problems import Problem, dense_problem

# Exported data rarely has all 17 digits. Rounded numbers are also the same in every format.
DECIMALS = 6


def rounded_problem(count, width):
    problem = dense_problem(count, width)
    return Problem(problem.x.round(DECIMALS), problem.y.round(DECIMALS))


def table_of(x, y=None):
    columns = {f"x{place}": column for place, column in enumerate(np.ascontiguousarray(x.T))}
    return pa.table(columns if y is None else columns | {"y": y})


def categorical_problem(count, n_numbers, n_categories, n_levels):
    """A table with text columns, and the problem that it poses once each one's first level is dropped."""
    numeric, rng = rounded_problem(count, n_numbers), np.random.default_rng(1)
    levels = np.array(sorted(f"level-{level}" for level in range(n_levels)))
    table, y = table_of(numeric.x), numeric.y
    blocks = [numeric.x]
    for category in range(n_categories):
        codes = rng.integers(n_levels, size=count)
        table = table.append_column(f"c{category}", pa.array(levels[codes]))
        y = y + rng.normal(size=n_levels)[codes]
        blocks.append(np.eye(n_levels)[codes, 1:])
    y = y.round(DECIMALS)
    return table.append_column("y", pa.array(y)), Problem(np.hstack(blocks), y)


def to_csv(table):
    return written(lambda file: pyarrow.csv.write_csv(table, file))


def to_parquet(table):
    return written(lambda file: pyarrow.parquet.write_table(table, file))


def to_arrow(table):
    def write(file):
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    return written(write)


def to_npy(x):
    return written(lambda file: np.save(file, x))


def written(write):
    file = BytesIO()
    write(file)
    return file.getvalue()
