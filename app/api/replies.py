"""Replies, and errors in the shape that each protocol expects."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ..problems import problem_of
from ..services.documents import JSON, to_json
from ..services.payloads import Payload

PROBLEM = "application/problem+json"
RETRY_SECONDS = 2
STREAM_CHUNK_BYTES = 2**20
# A body, and its header fields other than its length.
Reply = tuple[bytes, list[tuple[bytes, bytes]]]
JSON_FIELD = (b"content-type", JSON.encode())


def json_reply(document: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """`document` may be JSON already, as bytes."""
    return Response(document if isinstance(document, bytes) else to_json(document), status, headers, JSON)


def build_response(payload: Payload) -> Response:
    if isinstance(payload.content, bytes):
        return Response(payload.content, headers=payload.headers, media_type=payload.media_type)
    assert not isinstance(payload.content, Path)
    return _OpenFileResponse(payload.content, payload.headers or {}, payload.media_type)


def build_shortcut_response(payload: Payload) -> Reply:
    """Convert a payload that was built in the serving process."""
    assert isinstance(payload.content, bytes)
    fields = [(b"content-type", payload.media_type.encode())]
    if payload.headers:
        fields += [(name.lower().encode(), value.encode()) for name, value in payload.headers.items()]
    return payload.content, fields


class _OpenFileResponse(StreamingResponse):
    """Streams a file that no longer has a path, and closes it even if the client disconnects."""

    def __init__(self, file: BinaryIO, headers: Mapping[str, str], media_type: str) -> None:
        headers = {**headers, "Content-Length": str(os.fstat(file.fileno()).st_size)}
        super().__init__(
            iter(partial(file.read, STREAM_CHUNK_BYTES), b""), headers=headers, media_type=media_type
        )
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


def error_reply(scope: Scope, error: Exception) -> Response:
    problem, path = problem_of(error), scope["path"]
    status, scope["error_code"] = problem["status"], problem["code"]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(RETRY_SECONDS)
    if status == 405:
        headers["Allow"] = scope.get("allowed", "")
    if status == 408:
        headers["Connection"] = "close"
    if path == "/v2" or path.startswith("/v2/"):
        return json_reply({"error": problem["detail"]}, 400 if status == 422 else status, headers)
    if path.count("/") == 4 and path.endswith(("/invocations", "/ping", "/health", "/version")):
        status = 400 if status == 422 else status
        return json_reply(
            {"error_code": _MLFLOW_CODES.get(status, "BAD_REQUEST"), "message": problem["detail"]},
            status,
            headers,
        )
    return Response(to_json(problem), status, headers, PROBLEM)


_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}
