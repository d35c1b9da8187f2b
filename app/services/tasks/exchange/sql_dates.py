"""Days since 1970, by arithmetic on a date's text, as the engines have no date function in common."""

from ....tables.table import DateOrder
from .sql_text import DIGITS, Steps, among, case, double, text

_CLOCKS = ["", "00:00", "00:00:00", *(f"00:00:00.{'0' * digits}" for digits in range(1, 10))]
_ZONES = ["", "Z", "+00", "-00", "+00:00", "-00:00"]


def days_of(steps: Steps, cell: str | None, date_text: str, order: DateOrder | None) -> str:
    """Defines the days of `date_text`, the text of `cell`. They are NULL unless it is a known form."""
    iso = convert_to_iso(steps, cell, date_text, order)
    clock_and_zone = f"SUBSTR({iso}, 12)"
    zone = steps.define("zone", f"LTRIM({clock_and_zone}, '{DIGITS}:.')", iso)
    shape = steps.define("shape", _shape(iso), iso)
    clock_length = f"LENGTH({clock_and_zone}) - LENGTH({zone})"
    is_known = " AND ".join(
        [
            among(f"SUBSTR({shape}, 1, 11)", map(text, ("0000-00-00", "0000-00-00 ", "0000-00-00T"))),
            among(f"SUBSTR({shape}, 12, {clock_length})", map(text, _CLOCKS)),
            among(f"SUBSTR({shape}, 12 + {clock_length})", map(text, _ZONES)),
        ]
    )
    known = steps.define("known", case([(is_known, iso)]), shape, zone)
    clock = f"SUBSTR({known}, 12, {clock_length})"
    offset = f"SUBSTR({known}, 12 + {clock_length})"

    def field(stem: str, digits: str) -> str:
        """A field that is left out is zero."""
        return steps.define(stem, double(f"'0' || SUBSTR({digits})"), known)

    year, month = field("year", f"{known}, 1, 4"), field("month", f"{known}, 6, 2")
    day, hour = field("day", f"{known}, 9, 2"), field("hour", f"{clock}, 1, 2")
    minute, second = field("minute", f"{clock}, 4, 2"), field("second", f"{clock}, 7")
    zone_hour, zone_minute = field("zone_hour", f"{offset}, 2, 2"), field("zone_minute", f"{offset}, 5, 2")
    first, following = _month_start(year, month), _month_start(year, f"({month} + 1)")
    is_real = (
        f"{year} >= 1 AND {month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {following} - {first} "
        f"AND {hour} < 24 AND {minute} < 60 AND {second} < 60"
    )
    sign = case([(f"{zone} LIKE '-%'", "-1")], "1")
    seconds = f"3600 * {hour} + 60 * {minute} + {second} - {sign} * (3600 * {zone_hour} + 60 * {zone_minute})"
    return steps.define("days", case([(is_real, f"{first} + {day} - 1 + ({seconds}) / 86400")]), year)


def convert_to_iso(steps: Steps, cell: str | None, date_text: str, order: DateOrder | None) -> str:
    """Define `date_text`, the text of `cell`, with its date as YYYY-MM-DD. `order` applies to text columns.

    PostgreSQL prints a date in the session's DateStyle. A known date that is coerced to the column's type
    is printed likewise, which shows the order. In a text column it stays as it is. A column of numbers
    rejects that coercion, so its `cell` is None.
    """
    is_compact = f"LENGTH({date_text}) = 8 AND LTRIM({date_text}, '{DIGITS}') = ''"
    branches, operands = [(is_compact, _reorder(date_text, (1, 5, 7), 9))], [date_text]
    if cell is not None:
        probe = steps.define(
            "style", f"SUBSTR(CAST(COALESCE(NULLIF({cell}, {cell}), '2001-02-03') AS TEXT), 1, 2)"
        )
        has_order = " OR ".join(f"{date_text} LIKE '__{mark}__{mark}____%'" for mark in "/.-")
        day_first, month_first = _reorder(date_text, (7, 4, 1), 11), _reorder(date_text, (7, 1, 4), 11)
        by_order = {"dmy": day_first, "mdy": month_first, None: date_text}[order]
        branches.append(
            (has_order, case([("'03'", day_first), ("'02'", month_first)], by_order, subject=probe))
        )
        operands.append(probe)
    return steps.define("iso", f"REPLACE({case(branches, date_text)}, ' UTC', 'Z')", *operands)


def _reorder(date_text: str, starts: tuple[int, int, int], time_start: int) -> str:
    """Join the year, month and day that begin at the positions `starts`, and append the time."""
    parts = [
        f"SUBSTR({date_text}, {start}, {length})" for start, length in zip(starts, (4, 2, 2), strict=True)
    ]
    return " || '-' || ".join(parts) + f" || SUBSTR({date_text}, {time_start})"


def _shape(date_text: str) -> str:
    """The text with 0 for every digit."""
    for digit in DIGITS[1:]:
        date_text = f"REPLACE({date_text}, '{digit}', '0')"
    return date_text


def _month_start(year: str, month: str) -> str:
    """Counted from March, a year ends with its leap day, and month m starts on day ⌊(153 m + 2) / 5⌋."""
    carry = f"FLOOR(({month} - 3) / 12)"
    years, months = f"({year} + {carry})", f"({month} - 3 - 12 * {carry})"
    leap_days = f"FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
    return f"(365 * {years} + {leap_days} + FLOOR((153 * {months} + 2) / 5) - 719468)"
