"""Models that use each part of an encoding, with rows that the server takes and rows that it refuses."""

from dataclasses import dataclass
from math import inf

import numpy as np

HOSTILE_NAME = "x\"; DROP TABLE input; -- 'é' $1 %s ?"
HOSTILE_LEVELS = ["O'Brien", "'); DROP TABLE input; --", 'a"b\\', "100%", "é\nè", "NULL", "/* ?", "01", "1"]
DERIVED = [
    {"name": "log a", "op": "log", "of": ["a"]},
    {"name": "root", "op": "power", "of": ["b"], "degree": 0.5},
    {"name": "inverse", "op": "power", "of": ["k"], "degree": -1},
    {"name": "share", "op": "ratio", "of": ["k", "m"]},
    {"name": "both", "op": "product", "of": ["log a", "share", "k"]},
    {"name": "one", "op": "power", "of": ["a"], "degree": 0},
]


@dataclass
class Case:
    training: list
    spec: dict
    # Each changes the first training row into one more row to predict.
    changes: list

    @property
    def rows(self):
        return self.training[:12] + [self.training[0] | change for change in self.changes]


def records(count=60, **columns):
    """A column is a list to cycle through, or a function of a generator."""
    rng = np.random.default_rng(0)
    columns = {"y": positive} | columns
    return [
        {name: each(rng) if callable(each) else each[row % len(each)] for name, each in columns.items()}
        for row in range(count)
    ]


def positive(rng):
    return rng.uniform(1, 9)


def whole(rng):
    return int(rng.integers(1, 9))


def date(pattern):
    def written(rng):
        return (np.datetime64("1960-01-01") + rng.integers(30_000)).item().strftime(pattern)

    return written


def each(name, *values):
    return [{name: value} for value in values]


def _chain(length):
    links = [{"name": "d0", "op": "ratio", "of": ["a", "b"]}]
    return links + [
        {"name": f"d{place + 1}", "op": "ratio", "of": [f"d{place}"] * 2} for place in range(length)
    ]


_MIXED = records(a=positive, c=["n", "s", "é"], b=whole, flag=[True, False], grade=[1, 2, 30, 2.5, 1, 2, 30])
_ODD = [
    *each("a", None, inf, -200.0, 1e300),
    *each("b", None, -200),
    *each("c", "w", "", None, "-", "N", "e\u0301"),
    *each("flag", None),
    *each("grade", None, 3.0, 300.0, -200.0),
]
_GAPPED = [*_MIXED, _MIXED[0] | {"a": None, "c": None}, _MIXED[1] | {"b": -200}]
_LEVELS = {"categorical": ["grade"]}
_MARKERS = {"na_values": [-200, "-"]} | _LEVELS
_OPERANDS = records(a=positive, b=positive, k=whole, m=whole)
_DOMAIN = [
    *each("a", 0.0, -1.0, None, inf),
    *each("b", -1.0, 0.0, None),
    *each("k", 0, -2, None),
    *each("m", 0, None),
]
_DATES = each(
    "day",
    *("2024-02-29", "2023-02-29", "1900-02-29", "2000-02-29", "2024-13-01", "2024-12-31", "2024-04-31"),
    *("0001-01-01", "0000-01-01", "2024-01-00", "2024-03-01 06:30", "2024-03-01T23:59:59.25Z"),
    *("2024-03-01 01:00:00-05:30", "2024-03-01 01:00:00+02", "2024-03-01 25:00", "2024-03-01x", "20x4-01-01"),
    *("soon", "", "NA", None),
)

CASES = {
    "numbers": Case(records(a=positive, b=whole), {}, [*each("a", None, inf, -inf), {"b": 2**60}]),
    "all zero": Case(records(a=positive, b=whole), {"kind": "lasso", "alpha": 1e3}, each("a", None)),
    "no intercept": Case(_MIXED, {"fit_intercept": False}, _ODD),
    "categories": Case(_MIXED, {"reference": {"c": "s"}} | _MARKERS, _ODD),
    "only a category": Case(_MIXED, {"features": ["c"]}, _ODD),
    "average": Case(_MIXED, {"kind": "ridge", "unseen": "average"} | _MARKERS, _ODD),
    "impute": Case(_GAPPED, {"missing": "impute"} | _MARKERS, _ODD),
    "impute and average": Case(
        _GAPPED, {"kind": "lasso", "alpha": 0.01, "missing": "impute", "unseen": "average"} | _MARKERS, _ODD
    ),
    "derived": Case(_OPERANDS, {"derived": DERIVED}, _DOMAIN),
    "derived, imputed": Case(_OPERANDS, {"derived": DERIVED, "missing": "impute"}, _DOMAIN),
    "derived, not terms": Case(
        _OPERANDS, {"derived": DERIVED, "exclude": ["b", "root", "m", "share"]}, _DOMAIN
    ),
    "long chain": Case(_OPERANDS, {"derived": _chain(40), "missing": "impute"}, _DOMAIN),
    "log targets": Case(
        records(a=positive, c=["n", "s"], z=positive),
        {"target": ["y", "z"], "target_transform": "log"},
        each("a", 1e6, -1e6, 300.0, None),
    ),
    "dates": Case(records(day=date("%Y-%m-%d"), a=positive), {"features": ["day", "a"]}, _DATES),
    "dates, imputed": Case(records(day=date("%Y-%m-%d")), {"features": ["day"], "missing": "impute"}, _DATES),
    "day first": Case(
        records(day=date("%d/%m/%Y")),
        {"features": ["day"]},
        each("day", "01.02.2024 12:00", "12/31/2024", "2024-02-01"),
    ),
    "month first": Case(records(day=date("%m/%d/%Y")), {"features": ["day"]}, each("day", "01/02/2024")),
    "timestamps": Case(
        [{"t": 1.7e12 + 1000 * k, "y": 5 + 2 * k} for k in range(6)], {}, [{"t": 1.7e12 + 0.25}]
    ),
    "hostile": Case(
        records(**{HOSTILE_NAME: positive, "select": HOSTILE_LEVELS, "number1": whole, "predictions": whole}),
        {"categorical": ["select"]},
        each("select", "' OR 1=1 --", "001", "100"),
    ),
    "wide": Case(
        records(6, **{f"x{place}": positive for place in range(1_050)}), {"kind": "ridge", "alpha": 1}, []
    ),
    "many levels": Case(
        records(2_100, c=[f"level {place}" for place in range(2_100)]),
        {"kind": "lasso", "alpha": 0.0015, "categorical": ["c"]},
        each("c", "level 2099"),
    ),
}
