"""A text file as blocks of whole records in UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import chardet

from ...arrays import count_byte
from ...errors import Invalid, TooLarge, Unreadable, UnsupportedFormat, quote
from .file_bytes import FileBytes

# Among all encodings, the few accents of a table are taken for Baltic or Chinese.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# A word of four accents is Cyrillic, Greek or Chinese that Windows-1252 would garble. €€€€ is a price.
_OTHER_SCRIPT = re.compile(rb"([\x80-\xff])(?!\1{3})[\x80-\xff]{3}")
_NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined"}
_LONGEST_RECORD = 64 * 2**20
_GIVE_ENCODING = 'Save it as UTF-8, or give `encoding`, such as "windows-1251" or "shift_jis".'


def utf8_chunks(source: FileBytes, encoding: str | None, size: int) -> Iterator[bytes]:
    """The file in UTF-8. Plain ASCII passes as it is, and the first other chunk settles the encoding."""
    decoder = _decoder(encoding) if encoding else None
    for place, chunk in enumerate(source.chunks(size)):
        # UTF-16 without a byte-order mark may be all ASCII bytes, half of them zeros.
        if decoder is None and (not chunk.isascii() or (place == 0 and b"\0" in chunk[:4])):
            encoding = _find_encoding(chunk)
            decoder = _decoder(encoding)
        if decoder is not None:
            try:
                chunk = decoder.decode(chunk).encode()
            except UnicodeError as error:
                before = chain(islice(source.chunks(size), place), [chunk[: getattr(error, "start", 0)]])
                raise _undecodable(f"Line {sum(map(count_lines, before)) + 1:,}", encoding) from None
        yield chunk if place else chunk.removeprefix(codecs.BOM_UTF8)
    if decoder is not None and decoder.getstate()[0]:
        raise _undecodable("The last line", encoding)


def after_last_line(data: bytes, end: int | None = None) -> int:
    return (data.rfind(b"\n", 0, end) + 1) or (data.rfind(b"\r", 0, end) + 1)


def blocks(
    chunks: Iterable[bytes], size: int, cut: Callable[[bytes], int] = after_last_line
) -> Iterator[tuple[bytes, int]]:
    """Blocks of about `size` bytes that end where `cut` says, each with the number of its first line."""
    pending: list[bytes | memoryview] = []
    line = 1
    for chunk in chunks:
        if pending and sum(map(len, pending)) + len(chunk) // 2 > size:
            data = b"".join(pending)
            end = cut(data)
            if not end and len(data) > _LONGEST_RECORD:
                raise TooLarge(
                    "line_too_long",
                    f"Line {line:,} goes on for more than {_LONGEST_RECORD // 2**20} MB. "
                    "Check its line end, and that every quote in it is closed.",
                )
            block, pending = data[:end], [data[end:]]
            del data
            if block:
                yield block, line
                line += count_lines(block)
        pending.append(chunk)
    yield b"".join(pending), line


def count_lines(data: bytes) -> int:
    return count_byte(data, b"\n") or data.count(b"\r")


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as zlib
        codec = codecs.lookup(encoding)
        if codec.name not in _NOT_FOR_FILES:
            return codec.incrementaldecoder()
    except (LookupError, ValueError):
        pass
    raise Invalid("unknown_encoding", f'{quote(encoding)} is no `encoding`. Give one such as "windows-1252".')


def _find_encoding(chunk: bytes) -> str:
    encoding = chardet.detect(
        chunk, max_bytes=len(chunk), include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False
    )["encoding"]
    if encoding is None or (encoding == "cp1252" and _OTHER_SCRIPT.search(chunk)):
        raise UnsupportedFormat(
            "unsupported_format",
            "The file is neither text in UTF-8, UTF-16 or Windows-1252 nor xlsx, Parquet, Arrow, npy or npz. "
            f"If it is text: {_GIVE_ENCODING}",
        )
    return encoding


def _undecodable(place: str, encoding: str | None) -> Unreadable:
    return Unreadable(
        "wrong_encoding", f"{place} of the file is not {quote(encoding)} text. {_GIVE_ENCODING}"
    )
