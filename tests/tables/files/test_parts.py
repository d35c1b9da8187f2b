import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from betahat.tables.files.parts import read_part, write_part
from tests.tables.files.support import HOUSES, WRITERS, assert_holds, npy_bytes, numbers, read, written

MATRIX = np.array([[0, np.nan], [0.1, 0], [0, 0]])


@pytest.mark.parametrize("form", WRITERS)
def test_columns_round_trip(form, tmp_path):
    (table,) = read(WRITERS[form](HOUSES))
    stored = read_part(write_part(table, tmp_path / "part"), 1)
    assert_holds([stored], HOUSES)
    assert_holds([pickle.loads(pickle.dumps(stored))], HOUSES)


@pytest.mark.parametrize(
    "body",
    [
        npy_bytes(MATRIX),
        npy_bytes(MATRIX[:0]),
        written(lambda file: sparse.save_npz(file, sparse.csr_array(MATRIX))),
        b"1 0:2\n0\n3 4:1\n",
        b"a;b\n1.234,5;NA\n2,5;1\n",
        b"1,2\n3,4\n",
    ],
    ids=["dense", "no rows", "sparse", "svmlight", "decimal comma", "no headings"],
)
def test_a_part_keeps_its_kind_and_takes_new_row_numbers(body, tmp_path):
    (table,) = read(body)
    stored = read_part(write_part(table, tmp_path / "part.0"), 11)
    assert (type(stored), list(stored.names), stored.named) == (type(table), list(table.names), table.named)
    assert stored.row_numbers == range(11, 11 + len(table))
    assert_array_equal(stored.count_cells(), table.count_cells())
    assert_array_equal(numbers([stored]), numbers([table]))
