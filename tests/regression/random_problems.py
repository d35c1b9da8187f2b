"""Seeded problems that mix every option, on designs that are hard in several ways at once."""

import numpy as np

from betahat.regression.problem import Constraints
from tests.regression.support import chained


def random_problem(seed, constrained=True):
    """x, y and the options of `fit_arrays`. Bounds and constraints can always hold together."""
    rng = np.random.default_rng(seed)
    x, y, units = _design(rng)
    count, width = x.shape
    kind = str(rng.choice(["linear", "ridge", "lasso", "lasso", "elastic_net"]))
    options = {"kind": kind, "standardize": rng.random() < 0.4, "fit_intercept": rng.random() < 0.8}
    if kind == "elastic_net":
        options["l1_ratio"] = rng.choice([0.01, 0.5, 0.99])
    if rng.random() < 0.3:
        options["weights"] = 10 ** rng.uniform(-2, 2, count)
    if kind != "linear" and rng.random() < 0.3:
        options["penalty_factors"] = rng.choice([0, 0.1, 1, 1, 1, 10], width)
    if kind in ("lasso", "elastic_net"):
        options["relax"] = rng.random() < 0.15
    point = rng.integers(-2, 3, width) * (rng.random(width) < rng.choice([0, 0.3, 1])) / units
    if rng.random() < 0.15:
        point, options["lower"] = np.abs(point), np.zeros(width)
    elif rng.random() < 0.3:
        options["lower"] = point - rng.choice([0, 1, np.inf, np.inf], width) / units
        options["upper"] = point + rng.choice([0, 1, np.inf, np.inf], width) / units
    if constrained:
        options["constraints"] = _constraints(rng, point, units)
    return x, y, options


def _design(rng):
    count, width = rng.choice([5, 20, 60, 200]), rng.choice([2, 4, 8, 20, 50, 280], p=[0.19] * 5 + [0.05])
    x, shape = chained(rng, count, width, rng.choice([0, 0.9, 0.999])), rng.integers(6)
    if shape == 0:
        x = (x > 0.5).astype(float)
    elif shape == 1:
        x[:, -1], x[:, width // 2] = x[:, 0], x[:, 0] - x[:, 1]
    elif shape == 2:
        x[:, 1] = 3
    y = x[:, :3] @ rng.normal(size=min(width, 3)) + rng.choice([0.01, 1]) * rng.normal(size=count)
    decades = rng.choice([0, 2, 6])
    units, y_unit = 10 ** rng.uniform(-decades, decades, width), 10 ** rng.uniform(-decades, decades)
    return x * units, y * y_unit, units / y_unit


def _constraints(rng, point, units):
    width, shape = len(point), rng.integers(4)
    count = rng.choice([1, 2, 5, 15])
    matrix = rng.integers(-2, 3, (count, width)) * (rng.random((count, width)) < max(3 / width, 0.2)) * 1.0
    if shape == 0:
        matrix[0] = 1
    elif shape == 1:
        matrix = np.diff(np.eye(width), axis=0)[:30]
    elif shape == 2:
        matrix = rng.normal(size=matrix.shape) * units
    if rng.random() < 0.3:
        matrix = np.vstack([matrix, 2 * matrix[0], matrix[0] + matrix[-1]])
    values, sides = matrix @ point, rng.choice([-1, 0, 1], len(matrix), p=[0.4, 0.2, 0.4])
    room = (np.abs(matrix) @ (1 / units)) * rng.choice([0, 0, 0.1], len(matrix)) * np.abs(sides)
    low, high = np.where(sides > 0, -np.inf, values - room), np.where(sides < 0, np.inf, values + room)
    return Constraints(matrix, low, high)
