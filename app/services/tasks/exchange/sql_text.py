"""Pieces of SQL that mean the same to SQLite, DuckDB and PostgreSQL."""

from collections.abc import Iterable, Sequence
from math import isfinite

from ....errors import Invalid, quote

# SQLite limits the depth of an expression, and each + in a row adds a level.
_TERMS_IN_A_ROW = 30
# DuckDB makes a join of a longer list, and that shuffles the rows of a large table.
_VALUES_IN_A_LIST = 4
DIGITS = "0123456789"
_SPACES = " \t\r\n"


class Steps:
    """Named expressions, each in the first of a chain of queries in which its operands are known."""

    def __init__(self, table: str) -> None:
        self._table = table
        self._steps: list[list[str]] = []
        self._depths: dict[str, int] = {}

    def define(self, stem: str, expression: str, *operands: str) -> str:
        """Without `operands`, the expression reads the table. Names are ours, so that none can clash."""
        name = f"{stem}{len(self._depths) + 1}"
        depth = self._depths[name] = max((self._depths[operand] + 1 for operand in operands), default=0)
        if depth == len(self._steps):
            self._steps.append([])
        self._steps[depth].append(f"{expression} AS {name}")
        return name

    def select(self, columns: Sequence[str]) -> str:
        """A query for these expressions of all that is defined."""
        queries, source = [], f"{self._table} AS t"
        for number, step in enumerate(self._steps, 1):
            # An engine would otherwise copy an expression to each use, which multiplies from step to step.
            how = "MATERIALIZED " * (number < len(self._steps))
            query = _select(step if number == 1 else ["*", *step], source)
            source = f"betahat_step{number}"
            queries.append(f"{source} AS {how}(\n{query}\n)")
        return "WITH " + ", ".join(queries) + "\n" + _select(columns, source)


def identifier(name: str) -> str:
    return _quoted(name, '"')


def column(name: str) -> str:
    """Without its table, SQLite would take the name of a column that is absent for a text."""
    return f"t.{identifier(name)}"


def text(value: str) -> str:
    return _quoted(value, "'")


def number(value: float) -> str:
    """DuckDB reads a float only where there is an exponent, and SQLite may misread fewer than 17 digits."""
    if not isfinite(value):
        return "NULL"
    digits = f"{value:.17g}"
    return digits if "e" in digits else f"{digits}e0"


def double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def trimmed(expression: str) -> str:
    return f"TRIM(CAST({expression} AS TEXT), {text(_SPACES)})"


def is_finite(expression: str) -> str:
    """The casts make SQLite compare numeric text as a number. Other text, like NaN, exceeds every number."""
    return f"{expression} BETWEEN {double('-1.797e308')} AND {double('1.797e308')}"


def among(expression: str, literals: Iterable[str]) -> str:
    values = list(literals)
    lists = (
        ", ".join(values[at : at + _VALUES_IN_A_LIST]) for at in range(0, len(values), _VALUES_IN_A_LIST)
    )
    return "(" + " OR ".join(f"{expression} IN ({each})" for each in lists) + ")"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", subject: str = "") -> str:
    clauses = [f"WHEN {condition} THEN {result}" for condition, result in branches]
    if not clauses:
        return otherwise
    words = ["CASE", subject, *clauses, "" if otherwise == "NULL" else f"ELSE {otherwise}", "END"]
    return ("\n      " if len(clauses) > 2 else " ").join(filter(None, words))


def total(terms: Sequence[str]) -> str:
    while len(terms) > _TERMS_IN_A_ROW:
        starts = range(0, len(terms), _TERMS_IN_A_ROW)
        terms = [f"({total(terms[start : start + _TERMS_IN_A_ROW])})" for start in starts]
    return "\n    + ".join(terms)


def _select(columns: Sequence[str], source: str) -> str:
    return "  SELECT\n    " + ",\n    ".join(columns) + f"\n  FROM {source}"


def _quoted(value: str, mark: str) -> str:
    if "\0" in value:
        raise Invalid("not_exportable", f"SQL cannot hold the NUL character in {quote(value)}. Rename it.")
    return mark + value.replace(mark, 2 * mark) + mark
