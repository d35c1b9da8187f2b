"""Parquet, and Arrow's stream and file formats."""

from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter

import orjson
import pyarrow as pa

from ...errors import Invalid
from ..arrow_table import ArrowTable
from ..source import MEMORY_BYTES
from ..table import ReadOptions, Table
from .arrow_messages import listed_messages, unpacked_size
from .file_bytes import FileBytes, check_columns, numbered, rows_per_table, spans, table_bytes
from .layout import heading


def read_parquet(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    buffer = pa.py_buffer(source.buffer())
    # Spark's INT96 timestamps would wrap around in nanoseconds outside the years 1677 to 2262.
    open_file = partial(ParquetFile, coerce_int96_timestamp_unit="us", page_checksum_verification=True)
    file = open_file(pa.BufferReader(buffer))
    metadata, schema = file.metadata, file.schema_arrow
    check_columns(metadata.num_columns)
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    rows = sum(group.num_rows for group in groups)
    size = max(sum(group.total_byte_size for group in groups), rows * _row_bytes(schema))
    dictionaries, longest_row = [], 1
    for place in range(metadata.num_columns):
        leaf = metadata.schema.column(place)
        if leaf.max_repetition_level:  # The items of lists may be stored as runs, which take no room.
            size += max(leaf.length, 4) * sum(group.column(place).num_values for group in groups)
        if leaf.physical_type == "BYTE_ARRAY":
            chunks = [group.column(place) for group in groups]
            if any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings):
                # Each cell may repeat the one before it, so only the size of a whole chunk bounds it.
                longest_row += max(chunk.total_uncompressed_size for chunk in chunks)
            elif any(chunk.has_dictionary_page for chunk in chunks):
                # Text that stays a dictionary is faster, and it cannot unpack to any size.
                dictionaries.append(place)
    source.check_size(size)
    # Arrow decodes whole pages twice as fast as parts of them, so a file known to be small is read at once.
    step = (
        rows if size < MEMORY_BYTES and longest_row == 1 else rows_per_table(len(schema), size / max(rows, 1))
    )
    step = max(min(step, source.max_bytes // longest_row), 1)
    file = open_file(
        pa.BufferReader(buffer), metadata=metadata, read_dictionary=dictionaries, pre_buffer=False
    )
    # Parquet gives back only text as a dictionary. The schema that was saved with it knows the others.
    saved = (metadata.metadata or {}).get(b"ARROW:schema")
    written = pa.ipc.read_schema(pa.py_buffer(b64decode(saved))) if saved else schema
    # With a dictionary, Arrow cuts a batch at each row group, and the pieces share their buffers.
    batches = _resized(file.iter_batches(step), attrgetter("nbytes"), schema, source)
    yield from _tables(batches, schema, _categorical(written), source)


def read_arrow(source: FileBytes, options: ReadOptions) -> Iterator[Table]:
    buffer = pa.py_buffer(source.buffer())
    # What polars writes before a file's footer is no valid stream, so the footer has to lead the way.
    file = pa.ipc.open_file(buffer) if source.head(6) == b"ARROW1" else None
    size = 0
    for message in pa.ipc.MessageReader.open_stream(buffer) if file is None else listed_messages(buffer):
        size += unpacked_size(message)
        source.check_size(size)
        source.release_pages()
    reader = pa.ipc.open_stream(buffer) if file is None else file
    check_columns(len(reader.schema))
    batches = reader if file is None else map(file.get_batch, range(file.num_record_batches))
    # `nbytes` would follow offsets that have not been checked yet.
    batches = _resized(batches, pa.RecordBatch.get_total_buffer_size, reader.schema, source)
    yield from _tables(batches, reader.schema, _categorical(reader.schema), source)


def _categorical(schema: pa.Schema) -> set[str]:
    """The names of factors, enums and pandas' Categoricals."""
    names = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    # fastparquet saves no Arrow schema, only this. Any program may have written it, so it may be anything.
    with suppress(ValueError, LookupError, TypeError):
        columns = orjson.loads((schema.metadata or {})[b"pandas"])["columns"]
        names |= {str(column["name"]) for column in columns if column["pandas_type"] == "categorical"}
    return names


def _find_index_names(schema: pa.Schema) -> set[str]:
    """Return the names of the columns in which pandas saved its index."""
    with suppress(ValueError, LookupError, TypeError):
        entries = orjson.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        return {entry for entry in entries if isinstance(entry, str)}
    return set()


def _tables(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, categorical: set[str], source: FileBytes
) -> Iterator[Table]:
    names = [heading(name) for name in schema.names]
    if not names:
        raise Invalid("no_columns", "The file has no columns. Send a table with at least one.")
    # pandas saves a row index last here, and first in a CSV file.
    order = sorted(range(len(names)), key=lambda place: bool(names[place]))
    done, sorted_names = 0, [names[place] for place in order]
    field_names, index_names = schema.names, _find_index_names(schema)
    index_columns = tuple(column for column, field in enumerate(order) if field_names[field] in index_names)
    categorical_names = frozenset(map(heading, categorical))
    for batch in batches:
        table = ArrowTable(
            batch.select(order).columns, sorted_names, numbered(slice(done, done + batch.num_rows))
        )
        table.categorical_names, table.index_columns = categorical_names, index_columns
        yield table
        done += batch.num_rows
        source.release_pages()
    if not done:
        yield ArrowTable([pa.nulls(0, field.type) for field in schema], names, range(1, 1))


def _resized(
    batches: Iterable[pa.RecordBatch],
    size_of: Callable[[pa.RecordBatch], int],
    schema: pa.Schema,
    source: FileBytes,
) -> Iterator[pa.RecordBatch]:
    """The rows, checked, with large batches cut and small ones joined."""
    least, target = _row_bytes(schema), table_bytes(len(schema))
    small: list[pa.RecordBatch] = []
    total = held = 0
    for batch in batches:
        batch.validate()
        size = max(size_of(batch), batch.num_rows * least)
        total += size
        source.check_size(total)
        for span in spans(batch.num_rows, rows_per_table(len(schema), size / max(batch.num_rows, 1))):
            if span.stop:
                small.append(batch if span.stop - span.start == batch.num_rows else batch[span])
                small[-1].validate(full=True)
                held += size * small[-1].num_rows // batch.num_rows
            if held >= target // 8 or len(small) >= 1_000:
                yield small[0] if len(small) == 1 else pa.concat_batches(small)
                small, held = [], 0
    if small:
        yield small[0] if len(small) == 1 else pa.concat_batches(small)


def _row_bytes(schema: pa.Schema) -> int:
    """The least that a row takes when decoded, though nulls and runs may take no room in the file."""
    return sum(map(_cell_bytes, schema.types))


def _cell_bytes(kind: pa.DataType) -> int:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _cell_bytes(kind.storage_type)
    # Decimals are of the second type too.
    if (types.is_primitive(kind) and not types.is_null(kind)) or isinstance(kind, pa.FixedSizeBinaryType):
        return max(int(kind.bit_width) // 8, 1)
    items = kind.list_size if types.is_fixed_size_list(kind) else 1
    return max(int(items) * sum(_cell_bytes(kind.field(place).type) for place in range(kind.num_fields)), 4)
