"""How likely a row of data is to come as close to a statistic as a given row does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import Floats

_POWERS = 10.0 ** np.arange(16)
# A column tells something if fewer than this share of rows would agree.
_TELLING = 0.25
_MOST_COLUMNS = 6
# The centre point of a designed experiment is the mean of its factors, which have up to five levels.
_FACTOR_LEVELS = 5


def chance_of_agreeing(row: Floats, wanted: Floats, data: Floats, *, strict: bool) -> float:
    """1 unless the row has the wanted values, as far as its digits go, in most columns or, if `strict`, all.

    In one column the chance is the share of `data` that comes as close or, if that is more,
    2 tolerance / (√(2π) sd), as at a normal's peak. Columns multiply, each with the sd that is left after
    a regression on those before it, since columns that move together also agree together.
    """
    known = np.isfinite(row) & np.isfinite(wanted)
    if len(data) < 2 or known.sum() <= strict:
        return 1
    size = np.fmax.reduce(abs(data[-100:]), axis=0)
    tolerance = 0.6 * _last_digits(row) + 1e-6 * abs(row) + 1e-9 * size
    agrees = known & (abs(row - wanted) <= tolerance)
    if agrees.sum() < (known.sum() if strict else known.sum() // 2 + 1):
        return 1
    close = (abs(data - wanted) <= tolerance).mean(axis=0)
    alone = np.maximum(close, 0.8 * tolerance / of_columns(np.std, data))
    telling = known & (alone < _TELLING)
    if strict:
        telling &= of_columns(lambda column: len(np.unique(column)), data) > _FACTOR_LEVELS
    if 2 * (agrees & telling).sum() <= telling.sum():
        return 1
    chosen = np.flatnonzero(agrees & telling)
    chosen = chosen[np.argsort(alone[chosen])][:_MOST_COLUMNS]
    centred = np.nan_to_num(data[:, chosen] - of_columns(np.mean, data[:, chosen]))
    left = abs(np.diagonal(np.linalg.qr(centred, mode="r"))) / np.sqrt(len(data))
    chosen = chosen[: len(left)]
    return float(np.fmin(np.maximum(close[chosen], 0.8 * tolerance[chosen] / left), 1).prod())


def of_columns(statistic: Callable[[Floats], Any], values: Floats) -> Floats:
    """Without the gaps, and NaN for a column of fewer than two numbers."""
    filled = (column[~np.isnan(column)] for column in values.T)
    return np.array([statistic(column) if len(column) > 1 else np.nan for column in filled])


def _last_digits(values: Floats) -> Floats:
    """The unit of each number's last decimal: 0.01 for 3.25, and 1 for a whole number."""
    shifted = values[:, None] * _POWERS
    # Loose enough for float32, in which 0.1 is 0.100000001.
    whole = abs(shifted - shifted.round()) <= 2e-7 * abs(shifted)
    return np.where(whole.any(axis=1), 1 / _POWERS[whole.argmax(axis=1)], 0)
