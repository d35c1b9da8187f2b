import numpy as np
import pytest

from betahat.tables.matrix_table import MatrixTable
from betahat.tables.source import gather
from betahat.tables.table import Cell


@pytest.mark.parametrize(("memory_bytes", "files"), [(1, 5), (400, 5), (10_000, 0)])
def test_rows_that_outgrow_memory_come_back_whole_from_disk(tmp_path, memory_bytes, files):
    values = np.arange(100.0).reshape(50, 2)
    values[33, 1] = np.nan
    tables = (
        MatrixTable(values[row : row + 10], ["a", "b"], range(row + 1, row + 11)) for row in range(0, 50, 10)
    )
    source = gather(tables, tmp_path, memory_bytes, counted=True)
    assert len(list(tmp_path.iterdir())) == files
    np.testing.assert_array_equal(np.vstack([table.numbers(range(2)) for table in source.tables()]), values)
    assert [row for table in source.tables() for row in table.row_numbers] == list(range(1, 51))
    assert source.count_cells()[Cell.EMPTY].tolist() == [0, 1]
