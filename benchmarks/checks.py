"""A time counts only if the answer is right."""

import numpy as np

EXACT = 1e-8


class Failed(Exception):
    """A request was refused, or an answer was wrong."""


def exact(error):
    if not error <= EXACT:
        raise Failed(f"an answer is off by {error:.0e}")
    return error


def agreement(found, expected):
    """The largest difference, over the largest expected value. Raises unless that is rounding."""
    found, expected = np.ravel(found), np.ravel(expected)
    if found.shape != expected.shape:
        raise Failed(f"an answer has {found.size} numbers, not {expected.size}")
    return exact(float(np.abs(found - expected).max() / np.abs(expected).max()))
