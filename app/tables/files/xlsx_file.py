"""Excel workbooks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...errors import Invalid, TooLarge, listing, quote, suggestion
from ..arrow_table import ArrowTable
from ..cells import DecimalMark
from ..decimal_mark import ColumnsOfText, find_evidence
from ..table import ReadOptions, Table, fold_name
from .empty_rows import EmptyRowFilter
from .file_bytes import FileBytes, check_columns, numbered, rows_per_table, spans
from .layout import SAMPLE_ROWS, columns_in_use, find_layout, is_empty
from .python_cells import spelling, to_column

# The place of a cell that has content: one that only has a style is closed at once.
# A pattern that starts with a letter is searched for faster.
_CELL = re.compile(rb"""r(?<=\sr)\s*=\s*["']([A-Za-z]{1,3})(\d{1,9})["'][^>/]{0,200}>""")
_SHARED_CELL = re.compile(rb"""t(?<=\st)\s*=\s*["']s["'][^>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<""")
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
# Calamine fills the whole rectangle that a sheet's cells span, at 32 bytes for each place.
_MOST_PLACES = 25_000_000


def read_xlsx(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    with source.archive() as archive:
        _check_extents(archive, source)
    source.file.seek(0)
    with CalamineWorkbook.from_filelike(source.file) as workbook:
        sheet = _choose_sheet(workbook, options.sheet)
        check_columns(sheet.width)
        rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    spelt = ((place, [spelling(cell) for cell in row]) for place, row in enumerate(rows))
    sample = list(islice(((place, row) for place, row in spelt if not is_empty(row)), SAMPLE_ROWS))
    layout = find_layout([row for _, row in sample], options)
    start = sample[layout.first_row - 1][0] + 1 if layout.named else sample[layout.first_row][0]
    _fill_merged_cells(rows, sheet, start)
    cells = list(zip(*rows[start:], strict=True)) or [()] * len(layout.names)
    kept = columns_in_use(layout, lambda place: not is_empty(map(spelling, cells[place])))
    cells, header = [cells[place] for place in kept], layout.header(kept)

    categories, others = options.text_columns(header), options.other_than_numbers(header)
    groups = (sorted(set(range(len(kept))) - others), categories, others)
    texts = (_as_text(cells, places) for places in groups)
    evidence = find_evidence(None, *texts, expects_point=options.expected.has_decimal_point)
    usual: DecimalMark = None if evidence.allows_comma or options.expected.decimal_comma else "."
    decimal = options.decimal or evidence.mark or usual
    empty = EmptyRowFilter(options.expected, len(kept))
    marks = [decimal or "." if place in categories else decimal for place in range(len(kept))]
    columns = empty.filter_rows(list(map(to_column, cells, marks)))
    whole = ArrowTable(columns, header.names, range(1, len(columns[0]) + 1), layout.named, decimal)
    for span in spans(len(whole), rows_per_table(len(kept), whole.nbytes / max(len(whole), 1))):
        columns = [column[span] for column in whole.columns]
        table = ArrowTable(columns, header.names, numbered(span), layout.named, decimal)
        table.decimal_evidence, table.skips_rows = evidence, len(whole) < len(rows) - start
        table.has_empty_rows, table.leading_empty_count = empty.has_kept_rows, empty.leading_count
        yield table


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet, first_data_row: int) -> None:
    """Repeat the value of a merged range in each of its rows. A sheet stores it only in the first.

    A row without a cell of its own stays empty: it is the lower part of a record that is several rows high.
    """
    top, left = sheet.start or (0, 0)
    # A damaged file may have overlapping ranges. Each cell is still written only once.
    filled_until: dict[int, int] = {}
    for (first, column), (last, _) in sorted(sheet.merged_cell_ranges):
        first, last, column = first - top, min(last - top, len(rows) - 1), column - left
        if first_data_row <= first < last and 0 <= column < len(rows[first]):
            for row in range(max(first, filled_until.get(column, 0)) + 1, last + 1):
                if not is_empty(map(spelling, rows[row])):
                    rows[row][column] = rows[first][column]
            filled_until[column] = max(last, filled_until.get(column, 0))


def _as_text(columns: Sequence[Sequence[object]], places: Iterable[int]) -> ColumnsOfText:
    """Those that may have numbers stored as text. A true fraction has no mark, so 0 stands for it."""
    for place in places:
        if any("." in cell or "," in cell for cell in columns[place] if isinstance(cell, str)):
            yield (
                place,
                [
                    "0" if isinstance(cell, float) and not cell.is_integer() else spelling(cell)
                    for cell in columns[place]
                ],
            )


def _check_extents(archive: ZipFile, source: FileBytes) -> None:
    """Reading each member to its end also proves the size that the archive declares for it."""
    uses: Counter[bytes] = Counter()
    for member in archive.infolist():
        letters, last_row, tail = {b"A"}, 0, b""
        with archive.open(member) as stream:
            while chunk := stream.read(2**20):
                if found := _CELL.findall(tail + chunk):
                    columns, rows = zip(*found, strict=True)
                    letters.update(columns)
                    last_row = max(last_row, *map(int, set(rows)))
                uses.update(_SHARED_CELL.findall(tail + chunk))
                tail = chunk[-256:]
        last = max(letters, key=lambda name: (len(name), name.upper())).upper()
        places = last_row * sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
        if places > min(_MOST_PLACES, source.max_bytes):
            raise TooLarge(
                "too_large",
                f"A sheet reaches to column {last.decode()} and row {last_row:,}, which is too many cells. "
                "Clear any stray cells outside the table, or save it as CSV.",
            )
    # A workbook stores a text once, and Calamine copies it to every cell that uses it.
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            lengths = dict(enumerate(map(len, _SHARED_TEXT_END.split(archive.read(name)))))
            source.check_size(sum(lengths.get(int(text), 0) * count for text, count in uses.items()))


def _holds_table(sheet: CalamineSheet) -> bool:
    """False for an empty sheet, and for notes: a few lines of text in one column."""
    if sheet.width > 1 or sheet.height > SAMPLE_ROWS:
        return True
    return not all(isinstance(cell, str) for cell in chain.from_iterable(sheet.to_python()))


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | int | None) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
        filled = visible if len(visible) == 1 else [name for name in visible if _holds_table(load(name))]
        filled = filled or [name for name in visible if load(name).height]
        if len(filled) > 1:
            raise Invalid(
                "ambiguous_sheet", f"The workbook has the sheets {listing(filled)}. Name one in `sheet`."
            )
        return load((filled or visible)[0])
    by_position = {str(position): name for position, name in enumerate(names)}
    by_name = {fold_name(name): name for name in names} if isinstance(wanted, str) else {}
    if name := (by_position | by_name).get(fold_name(str(wanted))):
        return load(name)
    raise Invalid(
        "unknown_sheet",
        f"The workbook has no sheet {quote(wanted)}. Give `sheet` as one of {listing(names)}, or as a "
        f"position from 0.{suggestion(str(wanted), names)}",
    )
