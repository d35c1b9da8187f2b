import json

import numpy as np
import pytest

from tests.regression.support import fit_arrays, table_of

# The correct digits of the worst coefficient, when the float64 input is solved in exact arithmetic.
ATTAINABLE = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}


def digits(actual, certified):
    certified = np.array([value for value in certified if value is not None], float)
    errors = np.abs(actual - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(errors.max(), 1e-15))


def solve_set(folder, name):
    certified = json.loads((folder / "nist" / "certified.json").read_text())[name]
    data = np.loadtxt(folder / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    x = data[:, 1:] if name == "Longley" else data[:, 1:] ** np.arange(1, certified["degree"] + 1)
    model = fit_arrays(x, data[:, 0], fit_intercept=certified["fit_intercept"])
    return table_of(model), certified


@pytest.mark.parametrize("name", ATTAINABLE)
def test_certified_values(reference_data, name):
    table, certified = solve_set(reference_data, name)
    assert (
        digits(table.estimate, [certified["intercept"], *certified["coefficients"]]) >= ATTAINABLE[name] - 1
    )
    wanted = 6 if name == "Filip" else 9
    assert digits(table.se, [certified["intercept_se"], *certified["standard_errors"]]) >= wanted
    assert digits([table.residual_sd, table.r2], [certified["residual_sd"], certified["r2"]]) >= wanted
