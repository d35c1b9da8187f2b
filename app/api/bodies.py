"""Receiving a body. A large one goes to a file as it arrives."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import chain
from os import fsdecode
from os.path import getsize
from pathlib import Path
from time import monotonic
from typing import Any

from python_multipart import FormParser
from python_multipart.exceptions import FileError, FormParserError
from python_multipart.multipart import Field, File, parse_options_header
from starlette.types import Receive, Scope

from ..errors import Invalid, TooSlow, Unavailable, Unreadable, UnsupportedFormat, quote
from ..services.service import THREAD_BYTES, Service, uninterrupted
from ..services.uploads import Fields, Upload, too_large
from ..services.workers import interrupted
from ..storage.files import reserve
from .access import Headers

MAX_FIELDS, MAX_FIELD_BYTES = 1_000, 4 * 2**20
# After its first seconds, a body must keep up this rate on average.
MIN_BYTES_PER_SECOND = 10_000
START_BYTES, WRITTEN_BYTES = 2**12, 2**20
# An upload keeps its thread for long, and in the common pool a few would hold up every other request.
_WRITERS = ThreadPoolExecutor(4, "upload")

# Lends the pieces that follow what has been received, as far as they can be had without waiting.
Borrow = Callable[[], AbstractContextManager[Iterable[bytes]]]

# Clients that are given JSON text and no type send one of these.
_UNSAID = {"", "application/x-www-form-urlencoded", "text/plain", "application/octet-stream"}
_FILE_TYPES = (
    "text/csv", "text/tab-separated-values", "text/x-svmlight", "text/libsvm", "application/csv",
    "application/vnd.apache.", "application/vnd.openxmlformats-", "application/vnd.ms-excel",
    "application/x-parquet", "application/parquet", "application/x-npy", "application/x-npz",
    "application/x-svmlight", "application/jsonl", "application/x-ndjson", "application/gzip",
    "application/x-gzip", "application/zip",
)  # fmt: skip


async def receive_upload(service: Service, scope: Scope, receive: Receive) -> Upload:
    headers, settings = scope["header_map"], service.settings
    media_type, boundary = _content_type(headers.get(b"content-type", b""))
    is_json = media_type == "application/json"
    limit = settings.max_json_bytes if is_json else settings.max_upload_bytes
    if (length := int(headers.get(b"content-length", 0))) > limit:
        raise too_large(limit)
    coding = headers.get(b"content-encoding", b"identity").lower()
    if coding != b"identity" and (
        boundary or coding not in (b"gzip", b"deflate" if media_type in _UNSAID or is_json else b"")
    ):
        raise UnsupportedFormat(
            "unsupported_encoding",
            "Content-Encoding may be gzip. In a form, compress the file and not the body.",
        )
    body = _Body(service, receive, length, limit, scope.get("borrow_body"))
    # What is bound for a file need not be gathered in memory first.
    held = START_BYTES if length > 2 * THREAD_BYTES else THREAD_BYTES
    if boundary:
        return await _receive_form(body, boundary, _spool(service, scope), held)
    start = await body.batch(held)
    if media_type in _UNSAID:
        is_json = _starts_object(start) or (coding != b"identity" and not media_type)
    content: bytes | Path = start
    if body.has_more:
        content = _spool(service, scope) / "body"
        with content.open("wb") as file:
            await body.drain(start, file.write, content.parent)
    fields = {} if is_json else _said_in_type(headers.get(b"content-type"))
    said = None if media_type in _UNSAID else media_type
    return Upload(content, is_json, said, None, coding != b"identity", fields)


def json_upload(headers: Headers, body: bytes) -> Upload | None:
    """A whole body, if it is plain JSON."""
    media_type = _content_type(headers.get(b"content-type", b""))[0]
    is_json = media_type == "application/json" or (media_type in _UNSAID and _starts_object(body))
    return Upload(body, True) if is_json and b"content-encoding" not in headers else None


def _starts_object(body: bytes) -> bool:
    return body[:100].lstrip().startswith(b"{")


class _Body:
    __slots__ = ("borrow", "deadline", "has_more", "length", "limit", "receive", "service", "size")

    def __init__(
        self, service: Service, receive: Receive, length: int, limit: int, borrow: Borrow | None
    ) -> None:
        self.service, self.receive, self.limit, self.borrow = service, receive, limit, borrow
        self.length, self.size, self.has_more = length, 0, True
        self.deadline = monotonic() + service.settings.body_timeout_seconds

    async def batch(self, least: int) -> bytes:
        """All the rest, or a little more than `least`."""
        chunks, end = [], self.size + least
        while self.has_more and self.size <= end:
            task = asyncio.current_task()
            assert task is not None
            _waiting[task] = self
            try:
                message = await self.receive()
            except asyncio.CancelledError:
                if task in _waiting or task.uncancel():
                    raise
                if self.service.workers.is_stopped:
                    raise interrupted() from None
                raise TooSlow(
                    "too_slow", "The body stopped coming, or came too slowly. Send it again."
                ) from None
            finally:
                _waiting.pop(task, None)
            if message["type"] == "http.disconnect":
                raise Unreadable("disconnected", "The client hung up before the end of the body.")
            chunks.append(chunk := message.get("body", b""))
            self.size, self.has_more = self.size + len(chunk), message.get("more_body", False)
            if self.size > self.limit:
                raise too_large(self.limit)
            if self.has_more:
                self._allow(len(chunk) / MIN_BYTES_PER_SECOND)
        return b"".join(chunks)

    async def drain(self, batch: bytes, write: Callable[[bytes], object], folder: Path) -> None:
        """Writes `batch` and all the rest, in a thread, to a file in `folder`."""
        written = reserved = 0

        def write_all(pieces: Iterable[bytes]) -> None:
            nonlocal written, reserved
            for piece in pieces:
                write(piece)
                written += len(piece)
                if reserved < written < self.length and written > WRITTEN_BYTES:
                    # Never much more than has come, as a length is only a claim.
                    reserved = min(2 * written, self.length)
                    if largest := max(folder.iterdir(), key=getsize, default=None):
                        reserve(largest, reserved - written)

        while batch:
            if self.service.workers.is_stopped:
                raise interrupted()
            began, received = monotonic(), written + len(batch)
            with self.borrow() if self.borrow else nullcontext(()) as further:
                await uninterrupted(write_all, chain([batch], further), threads=_WRITERS)
            self._allow(monotonic() - began + (written - received) / MIN_BYTES_PER_SECOND)
            batch = await self.batch(WRITTEN_BYTES)

    def _allow(self, seconds: float) -> None:
        self.deadline = min(self.deadline + seconds, monotonic() + self.service.settings.body_timeout_seconds)


# A timer for each body would cost a small prediction a tenth of its time, so one task watches them all.
_waiting: dict[asyncio.Task[Any], _Body] = {}


async def refuse_slow_bodies() -> None:
    while True:
        await asyncio.sleep(0.5)
        for task, body in list(_waiting.items()):
            if body.deadline < monotonic() or body.service.workers.is_stopped:
                del _waiting[task]
                task.cancel()


@lru_cache(maxsize=64)
def _content_type(header: bytes) -> tuple[str, bytes | None]:
    kind, options = parse_options_header(header)
    media_type = kind.decode("latin-1").lower()
    if media_type == "multipart/form-data":
        if not options.get(b"boundary"):
            raise Unreadable(
                "invalid_form", "The Content-Type has no boundary. Let the client set the header."
            )
        return media_type, options[b"boundary"]
    if media_type == "application/json" or media_type.endswith("+json"):
        return "application/json", None
    if media_type not in _UNSAID and not media_type.startswith(_FILE_TYPES):
        raise UnsupportedFormat(
            "unsupported_format",
            f"The Content-Type {quote(media_type)} is not read. Send application/json, "
            "multipart/form-data, text/csv, application/vnd.apache.arrow.stream, "
            "application/vnd.apache.parquet or application/x-npy.",
        )
    return media_type, None


def _said_in_type(content_type: bytes | str | None) -> Fields:
    """The parameters of RFC 4180. The usual charsets are ignored: clients name them whatever they send."""
    options = parse_options_header(content_type)[1]
    charset = options.get(b"charset", b"utf-8").decode("latin-1").lower()
    fields = {} if charset in ("utf-8", "utf8", "us-ascii", "iso-8859-1") else {"encoding": [charset]}
    if options.get(b"header") in (b"present", b"absent"):
        fields["header"] = [str(options[b"header"] == b"present")]
    return fields


def _spool(service: Service, scope: Scope) -> Path:
    """A folder that is removed when the request ends."""
    folder = scope["spool"] = service.scratch.new()
    return folder


async def _receive_form(body: _Body, boundary: bytes, folder: Path, held: int) -> Upload:
    upload, ended, room = Upload(b"", is_json=False), [], MAX_FIELD_BYTES

    def on_field(field: Field) -> None:
        nonlocal room
        if (room := room - len(field.value or b"")) < 0:
            raise FormParserError("The fields are too large.")
        if field.field_name == b"file":
            if field.value:
                raise Invalid(
                    "invalid_field", "`file` is text and not a file. With curl, write -F file=@NAME."
                )
            return
        upload.fields.setdefault((field.field_name or b"").decode(), []).append((field.value or b"").decode())

    def on_file(file: File) -> None:
        with file.file_object as stream:
            if file.field_name == b"spec" and file.size <= MAX_FIELD_BYTES:
                stream.seek(0)
                upload.fields["spec"] = [stream.read().decode("utf-8-sig")]
            elif file.field_name != b"file" or upload.filename is not None:
                raise Invalid("invalid_field", "A form takes one file, in the field `file`.")
            elif file.size or file.file_name:
                stream.seek(0)
                upload.content = (
                    stream.read() if file.in_memory else Path(fsdecode(file.actual_file_name or b""))
                )
                upload.filename = (file.file_name or b"").decode(errors="replace")
                upload.media_type = file.content_type

    config = {
        "MAX_FIELDS": MAX_FIELDS,
        "MAX_FIELD_SIZE": MAX_FIELD_BYTES,
        "MAX_MEMORY_FILE_SIZE": held,
        "UPLOAD_DIR": str(folder),
        "UPLOAD_DELETE_TMP": False,
    }
    try:
        parser = FormParser(
            "multipart/form-data", on_field, on_file, lambda: ended.append(True), boundary, config=config
        )
        try:
            await body.drain(await body.batch(held), parser.write, folder)
        finally:
            # Its callbacks refer back to it, and that cycle would hold the file until a rare full collection.
            parser.parser = None
    except FileError as error:
        raise Unavailable("disk_failed", "The upload cannot be written to the data folder.") from error
    except (FormParserError, ValueError) as error:
        raise Unreadable(
            "invalid_form",
            f"The form is malformed, has a field that is not UTF-8, or is past the limit of {MAX_FIELDS:,} "
            f"fields and {MAX_FIELD_BYTES:,} bytes of them.",
        ) from error
    if not ended:
        raise Unreadable("invalid_form", "The form ends before its closing boundary. Send it again.")
    upload.fields = _said_in_type(upload.media_type) | upload.fields
    return upload
