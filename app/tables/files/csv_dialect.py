"""What the first lines of a CSV file say: its delimiter, its headings and which columns hold numbers."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ...errors import Invalid, Unreadable, listing
from ..table import ReadOptions
from .file_bytes import check_columns
from .layout import SAMPLE_ROWS, Layout, Row, find_layout, is_empty
from .text import after_last_line

_DELIMITERS = ",;\t|"
_LINE = re.compile(rb"[^\r\n]*+[\r\n]+|[^\r\n]+")  # with the empty lines after it
_SAMPLE_CELLS = 20_000
_WITH_DECIMAL_COMMA = re.compile(r" *-?[\d.]++(?:,\d++)? *")
# Not 007 or a twenty-digit key, whose spelling may matter when a stored column is later made a category.
_FLOAT = re.compile(
    r" *+(?:[+-]?(?!0\d|\d{16,}+ *+$)(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][+-]?\d+)? *)?", re.ASCII
)
_INTEGER = re.compile(r" *+-?\d*+ *+", re.ASCII)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    layout: Layout
    sample: list[Row]  # the first rows of data
    text_columns: set[int]
    # Those that start with long integers, and may be codes whose leading zeros come later.
    code_columns: set[int]
    spaced_quotes: bool  # 1, "a" and not 1,"a"
    start: int  # of the first row of data that is not empty, in bytes
    after_headings: int


def find_delimiter(data: bytes, options: ReadOptions) -> str:
    if (given := options.delimiter) is not None:
        delimiter = "\t" if given.lower() in ("\\t", "tab") else given
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise Invalid(
                "bad_delimiter", '`delimiter` is one ASCII character, such as "," or ";", or "tab".'
            )
        return delimiter
    found = islice(_LINE.finditer(data), SAMPLE_ROWS)
    lines = [line[0][:400].decode(errors="ignore").rstrip("\r\n") for line in found]
    sample = "\n".join(lines).replace("\0", "")
    present = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if present == [","] and _is_one_column(lines, options):
        return ";"
    if len(present) < 2:
        return present[0] if present else ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, present)
    # The library favours more cells, and so cuts "mass, kg;height, m" and "1,5;2,5" at their commas.
    rivals = [other for other in present if other != "," and all(other in line for line in lines if line)]
    if dialect is None or (dialect.delimiter == "," and rivals):
        raise Invalid(
            "ambiguous_delimiter", f"Any of {listing(present)} may separate the cells. Give `delimiter`."
        )
    return dialect.delimiter or present[0]


def _is_one_column(lines: Sequence[str], options: ReadOptions) -> bool:
    """Whether lines such as 1,5 are one number each, as a spreadsheet saves a lone column."""
    first, *others = filter(None, lines)
    expected = options.expected.decimal_comma and len(options.expected.names) == 1
    if options.decimal == "." or not (options.decimal or expected):
        return False
    if not all(map(_WITH_DECIMAL_COMMA.fullmatch, others if "," not in first else [first, *others])):
        return False
    if "," in first and not options.decimal:
        raise Invalid(
            "ambiguous_delimiter",
            'A line such as 1,5 may be one number or two. Give `decimal` or `delimiter` as ",".',
        )
    return True


def find_dialect(block: bytes, delimiter: str, options: ReadOptions) -> Dialect:
    rows: list[Row] = []
    starts, ends = [], [0]
    for row, start, end in _rows(block, delimiter):
        starts.append(start)
        ends.append(end)
        if len(rows) == SAMPLE_ROWS or (len(rows) >= 8 and len(rows) * len(rows[-1]) > _SAMPLE_CELLS):
            break
        rows.append(row)
    starts.append(len(block))
    layout = find_layout(rows, options)
    data = rows[layout.first_row :][: max(_SAMPLE_CELLS // len(layout.names), 1)]
    if layout.named and not block.startswith(b'"', starts[layout.first_row - 1]):
        layout = _without_comment_mark(layout, data)
    layout = _fit_to_rows(layout, data, block[starts[layout.first_row] :][:1] == b'"')
    columns = list(zip(*(row for row in data[:12] if len(row) == len(layout.names)), strict=True))
    code_columns = {index for index, cells in enumerate(columns) if _may_be_codes(cells)}
    text_columns = {place for place, cells in enumerate(columns) if not all(map(_FLOAT.fullmatch, cells))}
    sample = block[: starts[len(rows)]]
    spaced_quotes = b' "' in sample and without_spaces_before_quotes(sample, delimiter) != sample
    places = (starts[layout.first_row], ends[layout.first_row])
    whole = [row for row in rows[layout.first_row :] if len(row) == len(layout.names)]
    return Dialect(delimiter, layout, whole, text_columns, code_columns, spaced_quotes, *places)


def _may_be_codes(cells: Sequence[str]) -> bool:
    longest = max(len(cell.strip(" -")) for cell in cells)
    return (longest == 0 or longest >= 4) and all(map(_INTEGER.fullmatch, cells))


def without_spaces_before_quotes(data: bytes, delimiter: str) -> bytes:
    """Arrow sees a quote only as the first character of a cell."""
    quoted_cell = rf'(?<![^{re.escape(delimiter)}\r\n]) *+("(?:[^"]++|"")*+")'
    return re.sub(quoted_cell.encode(), rb"\1", data)


def open_quote(data: bytes, end: int, delimiter: str) -> int | None:
    """Where the quote opens that is still open at `end`, if there is one.

    Doubled quotes change nothing. Of the others, one that does not start a cell leaves every quote closed,
    whether it ends a cell or stands for inches, and those that start a cell open and close in turn.
    """
    last = data.rfind(b'"', 0, end)
    if last < 0:
        return None
    # So nothing before the last closing quote matters, and that is usually in the last line with a quote.
    for start in (after_last_line(data, last), 0):
        characters = np.frombuffer(data, np.uint8)[start : last + 1]
        quotes = np.flatnonzero(characters == ord('"'))
        runs = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
        odd = quotes[runs[np.diff(runs, append=len(quotes)) % 2 == 1]]
        starts_cell = np.isin(characters[odd - 1], list(f"{delimiter}\r\n".encode())) | (odd == 0)
        if not starts_cell.all():
            break
    since_closed = len(odd) - 1 - np.flatnonzero(~starts_cell).max(initial=-1)
    return start + int(odd[-1]) if since_closed % 2 else None


def runaway_quote(data: bytes, delimiter: str) -> int | None:
    """Where a quote was left open, and so takes in every line up to the start of a later quoted cell."""
    return _find_malformed_cell(data, delimiter, tolerated=r'"(?:[^"\r\n]++|"")*+"')


def find_backslash_escape(data: bytes, delimiter: str) -> int | None:
    """Return the start of a quoted cell that is malformed because it escapes a quote with a backslash."""
    if b"\\" not in data or b'\\"' not in data:
        return None
    start = _find_malformed_cell(data, delimiter, tolerated=r'"(?:[^"\\\r\n]++|\\(?!")|"")*+"')
    line = None if start is None else _LINE.match(data, start)
    return start if line and b'\\"' in line[0] else None


def _find_malformed_cell(data: bytes, delimiter: str, tolerated: str) -> int | None:
    """Return the start of the first quoted cell that matches neither RFC 4180 nor the pattern `tolerated`."""
    ends = re.escape(delimiter) + r"\r\n"
    outside = rf'[^"]++|(?<=[^{ends}])"'
    whole_cell = rf'"(?:[^"]++|"")*+" *(?![^{ends}])'
    valid = re.match(f"(?:{outside}|{tolerated}|{whole_cell})*+".encode(), data)
    return valid.end() if valid and valid.end() < len(data) else None


def after_last_record(data: bytes, delimiter: str) -> int:
    end = after_last_line(data)
    for _ in range(8):
        if (opening := open_quote(data, end, delimiter)) is None:
            return end
        end = after_last_line(data, opening)
    return 0  # A record of many cells with line breaks: the next chunk may hold its end.


def _rows(block: bytes, delimiter: str) -> Iterator[tuple[Row, int, int]]:
    """The rows that are not empty, each with its start and end in bytes."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(block):
            end, text = line.end(), line[0]
            check_columns(0 if b'"' in text else text.count(delimiter.encode()) + 1)
            yield text.decode()

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=delimiter != " ")
    start = 0
    try:
        for row in reader:
            check_columns(len(row))
            if not is_empty(row) and not (len(row) == 1 and row[0].startswith("```")):
                yield row, start, end
            start = end
    except csv.Error:
        line = block.count(b"\n", 0, start) + 1
        detail = (
            f"Line {line:,} has a cell of over 128 kB. Check that its quotes are closed, and `delimiter`."
        )
        raise Unreadable("malformed_csv", detail) from None


def _without_comment_mark(layout: Layout, data: Sequence[Row]) -> Layout:
    """np.savetxt and gnuplot write the headings as a comment. In "# of rooms" the mark is a word."""
    first, *others = layout.names
    if first == "#" and data and len(data[0]) == len(others):
        return replace(layout, names=others)
    bare = first[1:].strip()
    counts = bare.lower().startswith("of ") or bare in others or any(name[:1] == "#" for name in others)
    return replace(layout, names=[bare, *others]) if first.startswith("# ") and not counts else layout


def _fit_to_rows(layout: Layout, data: Sequence[Row], quoted: bool) -> Layout:
    """Matches the headings to rows that end in more or fewer delimiters, or that start with R's row names."""
    names = layout.names
    if not data or not layout.named or len(data[0]) == len(names):
        return layout
    width = len(data[0])
    if not any(names[width:]) and all(is_empty(row[len(names) :]) for row in data):
        return Layout((names + [""] * width)[:width], True, layout.first_row)
    firsts = [row[0] for row in data]
    counted = firsts == [str(number) for number in range(1, max(len(data), 2) + 1)]
    row_names = quoted or counted or not any(map(_FLOAT.fullmatch, firsts))
    one_more = all(len(row) == len(names) + 1 for row in data) and (quoted or len(names) > 1)
    if one_more and row_names and len(set(firsts)) == len(firsts):
        return Layout(["", *names], True, layout.first_row)
    return layout
