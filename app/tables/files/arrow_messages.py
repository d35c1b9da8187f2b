"""What Arrow would allocate for a file, which pyarrow has no call to tell.

The metadata are flatbuffers, laid out in Arrow's Message.fbs and File.fbs.
"""

import struct
from collections.abc import Iterator

import pyarrow as pa

_AFTER_FOOTER = 10  # its length and ARROW1


def listed_messages(file: pa.Buffer) -> Iterator[pa.Message]:
    """The dictionaries and batches that the footer of a file points to."""
    data = memoryview(file)
    footer = data[-_AFTER_FOOTER - _read("<i", data, len(data) - _AFTER_FOOTER) : -_AFTER_FOOTER]
    for index in (2, 3):
        blocks = _field(footer, _read("<I", footer, 0), index)
        for start, metadata_length, _ in _structs("<qi4xq", footer, blocks) if blocks else ():
            message = pa.ipc.read_message(file[start:])
            # Otherwise Arrow would look for the body in another place than the one that is measured.
            if start < 0 or metadata_length - message.metadata.size not in (4, 8):
                raise ValueError("The footer disagrees with a message.")
            yield message


def unpacked_size(message: pa.Message) -> int:
    """If a batch is compressed, each of its buffers starts with its unpacked length."""
    if message.type not in ("record batch", "dictionary") or message.body is None:
        return 0
    metadata, body = memoryview(message.metadata), memoryview(message.body)
    batch = _field(metadata, _read("<I", metadata, 0), 2)
    if message.type == "dictionary":
        batch = _field(metadata, batch, 1)
    if not _field(metadata, batch, 3):
        return len(body)
    extents = _structs("<qq", metadata, _field(metadata, batch, 2))
    return sum(max(_read("<q", body, start), length) for start, length in extents if length)


def _read(layout: str, data: memoryview, place: int) -> int:
    return int(struct.unpack_from(layout, data, place)[0])


def _field(data: memoryview, table: int, index: int) -> int:
    """Where a field of a table points, or 0 if it is absent."""
    fields = table - _read("<i", data, table)
    offset = _read("<H", data, fields + 4 + 2 * index) if 4 + 2 * index < _read("<H", data, fields) else 0
    return offset and table + offset + _read("<I", data, table + offset)


def _structs(layout: str, data: memoryview, vector: int) -> Iterator[tuple[int, ...]]:
    size = struct.calcsize(layout) * _read("<I", data, vector)
    return struct.iter_unpack(layout, data[vector + 4 : vector + 4 + size])
