import numpy as np
import pyarrow as pa
import pytest

from betahat.errors import Invalid
from betahat.tables.arrow_table import ArrowTable
from betahat.tables.files.summary_rows import refusing_summary_rows
from betahat.tables.table import ReadOptions


def check(values, cuts=()):
    tables, start = [], 1
    for block in np.split(values, cuts):
        names = [f"c{place}" for place in range(block.shape[1])]
        tables.append(
            ArrowTable(list(map(pa.array, block.T)), names, range(start, start := start + len(block)))
        )
    return list(refusing_summary_rows(tables, ReadOptions()))


@pytest.mark.parametrize("statistic", [np.mean, np.sum])
@pytest.mark.parametrize("cuts", [[400, 800], [998], [1_000]])
def test_a_summary_of_several_blocks(statistic, cuts):
    values = np.random.default_rng(0).normal(5, 2, (1_000, 3))
    check(values, cuts)
    with pytest.raises(Invalid, match="Row 1001 holds"):
        check(np.vstack([values, statistic(values, axis=0)]), cuts)


def test_rows_of_data_are_not_refused_by_chance():
    random = np.random.default_rng(0)
    for _ in range(2_000):
        shape = random.integers(3, 40), random.integers(1, 5)
        values = random.normal(random.choice([0, 3, 100]), random.choice([0.1, 1, 10]), shape)
        check(values.round(random.integers(3)))


def test_gaps_and_extremes_raise_no_warning():
    check(np.array([[np.nan, 1e308, np.inf, 0, 5e-324]] * 20), [10])


def test_a_usual_level_in_a_short_last_block():
    blocks = [(["Men", "Total"] * 5, range(1, 11)), (["Men", "Total"], range(11, 13))]
    tables = [ArrowTable([pa.array(cells)], ["sex"], rows) for cells, rows in blocks]
    assert list(refusing_summary_rows(tables, ReadOptions())) == tables


def test_columns_that_move_together_count_as_one():
    x = np.random.default_rng(0).integers(0, 1_000, 50).astype(float)
    check(np.append(x, x.mean().round())[:, None] + [0, 1, 100])


@pytest.mark.parametrize("spread", [0.5, 0.8, 1.2])
def test_many_coarse_columns_prove_nothing(spread):
    random = np.random.default_rng(0)
    names = [f"c{place}" for place in range(61)]
    labels = pa.array(["All Saints", *map("school {}".format, range(38)), "Average"])
    for _ in range(50):
        scores = (3 + random.normal(0, spread, (60, 40))).round()
        table = ArrowTable([labels, *map(pa.array, scores)], names, range(1, 41))
        list(refusing_summary_rows([table], ReadOptions()))
