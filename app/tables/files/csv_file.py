"""CSV and its kin, a block at a time."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...errors import Unreadable, quote
from ..arrow_columns import cast_numbers, filled_cells
from ..arrow_table import ArrowTable
from ..buffers import to_arrow, to_floats
from ..cells import SPACES, DecimalMark
from ..decimal_mark import FIRST_CELLS, OTHER_MARK, ColumnsOfText, Evidence, find_evidence
from ..table import ReadOptions, Table
from .csv_dialect import (
    Dialect,
    after_last_record,
    find_backslash_escape,
    find_delimiter,
    find_dialect,
    open_quote,
    runaway_quote,
    without_spaces_before_quotes,
)
from .empty_rows import EmptyRowFilter, insert_null_rows
from .file_bytes import TABLE_BYTES, FileBytes, table_bytes
from .layout import columns_in_use
from .leading_zeros import has_leading_zeros, has_zero_padded_digits
from .text import blocks, count_lines, utf8_chunks

_SPACES_AT_ENDS = re.compile(rb"(?m)^ +|(?<! ) +(?=\r?$)")
_MARKED = r"^[^A-Za-z]*[.,]\d+([eE][+-]?\d+)?[^A-Za-z.]*$"
_OPEN = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
_INTEGER = r"^\D*[1-9]\d*\D*$"
_WITH_COMMA = r"^\D*\d+,\d+\D*$"
# A smaller block is parsed sooner than threads are woken.
_THREADED_BYTES = 2**19


def read_csv(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    """A decimal comma that shows late holds for the earlier blocks too, or 1,125 would make two levels."""
    tables, done = _read_blocks(source, options), 0
    for table in tables:
        if _awaits_comma(table):
            break
        yield table
        done += 1
    else:
        return
    last = table
    for last in tables:
        if last.decimal is not None:
            break
    tables.close()
    for block in [table] if last is table else islice(_read_blocks(source, options), done, None):
        if last.decimal == "," and _awaits_comma(block):
            block.decimal = ","
        yield block


def _awaits_comma(table: ArrowTable) -> bool:
    """Whether a later block may settle how its cells are read. None may make thousands of 1.250."""
    evidence = table.decimal_evidence
    if table.decimal is not None or evidence is None or evidence.mark or evidence.has_open_point:
        return False
    return _any_text(table.columns, _WITH_COMMA)


def _any_text(columns: Iterable[pa.Array], pattern: str) -> bool:
    texts = (column for column in columns if column.type == pa.string())
    return any(pc.any(pc.match_substring_regex(column, pattern)).as_py() for column in texts)


def _read_blocks(source: FileBytes, options: ReadOptions) -> Generator[ArrowTable]:
    chunks = utf8_chunks(source, options.encoding, TABLE_BYTES // 4)
    first = next(chunks, b"")
    delimiter = find_delimiter(first, options)
    size = table_bytes(first.count(delimiter.encode(), 0, max(first.find(b"\n"), 0)))
    pieces = blocks(chain([first], chunks), size, partial(after_last_record, delimiter=delimiter))
    if delimiter == " ":
        pieces = ((re.sub(rb"  +", b" ", _SPACES_AT_ENDS.sub(b"", block)), line) for block, line in pieces)
    block, _ = next(pieces)
    dialect = find_dialect(block, delimiter, options)
    layout = dialect.layout
    empty = EmptyRowFilter(options.expected, len(layout.names))
    first_byte = dialect.start
    leading_rows = block[dialect.after_headings : dialect.start].lstrip(b"\r\n")
    if empty.keeps_leading_rows:
        first_byte -= len(leading_rows)
    elif empty.keeps_rows:
        empty.leading_count = sum(delimiter.encode() in row for row in leading_rows.splitlines())
    _reject_backslash_escapes(block[:first_byte], delimiter, 1)
    pieces = chain([(block[first_byte:], count_lines(block[:first_byte]) + 1)], pieces)
    skips_rows = dialect.start > dialect.after_headings
    del block

    parser, table = _Parser(dialect, options), None
    for block, line in pieces:
        if empty.keeps_rows:
            # Python's csv module ends lines like this on Windows, unless the file is opened with newline="".
            block = block.replace(b"\r\r\n", b"\r\n") if b"\r" in block else block
            # A blank line is one byte, but becomes a whole row of nulls.
            cell_count = (empty.pending_count + count_lines(block)) * parser.width
            source.check_size(8 * (cell_count - len(block)), packed=0)
        columns = parser.columns(block, line)
        if table is None:
            kept = columns_in_use(layout, partial(_has_cells, columns))
            # Positions do not count the columns that turn out to be empty.
            if len(kept) < parser.width:
                used = (parser.decimal, set(parser.text_columns))
                parser.narrow(kept)
                if (parser.decimal, parser.text_columns) != used or parser.decimal is None:
                    columns = parser.columns(block, line)
        columns = empty.filter_rows(columns)
        skips_rows = skips_rows or len(columns[0]) < _count_records(block)
        if table is None:
            names, start = [layout.names[place] for place in kept], 1
        elif not len(columns[0]):
            continue
        else:
            yield table
            start += len(table)
        rows = range(start, start + len(columns[0]))
        table = ArrowTable(
            [columns[place] for place in kept], names, rows, layout.named, parser.mark_of(columns)
        )
        table.decimal_evidence, table.skips_rows = parser.evidence, skips_rows
        table.has_empty_rows, table.leading_empty_count = empty.has_kept_rows, empty.leading_count
    assert table is not None
    yield table


class _Parser:
    """Reads columns as float64 until a block shows that they hold something else."""

    decimal: DecimalMark
    evidence: Evidence

    def __init__(self, dialect: Dialect, options: ReadOptions) -> None:
        self.dialect, self.options = dialect, options
        self.width = len(dialect.layout.names)
        self.text_columns = set(dialect.text_columns)
        self.narrow(range(self.width))

    def narrow(self, kept: Sequence[int]) -> None:
        """Applies what the options pick among these columns, and starts the search for the mark anew."""
        header = self.dialect.layout.header(kept)
        self._kept, self._categories = kept, self.options.text_columns(header)
        self._others = self.options.other_than_numbers(header)
        self.text_columns.update(kept[place] for place in self._categories)
        self._weigh(lambda column: [row[column] for row in self.dialect.sample], ())

    def columns(self, block: bytes, line: int) -> list[pa.Array]:
        delimiter = self.dialect.delimiter
        if self.dialect.spaced_quotes:
            block = without_spaces_before_quotes(block, delimiter)
        _reject_backslash_escapes(block, delimiter, line)
        if (opening := open_quote(block, len(block), delimiter)) is None:
            columns = self._settle_and_parse(block, line)
            lines_joined = b'"' in block and len(columns[0]) < _count_records(block)
            if not lines_joined or (opening := runaway_quote(block, delimiter)) is None:
                return columns
        raise Unreadable(
            "malformed_csv",
            f"The quote that opens in line {line + count_lines(block[:opening]):,} is never closed. "
            'Close it; a quote inside a quoted cell is written "".',
        )

    def mark_of(self, columns: Sequence[pa.Array]) -> DecimalMark:
        """Open again for a block that would get thousands from a mark which was found without it."""
        if self.options.decimal or not self.evidence.mark or self.evidence.settles_thousands:
            return self.decimal
        numbers = [columns[column] for place, column in enumerate(self._kept) if place not in self._others]
        mark, group = self.evidence.mark, OTHER_MARK[self.evidence.mark]
        is_open = _any_text(numbers, rf"^[^\dA-Za-z]*[1-9]\d{{0,2}}[{group}]\d{{3}}[^\dA-Za-z]*$")
        return None if is_open and not _any_text(numbers, rf"\d[{group}]\d{{3}}[{mark}]\d") else mark

    def _settle_and_parse(self, block: bytes, line: int) -> list[pa.Array]:
        """The decimal mark stays open until a block has a cell that shows it."""
        if self.decimal is not None:
            return self._parse(block, line, self.decimal)
        commas = self.dialect.delimiter == "," and not self.options.expected.decimal_comma
        columns = self._parse(block, line, "." if commas or b"." not in block else None)
        self._weigh(lambda column: _telling_cells(columns[column]), self._categories)
        if commas and (self.evidence.allows_comma or any(map(_has_fractions, columns))):
            # The columns that were read with a point have not had their say.
            texts = self._texts(block, line)
            self._weigh(lambda column: _telling_cells(texts[column]), self._categories)
            columns = texts if self.evidence.suggests_comma else columns
        if commas and not self.evidence.allows_comma:
            self.decimal = "."
            return columns
        return columns if self.decimal is None else self._parse(block, line, self.decimal)

    def _weigh(self, cells_of: Callable[[int], Sequence[str]], categories: Iterable[int]) -> None:
        def columns(places: Iterable[int]) -> ColumnsOfText:
            return () if self.options.decimal else ((place, cells_of(self._kept[place])) for place in places)

        numbers = (place for place in range(len(self._kept)) if place not in self._others)
        self.evidence = find_evidence(
            self.dialect.delimiter,
            *map(columns, (numbers, categories, self._others)),
            expects_point=self.options.expected.has_decimal_point,
        )
        self.decimal = self.options.decimal or self.evidence.mark

    def _parse(self, block: bytes, line: int, decimal: DecimalMark) -> list[pa.Array]:
        if decimal is None:
            return self._texts(block, line)
        code_columns = self.dialect.code_columns - self.text_columns
        # Reading a column as text and casting it takes twice as long as reading it as numbers.
        if code_columns and not has_zero_padded_digits(block):
            code_columns = set()
        conversion = csv.ConvertOptions(
            column_types={str(index): pa.string() for index in self.text_columns | code_columns},
            default_column_type=pa.float64(),
            null_values=[""],
            strings_can_be_null=True,
            decimal_point=decimal,
        )
        try:
            columns, uncast = self._read(block, conversion), code_columns
        except pa.ArrowInvalid:
            columns, uncast = self._texts(block, line), set(range(self.width))
        for index in uncast - self.text_columns:
            numbers = cast_numbers(columns[index], decimal)
            if numbers is None or has_leading_zeros(columns[index]):
                self.text_columns.add(index)
            else:
                columns[index] = numbers
        return columns

    def _texts(self, block: bytes, line: int) -> list[pa.Array]:
        conversion = csv.ConvertOptions(
            default_column_type=pa.string(), null_values=[""], strings_can_be_null=True
        )
        ragged: list[csv.InvalidRow] = []
        blank_rows: list[int] = []

        def judge(row: csv.InvalidRow) -> str:
            if row.text.strip(SPACES + self.dialect.delimiter) in ("", "```", "\x1a"):
                blank_rows.append(row.number - 1)
                return "skip"
            ragged.append(row)
            return "error"

        try:
            columns = self._read(block, conversion, judge)
            return (
                insert_null_rows(columns, blank_rows) if self.options.expected.keeps_empty_rows else columns
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
        row = ragged[0]
        found = re.search(rb"(?<![^\r\n])%s(?![^\r\n])" % re.escape(row.text.encode()[:10_000]), block)
        line += count_lines(block[: found.start() if found else max(block.find(row.text.encode()), 0)])
        raise Unreadable(
            "ragged_row",
            f"Line {line:,} has {row.actual_columns:,} cells where {self.width:,} are expected: "
            f"{quote(row.text)}. Correct or remove it, put cells that hold {quote(self.dialect.delimiter)} "
            "in quotes, or give another `delimiter`.",
        )

    def _read(
        self,
        block: bytes,
        conversion: csv.ConvertOptions,
        judge: Callable[[csv.InvalidRow], str] | None = None,
    ) -> list[pa.Array]:
        threaded = judge is None and len(block) > _THREADED_BYTES
        reading = csv.ReadOptions(
            column_names=[str(place) for place in range(self.width)],
            use_threads=threaded,
            # Arrow's own blocks stay in the cache, but each costs time for every column.
            block_size=max(2**20, 1_024 * self.width) if threaded else len(block) + 2,
        )
        parsing = csv.ParseOptions(
            delimiter=self.dialect.delimiter,
            newlines_in_values=b'"' in block,
            ignore_empty_lines=not (block and self.options.expected.keeps_empty_rows),
            invalid_row_handler=judge,
        )
        table = csv.read_csv(pa.BufferReader(block or b"\n"), reading, parsing, conversion)
        if not table.num_rows:
            return [pa.nulls(0, field.type) for field in table.schema]
        columns: list[pa.Array] = table.combine_chunks().to_batches()[0].columns
        return columns


def _reject_backslash_escapes(block: bytes, delimiter: str, first_line: int) -> None:
    if (start := find_backslash_escape(block, delimiter)) is not None:
        raise Unreadable(
            "malformed_csv",
            f"Line {first_line + count_lines(block[:start]):,} escapes a quote with a backslash. Write a "
            'quote inside a quoted cell as "". In Spark, set the option `escape` to a quote.',
        )


def _count_records(block: bytes) -> int:
    """Count the lines, which is the count of records unless a quoted cell has a line break."""
    return count_lines(block) + (block[-1:] not in b"\r\n")


def _has_fractions(column: pa.Array) -> bool:
    if column.type != pa.float64():
        return False
    values = to_floats(column)
    return bool((values > np.floor(values)).any())


def _has_cells(columns: Sequence[pa.Array], place: int) -> bool:
    return bool(filled_cells(columns[place]).any())


def _telling_cells(column: pa.Array) -> list[str]:
    """The first cells of a column of text, then enough of those that may be numbers with a mark."""
    text = bytes(column.buffers()[2] or b"") if column.type == pa.string() else b""
    if b"." not in text and b"," not in text:
        return []
    filled = column.filter(to_arrow(filled_cells(column)))
    first, later = filled[:FIRST_CELLS], filled[FIRST_CELLS:]
    marked = later.filter(pc.match_substring_regex(later, _MARKED))
    is_open = pc.match_substring_regex(marked, _OPEN)
    integers = later.filter(pc.match_substring_regex(later, _INTEGER))[:FIRST_CELLS]
    runs = (first, integers, marked.filter(is_open)[:FIRST_CELLS], marked.filter(pc.invert(is_open))[:1_000])
    return [cell for run in runs for cell in run.to_pylist()]
