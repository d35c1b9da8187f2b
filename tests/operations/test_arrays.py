from contextlib import suppress

import numpy as np

from betahat.errors import Damaged
from betahat.storage.files import read_arrays, write_arrays


def test_no_changed_byte_changes_what_is_read(tmp_path):
    path, numbers = tmp_path / "arrays.npz", {"a": [1.0, 2.0], "b": [3.0]}
    arrays = {name: np.array(values) for name, values in numbers.items()}
    groups = {"first": arrays, "last": arrays}
    write_arrays(path, groups)
    whole = path.read_bytes()
    for place in range(len(whole)):
        for bit in (1, 128):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            for group in groups:
                with suppress(Damaged):
                    assert {
                        name: array.tolist() for name, array in read_arrays(path, group).items()
                    } == numbers
