"""Where the table lies among the rows of a CSV file or a sheet: titles, headings and empty rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import Invalid, Unreadable
from ..cells import SPACES, Form, read_cell
from ..header import Header
from ..table import ReadOptions, default_names

SAMPLE_ROWS = 40
Row = Sequence[str]

_SAMPLE_COLUMNS = 200
_PLAIN_NUMBER = re.compile(r"-?\d++\.?\d*+")
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    named: bool
    first_row: int  # the first row of data, as a place in the sample

    def header(self, kept: Sequence[int]) -> Header:
        return Header(tuple(self.names[place] for place in kept), self.named)


def heading(name: str) -> str:
    text = name.strip(SPACES)
    return "" if _SAVED_INDEX.fullmatch(text) else text


def is_empty(row: Iterable[str]) -> bool:
    return not any(cell.strip(SPACES) for cell in row)


def find_layout(rows: Sequence[Row], options: ReadOptions) -> Layout:
    """From the first rows of a file, none of them empty."""
    if not rows:
        raise Unreadable("empty_file", "The file is empty. Send one with a row of headings and rows of data.")
    if options.header is None:
        # The ends of a wide row say enough, and the target is often the last column.
        ends = [
            [*row[: _SAMPLE_COLUMNS - 10], *row[-10:]] if len(row) > _SAMPLE_COLUMNS else row for row in rows
        ]
        place, named = _find_first_row(ends)
        first, expected = [cell.strip(SPACES) for cell in rows[place]], options.expected.names
        named = named or (bool(expected) and set(first).issuperset(expected))
        if not named and len(first) > 2 and first == list(map(str, range(len(first)))):
            raise Invalid(
                "ambiguous_header",
                "The first row is 0, 1, 2, …, which may be data or the headings that pandas gives. Set "
                "`header` to true or false.",
            )
    else:
        place, named = 0, options.header
    if not named:
        return Layout(list(default_names(len(rows[place]))), False, place)
    return Layout([heading(cell) for cell in rows[place]], True, place + 1)


def _find_first_row(rows: Sequence[Row]) -> tuple[int, bool]:
    """The table's first row, and whether it holds headings.

    The headings are the fullest row of text above the first row of values. Failing such a row, they are the
    first row if that has text above numbers, or counts years.
    """
    later = [_sorts(row) for row in rows[len(rows) // 2 :][-4:]]
    width = max(map(len, later))
    columns = ["".join(row[column : column + 1] for row in later) for column in range(width)]
    valued = [column for column, sorts in enumerate(columns) if sorts.count("v") > sorts.count("t")]
    half = sum(bool(sorts.strip()) for sorts in columns) / 2

    # Lines such as "Date;01.02.2024" may stand above headings that are wider.
    for place, sorts in enumerate(map(_sorts, rows)):
        if len(sorts) >= width and " " not in sorts:
            if valued and set(sorts) == {"t"} and any("v" in _sorts(row) for row in rows[:place]):
                return place, True
            break

    fullest, place = (0, 0), 0
    for place, row in enumerate(rows):
        sorts = _sorts(row)
        # The heading of a saved index is empty, and R leaves it out.
        filled = len(sorts) - sorts[1:].count(" ") + (len(sorts) == width - 1 > 1)
        if "v" in sorts and filled > half and len(sorts) >= width - 1 and not _is_comment(row, rows[-1]):
            break
        if "v" not in sorts and "t" in sorts and not _is_comment(row, rows[-1]):
            fullest = max(fullest, (filled, -place))
            if filled >= width:
                break
    else:
        place = 0
    if fullest[0] > half:
        place = -fullest[1]
    elif not _is_heading(rows[place], rows[place + 1 : place + 4], valued):
        place = next((place for place, row in enumerate(rows) if not _is_comment(row, rows[-1])), 0)
        return place, "v" not in _sorts(rows[place]) and "t" in _sorts(rows[place])
    return place, True


def columns_in_use(layout: Layout, has_cells: Callable[[int], bool]) -> list[int]:
    """All but those that have neither a heading nor a cell."""
    return [place for place, name in enumerate(layout.names) if name or has_cells(place)]


def _sorts(row: Row) -> str:
    """A letter for each cell: v for a number or a date, t for text, m for a marker, a space for none."""
    return "".join("v" if _PLAIN_NUMBER.fullmatch(cell) else _sort(cell) for cell in row)


def _sort(cell: str) -> str:
    form, value, _ = read_cell(cell, None)
    if form == Form.TEXT or abs(value) == np.inf:  # a column may be called inf
        return "t"
    return {Form.EMPTY: " ", Form.MARKER: "m"}.get(form, "v")


def _is_comment(row: Row, data: Row) -> bool:
    return row[0].startswith(("#", "```", "sep=")) and len(row) < len(data) + (row[0] == "sep=")


def _is_heading(row: Row, below: Sequence[Row], valued: Sequence[int]) -> bool:
    """Whether a row that holds numbers heads the rows below it."""
    sorts = _sorts(row)
    if any(sorts[column : column + 1] == "t" for column in valued):
        return True
    places = [column for column, sort in enumerate(sorts) if sort == "v"]
    headings = _whole_numbers(row, places)
    if not below or len(headings) < max(len(places), 2) or len(set(np.diff(headings))) > 1:
        return False
    under = [number for other in below for number in _whole_numbers(other, places)]
    years = range(1800, 2200)
    if headings[0] in years and headings[0] != headings[1] and not any(number in years for number in under):
        return True
    return headings[0] < headings[1] and not under and (headings[:2] == [0, 1] or len(places) < len(sorts))


def _whole_numbers(row: Row, places: Sequence[int]) -> list[int]:
    cells = (row[place].strip() for place in places if place < len(row))
    return [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
