"""A point that meets linear constraints and bounds, or else those that are to blame."""

from typing import TypeAlias

import numpy as np

from ..arrays import Floats, Indices
from ..errors import Invalid
from .active_set import ROUNDING
from .problem import Constraints
from .tableau import CANCELLED, Tableau

# A minimal set of constraints that cannot hold together, and the features whose bounds take part.
Conflict: TypeAlias = tuple[Indices, Indices]
# Letting go of a constraint that binds tends to need undoing, so a coefficient is moved if one will do.
RELUCTANCE = 1e-3


def find_conflict(constraints: Constraints, lower: Floats, upper: Floats) -> Conflict | None:
    tableau = Tableau(constraints, lower, upper)
    tableau.set_scales(np.abs(constraints.matrix).max(axis=0))
    return make_feasible(tableau)


def make_feasible(tableau: Tableau) -> Conflict | None:
    """Leads each slack in turn to its range by simplex steps, keeping those before it within theirs."""
    width, floors, ceilings = tableau.width, tableau.lower.copy(), tableau.upper.copy()
    floors[width:], ceilings[width:] = -np.inf, np.inf
    for slack in range(width, len(floors)):
        if (row := _lead(tableau, slack, floors, ceilings)) is not None:
            # The row is an equation in which every variable is as far as it can go: Farkas's proof.
            culprits = np.flatnonzero(row)
            return culprits[culprits >= width] - width, culprits[culprits < width]
        floors[slack], ceilings[slack] = tableau.lower[slack], tableau.upper[slack]
    return None


def unsettled() -> Invalid:
    return Invalid(
        "too_much_work", "The search for the binding `constraints` does not settle. Remove redundant ones."
    )


def _lead(tableau: Tableau, slack: int, floors: Floats, ceilings: Floats) -> Floats | None:
    """Returns the slack's row of the tableau if it cannot reach its range."""
    values, chance = tableau.values, np.random.default_rng(0)
    worth = np.where(np.arange(len(values)) < tableau.width, 1, RELUCTANCE) / tableau.scales
    tableau.restore()
    row = int(np.argmax(tableau.basis == slack))
    for attempt in range(tableau.most_steps):
        entries, values[slack] = tableau.entries[row], 0
        size, values[slack] = np.abs(entries) @ np.abs(values), -entries @ values
        aim = np.clip(values[slack], tableau.lower[slack], tableau.upper[slack])
        gap = aim - values[slack]
        if abs(gap) <= ROUNDING * size:
            return None
        gains = -np.sign(gap) * entries * worth
        gains[slack] = 0
        helpful = np.flatnonzero(np.where(gains > 0, values < ceilings, values > floors) & (gains != 0))
        if not len(helpful):
            return entries if abs(gap) > CANCELLED * size else None
        # Choosing by chance cannot cycle.
        mover = (
            helpful[[np.abs(gains[helpful]).argmax()]] if attempt < len(values) else chance.choice(helpful, 1)
        )
        if tableau.advance(mover, -gap / entries[mover], floors, ceilings) is None:
            values[slack] = aim
            tableau.pivot(row, mover[0])
            return None
    raise unsettled()
