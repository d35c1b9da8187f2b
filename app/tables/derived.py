"""Derived features and the log of the target."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..arrays import Floats, Mask
from ..errors import Invalid, quote
from ..schemas.spec import Derived
from .table import Table


def derive(derived: Derived, operands: Sequence[Floats], table: Table) -> Floats:
    """A gap in any operand is a gap in the result."""
    first = operands[0]
    with np.errstate(all="ignore"):
        if derived.op == "log":
            return logarithm(first, derived.of[0], table)
        if derived.op == "power":
            values: Floats = first ** float(derived.degree or 0)
        elif derived.op == "ratio":
            values = first / operands[1]
        else:
            values = reduce(np.multiply, operands)
    gaps = np.isnan(operands).any(axis=0)
    causes = {
        "ratio": "divides by zero or overflows",
        "product": "overflows",
        "power": "is not a finite number",
    }
    _refuse(
        ~(np.isfinite(values) | gaps),
        table,
        f"The derived feature {quote(derived.name)} {causes[derived.op]}",
    )
    return np.where(gaps, np.nan, values)


def logarithm(values: Floats, name: str, table: Table) -> Floats:
    _refuse(values <= 0, table, f"A log needs positive values, and {quote(name)} is zero or negative")
    return np.log(values)


def _refuse(rows: Mask, table: Table, cause: str) -> None:
    if rows.any():
        raise Invalid(
            "out_of_domain", f"{cause} in row {table.row_numbers[rows.argmax()]}. Correct or remove the row."
        )
