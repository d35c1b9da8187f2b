"""Requests whose bytes are ready beforehand, so that the client adds little to their time."""

import json
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter

import orjson

from .checks import Failed
from .harness import Timed

HOST = "127.0.0.1"
PATIENCE_SECONDS = 600
BOUNDARY = "the-end-of-a-benchmark-part"
ARROW, NPY = "application/vnd.apache.arrow.stream", "application/x-npy"


@dataclass(frozen=True)
class Request:
    path: str
    # Bytes and files, sent one after another.
    pieces: tuple[bytes | Path, ...] = ()
    headers: dict[str, str] = field(default_factory=dict)
    method: str = "POST"

    @property
    def size(self):
        return sum(piece.stat().st_size if isinstance(piece, Path) else len(piece) for piece in self.pieces)


def to_json(document):
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def json_request(path, document):
    return Request(path, (to_json(document),), {"Content-Type": "application/json"})


def raw_request(path, content, media_type):
    """Asks for a reply in the same format, where the route has a choice."""
    return Request(path, (content,), {"Content-Type": media_type, "Accept": media_type})


def file_fit_request(filename, content, **spec):
    part = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name="
    head = f'{part}"spec"\r\n\r\n{json.dumps(spec)}\r\n{part}"file"; filename="{filename}"\r\n\r\n'
    pieces = (head.encode(), content, f"\r\n--{BOUNDARY}--\r\n".encode())
    return Request("/v1/models", pieces, {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"})


def connect(port):
    connection = HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)
    connection.connect()
    return connection


def is_listening(port):
    try:
        connect(port).close()
    except OSError:
        return False
    return True


def exchange(connection, request):
    """The reply's bytes, and the time from the first byte sent to the last one received."""
    headers = request.headers | {"Content-Length": str(request.size)}
    start = perf_counter()
    connection.request(request.method, request.path, headers=headers)
    for piece in request.pieces:
        if isinstance(piece, Path):
            with piece.open("rb") as file:
                connection.sock.sendfile(file)
        else:
            connection.sock.sendall(piece)
    reply = connection.getresponse()
    body = reply.read()
    seconds = perf_counter() - start
    if reply.status >= 300:
        raise Failed(f"{request.path} answered {reply.status}: {body[:300].decode(errors='replace')}")
    return Timed(seconds, body)
