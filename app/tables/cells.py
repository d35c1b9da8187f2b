"""What one cell of text holds: a gap, a number, a date or only text."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from enum import IntEnum
from math import nan
from typing import Literal

import numpy as np

from ..arrays import Floats, Mask

# None where the file leaves it open, so that 1,234 and 1.234 each have two readings.
DecimalMark = Literal[".", ","] | None


class Form(IntEnum):
    EMPTY = 0
    MARKER = 1
    NUMBER = 2
    MONEY = 3  # $1,200: a number, if the column has one currency
    EITHER_MARK = 4  # 1,234 when the decimal mark is open
    OTHER_MARK = 5  # 2,5 when the decimal mark is a point
    DECORATED = 6  # 12%, 3 kg, (200)
    DATE = 7
    DAY_FIRST = 8
    MONTH_FIRST = 9
    EITHER_FIRST = 10
    TEXT = 11


DATE_FORMS = (Form.DATE, Form.DAY_FIRST, Form.MONTH_FIRST, Form.EITHER_FIRST)

# The form, the number or the days since 1970, and for EITHER_FIRST the days when the month comes first.
Reading = tuple[Form, float, float]

SPACES = " \t\r\n\v\f\0\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\ufeff\u200b"
# C's printf may give NaN a sign and, on Windows, a suffix.
MARKERS = frozenset({"na", "n/a", "nan", "-nan", "+nan", "nan(ind)", "-nan(ind)", "null", "?", "#n/a"})
# Punctuation, Stata's .a to .z, a spreadsheet's errors, and the nulls of databases and languages.
NO_VALUE = re.compile(r"[-–—_.*#]+|\.[a-z]|#[A-Z/0]+[!?]|\\N|<NA>|None")
ZERO_PADDED = r"^\s*0[0-9]{3,}\s*$"
CURRENCY = re.compile("(?:US|[RCA])?[$€£¥₹₩₽]")

_TEXT = (Form.TEXT, nan, nan)
_INFINITIES = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity"))
_DIGIT = re.compile(r"\d")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_DIGITS = r"[+-]?[.,]?\d[\d.,' ]*"
_UNITS = "%|‰|°[CF]?|[kmμ]?g|lbs?|oz|[kcm]?m[23]?|ft|mi|mph|km/h|m[lL]|kWh?|ms|min|USD|EUR|GBP|CHF|kr|zł"
_DECORATED = re.compile(
    rf"\({_DIGITS}\)|{_DIGITS}(?:-|{_UNITS}| [hslLtV])|(?:USD|EUR|GBP|CHF) ?{_DIGITS}"
    rf"""|="{_DIGITS}"|'{_DIGITS}"""  # how exports keep a spreadsheet from converting a number
)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_DATES = [
    re.compile(pattern + _TIME, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        # 1.2.10 is a version, so a short year after points needs two digits for the day and the month.
        r"(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)(?P<day>\d\d?)([-/.])(?P<month>\d\d?)\2(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})\.?,?[-/ ]?(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.?[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[-/ ](?P<year>\d{4})",
    )
]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:|$)")
_EPOCH = datetime(1970, 1, 1)
_LONGEST = 1_100  # a float64 written out in full


def read_cell(cell: str, decimal: DecimalMark) -> Reading:
    text = _tidy(cell)
    if not _DIGIT.search(text):
        if text.lower() in _INFINITIES:
            return Form.NUMBER, float(text), nan
        return (Form.MARKER if text.lower() in MARKERS else Form.TEXT if text else Form.EMPTY), nan, nan
    if len(text) > _LONGEST:
        return _TEXT
    return _number(text, decimal) or _date(text) or _amount(text, decimal) or _TEXT


def marker_values(markers: Iterable[str]) -> list[float]:
    """Numeric markers of a missing value match by value: -200 is -200.0, and -999,9 is -999.9.

    A value that has passed through float32 matches too, where its many digits rule out a coincidence:
    -99.90000152587891 does for -99.9, but 100000000 does not for 99999999.
    """
    values = [value for form, value, _ in map(_read_marker, markers) if form == Form.NUMBER]
    with np.errstate(over="ignore"):
        widened = np.array(values, np.float32).tolist()
    return list(dict.fromkeys(values + [value for value in widened if float(f"{value:.9g}") != value]))


def find_markers(values: Floats, markers: list[float], source_dtype: str) -> Mask:
    """Mark the `values` that equal one of `marker_values` in the precision in which they were sent."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype(source_dtype, copy=False), np.array(markers, source_dtype))


def convert_compact_dates(values: Floats) -> Floats:
    """Convert numbers such as 20241231 to days since 1970, and any other to NaN."""
    is_candidate = (values >= 1e7) & (values < 1e8) & (values == np.floor(values))
    year_month, day = np.divmod(np.where(is_candidate, values, 0).astype(np.int64), 100)
    year, month = np.divmod(year_month, 100)
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    is_valid = is_candidate & (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months)
    return np.where(is_valid, dates.astype(np.int64), np.nan)


def _read_marker(text: str) -> Reading:
    reading = read_cell(text, ".")
    return read_cell(text, ",") if reading[0] == Form.OTHER_MARK else reading


def currencies(cells: Iterable[str]) -> list[str]:
    return sorted(set(CURRENCY.findall(" ".join(cells))))


def possible_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number."""
    text = CURRENCY.sub("", _tidy(cell[:_LONGEST])).strip()
    return "".join(mark for mark in ".," if _NUMBER[mark].fullmatch(text))


def _tidy(cell: str) -> str:
    text = cell.strip(SPACES)
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def _number(text: str, decimal: DecimalMark) -> Reading | None:
    if decimal and _NUMBER[decimal].fullmatch(text):
        return Form.NUMBER, float(text.translate(_TO_PLAIN[decimal])), nan
    values = {float(text.translate(_TO_PLAIN[mark])) for mark in ".," if _NUMBER[mark].fullmatch(text)}
    if not values:
        return None
    if decimal:
        return Form.OTHER_MARK, nan, nan
    return (Form.NUMBER, values.pop(), nan) if len(values) == 1 else (Form.EITHER_MARK, nan, nan)


def _amount(text: str, decimal: DecimalMark) -> Reading | None:
    bare, signs = CURRENCY.subn("", text)
    if signs == 1 and (number := _number(bare.strip(), decimal)):
        return (Form.MONEY, number[1], nan) if number[0] == Form.NUMBER else number
    return (Form.DECORATED, nan, nan) if _DECORATED.fullmatch(bare.strip()) else None


def _date(text: str) -> Reading | None:
    try:
        if _ISO_DATE.match(text):
            moment = datetime.fromisoformat(text)
            since = moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)
            return Form.DATE, _days(since), nan
    except ValueError:
        pass  # The patterns below take more spellings of the time, and are five times slower.
    parts = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if not parts or int(parts["hour"] or 0) > 24:
        return None
    year, day, clock = int(parts["year"]), int(parts["day"]), _clock(parts)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"].lower(), 0)
    days = _days_to(year, month, day, clock)
    if parts.re is not _DATES[1] or day == month:
        return None if days is None else (Form.DATE, days, nan)
    swapped = _days_to(year, day, month, clock)
    if days is None:
        return None if swapped is None else (Form.MONTH_FIRST, swapped, nan)
    return (Form.DAY_FIRST, days, nan) if swapped is None else (Form.EITHER_FIRST, days, swapped)


def _clock(parts: re.Match[str]) -> timedelta:
    """The time since the date's midnight in UTC."""
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    second = float((parts["second"] or "0").replace(",", "."))
    zone = timedelta(hours=int(parts["zone_hour"] or 0), minutes=int(parts["zone_minute"] or 0))
    local = timedelta(hours=hour, minutes=int(parts["minute"] or 0), seconds=second)
    return local + zone if parts["sign"] == "-" else local - zone


def _days_to(year: int, month: int, day: int, clock: timedelta) -> float | None:
    try:
        return _days(date(year, month, day) - _EPOCH.date() + clock)
    except ValueError:
        return None


def _days(since: timedelta) -> float:
    return since.days + (since.seconds * 10**6 + since.microseconds) / (86_400 * 10**6)
