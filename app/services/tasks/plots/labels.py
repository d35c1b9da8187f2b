"""Numbers and names, short enough to read at a glance."""

from itertools import accumulate
from math import floor, isfinite, log10
from unicodedata import category, east_asian_width

# Controls, surrogates and non-characters, some of which XML forbids.
_UNDRAWABLE = {"Cc", "Cs", "Cn", "Zl", "Zp"}


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only where the number would be long."""
    if value is None or not isfinite(value):
        return "–"
    if value == 0:
        return "0"
    if 1e-4 <= abs(value) < 1e9:
        whole, _, decimals = f"{value:,.{max(digits - 1 - floor(log10(abs(value))), 0)}f}".partition(".")
        text = f"{whole}.{decimals}".rstrip("0").rstrip(".")
    else:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        text = f"{float(mantissa):.{digits}g}e{int(exponent)}"
    return text.replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def clipped(name: str, room: int) -> str:
    """One line as wide as `room` Latin letters at most. The middle goes, as a level is at the end."""
    name = "".join(" " if category(letter) in _UNDRAWABLE else letter for letter in name)
    if _fitting(name, room) == len(name):
        return name
    head, tail = _fitting(name, room // 2), _fitting(name[::-1], (room - 1) // 2)
    return f"{name[:head]}…{name[len(name) - tail :]}"


def _fitting(text: str, room: int) -> int:
    widths = (2 if east_asian_width(letter) in "WF" else 1 for letter in text[: room + 1])
    return sum(width <= room for width in accumulate(widths))
