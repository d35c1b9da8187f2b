"""uvicorn's HTTP connection, with limits between requests, fewer copies of a body, and the shortcut."""

import asyncio
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from itertools import chain
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ..services.service import LOOP_BYTES
from .gate import Gate
from .long_body import LongBody
from .shortcut import LONGEST_URL, Shortcut, shortcut_to
from .transport import GatheringTransport

MAX_HEAD_BYTES = 2**20
# A body is passed on in pieces of this size, or as far as it has come after this time.
PIECE_BYTES, PIECE_SECONDS = 2 * 2**20, 0.02
_INVALID = "Invalid HTTP request received."
_FIELD = b"%b: %b\r\n".__mod__

# Those whose request came whole in this turn of the event loop. Answering them together is cheaper, and so
# is writing one reply after another: a client then wakes once for several.
_waiting: dict["Connection", None] = {}


class _Flow(FlowControl):
    """Reads nothing while requests wait in line. uvicorn would read many more for each that it answers."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if not self._pipeline:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    """One that has got no further between two looks is dropped. By itself uvicorn would hold a head that
    never ends, and a timer per request would cost more."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gate, self._output = cast(Gate, self.app), GatheringTransport(transport, self.loop)
        self._head_bytes = self._shortcuts_taken = 0
        # Unlike a list of pieces that is joined, it holds a long body once, which then fits in the cache.
        self._body = BytesIO()
        self._long: LongBody | None = None
        # While there is one, uvicorn has not been told of the request.
        self._shortcut: Shortcut | None = None
        self._is_whole = False
        self._passing: asyncio.TimerHandle | None = None
        super().connection_made(cast(asyncio.Transport, self._output))
        self.flow = _Flow(self.transport, self.pipeline)
        self._look(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        self._pass_on()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._pass_on()
        super().shutdown()

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has no more to send may still be waiting for its reply."""
        self._pass_on()
        if self.cycle is None or self.cycle.response_complete or self.cycle.more_body:
            self.transport.close()
        else:
            self.cycle.keep_alive = False
        return True

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        if self._long:
            data = self._past_parser(self._long, bytes(data))
        while data:
            try:
                self.parser.feed_data(data)
                break
            except HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + data[upgrade.args[0] :]
            except HttpParserError:
                self.logger.warning(_INVALID)
                self.send_400_response(_INVALID)
                return
        if self._is_whole:
            if not _waiting:
                self.loop.call_soon(_answer_waiting)
            _waiting[self] = None
            return
        if self._body.tell() >= PIECE_BYTES:
            self._pass_on()
        elif (self._body.tell() or self._shortcut) and not self._passing:
            self._passing = self.loop.call_later(PIECE_SECONDS, self._pass_on)
        # The parser keeps all of a head, and of the fields that may follow a body in chunks.
        self._head_bytes += len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too large.")

    def on_message_begin(self) -> None:
        # Requests that are sent without waiting for replies must take turns with other connections.
        if self._is_whole:
            self._pass_on()
        self._long = None
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        parser, scope = self.parser, cast(dict[str, Any], self.scope)
        if parser.should_upgrade():
            if parser.get_method() == b"CONNECT":
                raise HttpParserError("This is no proxy.")
            return
        headers = scope["header_map"] = dict(self.headers)
        self._head_bytes, length = 0, int(headers.get(b"content-length", 0))
        if length > LOOP_BYTES:
            self._long = LongBody(length)
            if self.scheme == "http":
                scope["borrow_body"] = partial(self._lend, self._long)
        if (
            (self.cycle is None or self.cycle.response_complete)
            and parser.get_method() == b"POST"
            and len(self.url) <= LONGEST_URL
            and 0 < length <= LOOP_BYTES
            # uvicorn sees to all that is unusual in HTTP.
            and b"host" in headers
            and len(headers) == len(self.headers)
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (self.expect_100_continue or self.flow.write_paused)
            and (shortcut := shortcut_to(self.url))
        ):
            self._shortcut, scope["method"], scope["path"] = shortcut, "POST", shortcut.path
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._body.write(body)
        self._head_bytes = 0
        if self._long:
            self._long.left -= len(body)

    def on_message_complete(self) -> None:
        self._is_whole = not self.parser.should_upgrade()
        if self._is_whole and not self._shortcut:
            self._pass_on()

    def _past_parser(self, long: LongBody, data: bytes) -> bytes:
        """The parser would only copy the rest of a body of known length. Returns what follows the body."""
        following = data[long.left :] if self.cycle.keep_alive else b""
        if long.left:
            self.on_body(data[: long.left])
            if not long.left:
                self.on_message_complete()
        if following:
            self._pass_on()
            self._long = None
            self._renew_parser()
        return following

    @contextmanager
    def _lend(self, long: LongBody) -> Iterator[Iterable[bytes]]:
        """The next pieces of the body, for a thread to read from the socket meanwhile."""
        if not long.left or self.transport.is_closing():
            yield ()
            return
        self._pass_on()
        self.flow.pause_reading()
        held, self.cycle.body = bytes(self.cycle.body), bytearray()
        try:
            with self.transport.get_extra_info("socket").dup() as socket:
                yield chain([held], long.pieces_at_hand(socket))
        finally:
            if not long.left and not self.transport.is_closing():
                self.on_message_complete()
            self.flow.resume_reading()

    def _renew_parser(self) -> None:
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn has it

    def _without_upgrade(self) -> bytes:
        """The head, for a new parser. Java's client offers HTTP/2, and the parser then skips the body."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        fields = b"".join(_FIELD(field) for field in self.headers if field[0] != b"upgrade")
        self._renew_parser()
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, fields)

    def _reply(self, body: bytes, fields: list[tuple[bytes, bytes]]) -> None:
        head = b"".join(map(_FIELD, self.server_state.default_headers + fields))
        self._output.write_now(
            b"%b%bcontent-length: %d\r\n\r\n%b" % (STATUS_LINE[200], head, len(body), body)
        )
        self._shortcuts_taken += 1
        self._let_go()

    def _pass_on(self) -> None:
        """Gives uvicorn what has come of the request."""
        if self._shortcut:
            super().on_headers_complete()
        if (body := self._body.getvalue()) and not self.cycle.response_complete:
            # Bytes reach the application without a copy, which the bytearray in their place would need.
            self.cycle.body = bytes(self.cycle.body) + body  # type: ignore[assignment]
            if len(self.cycle.body) >= PIECE_BYTES:
                self.flow.pause_reading()
            self.cycle.message_event.set()
        if self._is_whole:
            super().on_message_complete()
        self._let_go()

    def _let_go(self) -> None:
        self._shortcut, self._is_whole, self._body = None, False, BytesIO()
        if self._passing:
            self._passing.cancel()
            self._passing = None

    def _look(self, before: object) -> None:
        self._pass_on()
        unsent = self.transport.get_write_buffer_size()
        waits_for_client = self.cycle is None or self.cycle.response_complete or unsent
        state = (self.cycle, self._shortcuts_taken, unsent) if waits_for_client else None
        if state is not None and state == before:
            self.transport.abort()
        else:
            self._next_look = self.loop.call_later(self.timeout_keep_alive, self._look, state)


def _answer_waiting() -> None:
    groups: dict[Shortcut, list[Connection]] = {}
    for connection in _waiting:
        if connection._is_whole and connection._shortcut:
            groups.setdefault(connection._shortcut, []).append(connection)
    _waiting.clear()
    for shortcut, group in groups.items():
        replies = group[0]._gate.take(shortcut, [(one.scope, one._body.getvalue()) for one in group])
        for place, connection in enumerate(group):
            if place in replies:
                connection._reply(*replies[place])
            else:
                connection._pass_on()
