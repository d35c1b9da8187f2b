"""JSON Lines, and a JSON file that holds a list of records."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import orjson
import pyarrow as pa

from ...errors import Invalid, Unreadable
from ..arrow_table import ArrowTable
from ..json_lines import uniform_lines
from ..table import ReadOptions, Table
from .file_bytes import TABLE_BYTES, FileBytes, check_columns, numbered, rows_per_table, spans
from .layout import heading
from .python_cells import to_column
from .text import blocks, utf8_chunks

Records = list[dict[str, Any]]
Block: TypeAlias = "Records | pa.RecordBatch"
# Python's objects take several times the room of their text.
_BLOCK_BYTES = TABLE_BYTES // 4
_HELD_BYTES = 4 * TABLE_BYTES
_EXPECTED = 'Send one object on each line, or one list of objects such as [{"rooms": 3}].'


def read_json(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    # Any line may bring a new key, so blocks that are too large to hold meanwhile are read twice.
    keys: dict[str, None] = {}
    held: list[Block] = []
    rows = count = size = 0
    for block in _blocks_of_records(source, options):
        keys.update(dict.fromkeys(_keys(block)))
        rows, count, size = rows + len(block), count + 1, size + getattr(block, "nbytes", _HELD_BYTES)
        check_columns(len(keys))
        source.check_size(rows * len(keys))
        held = [*held, block] if count == 1 or size <= _HELD_BYTES else []
    if not keys:
        raise Unreadable("empty_file", f"The file has no records with fields. {_EXPECTED}")
    names, done = [heading(key) for key in keys], 0
    for block in held or _blocks_of_records(source, options):
        for span in spans(len(block), rows_per_table(len(keys), 8 * len(keys))):
            if len(part := block[span]):
                yield ArrowTable(_columns(part, keys), names, numbered(slice(done, done + len(part))))
                done += len(part)


def _keys(block: Block) -> Iterable[str]:
    return chain.from_iterable(block) if isinstance(block, list) else list(block.schema.names)


def _columns(block: Block, keys: Iterable[str]) -> list[pa.Array]:
    if isinstance(block, list):
        return [to_column([record.get(key) for record in block]) for key in keys]
    present, gaps = dict(zip(block.schema.names, block.columns, strict=True)), pa.nulls(len(block))
    return [present.get(key, gaps) for key in keys]


def _blocks_of_records(source: FileBytes, options: ReadOptions) -> Iterator[Block]:
    chunks = utf8_chunks(source, options.encoding, _BLOCK_BYTES)
    first = next(chunks, b"")
    if first.lstrip().startswith(b"["):
        source.hold_whole()
        yield _records(enumerate(_parse(b"".join([first, *chunks]), 1), 1), "Item")
        return
    for block, start in blocks(chain([first], chunks), _BLOCK_BYTES):
        if (batch := uniform_lines(block)) is not None:
            yield batch
            continue
        lines = enumerate(block.splitlines(), start)
        yield _records(((number, _parse(line, number)) for number, line in lines if line.strip()), "Line")


def _parse(text: bytes, line: int) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"Line {line + error.lineno - 1:,} is not valid JSON at character {error.colno:,}"
        raise Unreadable("malformed_json", f"{place}. {_EXPECTED} A gap is null, not NaN.") from None


def _records(items: Iterable[tuple[int, Any]], unit: str) -> Records:
    records = []
    for number, item in items:
        if not isinstance(item, dict):
            raise Invalid("not_a_record", f"{unit} {number:,} of the file is not an object. {_EXPECTED}")
        records.append(item)
    return records
