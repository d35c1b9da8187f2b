"""Detection of codes such as 02110 in a CSV file, before they are parsed as numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow_columns import count_zero_padded

_SCAN_BYTES = 2**17


def has_zero_padded_digits(block: bytes) -> bool:
    """Return whether four or more digits start with 0 anywhere but after a point."""
    # Each chunk stays in the cache, and overlaps the next by the length of the pattern.
    for start in range(0, len(block), _SCAN_BYTES):
        chunk = np.frombuffer(b"\n" * (start == 0) + block[start : start + _SCAN_BYTES + 4], np.uint8)
        is_digit = chunk - np.uint8(ord("0")) < 10
        is_start = (chunk[1:-3] == ord("0")) & ~is_digit[:-4] & (chunk[:-4] != ord("."))
        if (is_start & is_digit[2:-2] & is_digit[3:-1] & is_digit[4:]).any():
            return True
    return False


def has_leading_zeros(texts: pa.Array) -> bool:
    # The regular expression is far slower than the test of the first character.
    padded = texts.filter(pc.or_(pc.starts_with(texts, "0"), pc.starts_with(texts, " ")))
    return count_zero_padded(padded) > 0
