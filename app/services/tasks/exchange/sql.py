"""A model as one SELECT. A row that the server would refuse gives NULL."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ....arrays import Floats
from ....errors import Invalid, quote
from ....limits import MAX_COLUMNS
from ....schemas.encoding import Category
from ....schemas.exchange import ExportQuery
from ....schemas.spec import Derived
from ....tables.cells import MARKERS, Form, marker_values, read_cell
from ...predictor import Predictor
from .levels import WHOLE, Lookup, lookup_of
from .sql_dates import convert_to_iso, days_of
from .sql_text import (
    DIGITS,
    Steps,
    among,
    case,
    column,
    double,
    identifier,
    is_finite,
    number,
    text,
    total,
    trimmed,
)

# Beyond these, exp leaves float64, at which PostgreSQL stops the query.
_LEAST_LOG, _GREATEST_LOG = -745.0, 709.78
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d( [\d:.]+)?").fullmatch


def select_of(predictor: Predictor, query: ExportQuery) -> str:
    encoding = predictor.encoding
    _check_inputs(encoding.inputs)
    steps = Steps(".".join(identifier(name) for name in (query.table_schema, query.table) if name))
    keys = {steps.define("key", column(query.key)): query.key} if query.key else {}
    sums = {f"sum{place}": linear for place, linear in enumerate(_Rows(steps, predictor).sums(), 1)}
    inner = steps.select([*keys, *(f"{linear} AS {name}" for name, linear in sums.items())])

    is_usable = " AND ".join(
        is_finite(name) + f" AND {name} < {number(_GREATEST_LOG)}" * bool(encoding.target_transform)
        for name in sums
    )
    columns = [f"{name} AS {identifier(key)}" for name, key in keys.items()]
    for name, target in zip(sums, encoding.targets, strict=True):
        if encoding.target_transform:
            name = case([(f"{name} < {number(_LEAST_LOG)}", "0")], f"EXP({name})")
        heading = "prediction" if len(sums) == 1 else f"prediction:{target}"
        columns.append(f"{case([(is_usable, name)])} AS {identifier(heading)}")
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM (\n{inner}\n) AS betahat_sums\n"


class _Rows:
    """The inputs and derived features. Each number is NULL both where it has a gap and where it is wrong."""

    def __init__(self, steps: Steps, predictor: Predictor) -> None:
        self.steps, self.predictor, self.encoding = steps, predictor, predictor.encoding
        values = marker_values(self.encoding.na_values)
        self.markers = [number(value) for value in values if abs(value) < float("inf")]
        # Integers such as 99999999, whose float32 value is too round to be a marker in every column.
        self.rounded_markers = [
            int(value)
            for value in values
            if value.is_integer() and abs(value) < 2**63 and float(np.float32(value)) not in values
        ]
        self.terms = set(self.encoding.terms)
        self.numbers: dict[str, str] = {}
        # Conditions on the table's columns, and on ours, under which the server refuses a row.
        self.wrong_cells: list[str] = []
        self.refusals: list[str] = []
        for name in predictor.encoder.numeric_inputs:
            self.numbers[name] = self._date(name) if name in self.encoding.dates else self._number(name)
        for derived in self.encoding.derived:
            self.numbers[derived.name] = self._derived(derived)
        if self.wrong_cells:
            wrong = steps.define("wrong", case([(condition, "1") for condition in self.wrong_cells], "0"))
            self.refusals.append(f"{wrong} = 1")
        self.levels = [self._level(category) for category in self.encoding.categories]

    def sums(self) -> Iterator[str]:
        """The linear prediction of each target."""
        predictor, fills, origins = self.predictor, self.predictor.encoder.fills, self.predictor.origins
        values = []
        for place, name in enumerate(predictor.encoder.numeric_terms):
            value = self.numbers[name]
            if fills is not None:
                value = f"COALESCE({value}, {number(fills[place])})"
            if origins is not None and origins[place]:
                value = f"({value} - {number(origins[place])})"
            values.append(value)
        for target, (slopes, offset) in enumerate(zip(predictor.slopes, predictor.offsets, strict=True)):
            terms = [f"{number(slope)} * {value}" for slope, value in zip(slopes, values, strict=True)]
            terms += [
                _effect(level, lookup, effects[:, target])
                for (level, lookup), effects in zip(self.levels, predictor.effects, strict=True)
            ]
            linear = total([*terms, double(number(offset))])
            yield case([(condition, "NULL") for condition in self.refusals], linear)

    def _number(self, name: str) -> str:
        cell = column(name)
        if self._may_hide_null(name):
            self.wrong_cells.append(f"NOT ({is_finite(cell)}) AND NOT ({self._is_gap(trimmed(cell))})")
        value = double(cell)
        if self.markers:
            # Coerced to the column's type, a marker is rounded as the column's values were.
            coerced = [double(f"COALESCE(NULLIF({cell}, {cell}), {each})") for each in self.rounded_markers]
            value = case([(among(value, self.markers + coerced), "NULL")], value)
        return self.steps.define("number", case([(is_finite(cell), value)]))

    def _date(self, name: str) -> str:
        cell = trimmed(column(name))
        written = self.steps.define("text", case([(self._is_gap(cell), "NULL")], cell))
        typed_cell = None if name in self.encoding.compact_dates else column(name)
        days = days_of(self.steps, typed_cell, written, self.encoding.dates[name])
        self.refusals.append(f"{days} IS NULL AND {written} IS NOT NULL")
        return days

    def _derived(self, derived: Derived) -> str:
        operands = [self.numbers[name] for name in derived.of]
        value = self.steps.define("derived", _operation(derived, operands), *operands)
        if self._may_hide_null(derived.name):
            present = " AND ".join(f"{operand} IS NOT NULL" for operand in dict.fromkeys(operands))
            self.refusals.append(f"{present} AND ({value} IS NULL OR NOT ({is_finite(value)}))")
        return value

    def _level(self, category: Category) -> tuple[str, Lookup]:
        lookup = lookup_of(category, self.encoding)
        if {"0", "1"}.isdisjoint(lookup.codes):
            # SQLite stores booleans as numbers.
            truths = {"0": "false", "1": "true"}.items()
            lookup.codes.update({digit: lookup.codes[word] for digit, word in truths if word in lookup.codes})
        if all(read_cell(level, ".")[0] == Form.NUMBER for level in category.levels if level):
            # The column may be of floats, where NaN is a gap and not a new level.
            lookup.codes.update(
                {nan: lookup.codes[""] for nan in ("nan", "NaN") if nan != category.reference}
            )
        spaced = f"REPLACE(CAST({column(category.name)} AS TEXT), '\N{NO-BREAK SPACE}', ' ')"
        level = f"COALESCE({trimmed(spaced)}, '')"
        level = self.steps.define("level", level)
        if all(map(_ISO_DATE, filter(None, category.codes))) and any(category.codes):
            level = convert_to_iso(self.steps, column(category.name), level, None)
        if any(map(WHOLE, lookup.codes)):
            level = self.steps.define("level", _without_zero_fraction(level), level)
        return level, lookup

    def _may_hide_null(self, name: str) -> bool:
        """Whether the sum can be a number though this is not."""
        return self.encoding.fills is not None or name not in self.terms

    def _is_gap(self, written: str) -> str:
        usual = among(f"LOWER({written})", map(text, ["", *sorted(MARKERS)]))
        own = self.encoding.na_values
        return f"{usual} OR {among(written, map(text, own))}" if own else usual


def _without_zero_fraction(level: str) -> str:
    """A decimal column writes 3 as 3.00."""
    bare = f"RTRIM({level}, '0')"
    is_whole = (
        f"{level} <> {bare} AND {bare} <> '-.' AND LTRIM({bare}, '-{DIGITS}') = '.' "
        f"AND LTRIM(SUBSTR({bare}, 2), '{DIGITS}') = '.'"
    )
    return case([(is_whole, f"RTRIM({bare}, '.')")], level)


def _operation(derived: Derived, operands: list[str]) -> str:
    """NULL outside the domain, where some engines would stop the query."""
    first, degree = operands[0], derived.degree or 0.0
    if derived.op == "log":
        return case([(f"{first} > 0", f"LN({first})")])
    if derived.op == "ratio":
        return f"{first} / NULLIF({operands[1]}, 0)"
    if derived.op == "product":
        return " * ".join(operands)
    outside = [f"{first} < 0"] * bool(degree % 1) + [f"{first} = 0"] * (degree < 0)
    return case([(condition, "NULL") for condition in outside], f"POWER({first}, {number(degree)})")


def _effect(level: str, lookup: Lookup, effects: Floats) -> str:
    def literal(code: int | None) -> str:
        return "NULL" if code is None else number(effects[code])

    branches = [(text(spelling), literal(code)) for spelling, code in lookup.codes.items()]
    # Every engine's LOWER covers ASCII, so spellings that differ only there need one branch.
    caseless = {
        spelling.encode().lower(): (f"LOWER({text(spelling)})", literal(code))
        for spelling, code in lookup.caseless_codes.items()
        if spelling.lower() != spelling.upper() or spelling not in lookup.codes
    }
    return case(
        branches, case(caseless.values(), literal(lookup.unseen), subject=f"LOWER({level})"), subject=level
    )


def _check_inputs(names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise Invalid(
            "not_exportable",
            f"The model reads {len(names):,} columns, and SQL is limited to {MAX_COLUMNS:,}. Export as onnx.",
        )
    ((name, count),) = Counter(name.encode().lower() for name in names).most_common(1)
    if count > 1:
        raise Invalid(
            "not_exportable",
            f"Two columns are called {quote(name.decode())} but for their case, and SQL would read one for "
            "both. Rename one, and fit again.",
        )
