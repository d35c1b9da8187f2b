"""Requests as bytes, and replies from a bare socket."""

import json
from http.client import HTTPResponse


def request(path, document, *fields, version="1.1"):
    body = document if isinstance(document, bytes) else json.dumps(document).encode()
    head = [f"POST {path} HTTP/{version}", "Host: localhost", f"Content-Length: {len(body)}", *fields]
    return "\r\n".join([*head, "", ""]).encode() + body


def receive(connection):
    """With a buffer of one byte, so that the next reply stays in the socket."""
    reply = HTTPResponse(connection)
    reply.fp.close()
    reply.fp = connection.makefile("rb", buffering=1)
    reply.begin()
    return reply, reply.read()
