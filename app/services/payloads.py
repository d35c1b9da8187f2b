"""Response bodies. A worker writes a large one to a file, which the serving process only streams."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import Invalid
from ..limits import MAX_REPLY_CELLS
from .documents import JSON, iterate_json, to_json
from .workspace import Workspace

# A response of more numbers than this is built in a worker, and one of more bytes is written to a file.
MAX_INLINE_CELLS, MAX_INLINE_BYTES = 500_000, 8 * 2**20


@dataclass(slots=True)
class Payload:
    # A worker returns a path, which the serving process opens before it removes the task's directory.
    content: bytes | Path | BinaryIO
    media_type: str = JSON
    headers: Mapping[str, str] | None = None


def check_response_size(workspace: Workspace, cell_count: int, remedy: str) -> None:
    """Reject a response of more numbers than the limit, and move the task to a worker for a large one."""
    if cell_count > MAX_REPLY_CELLS:
        raise Invalid(
            "too_much_work",
            f"The response would hold {cell_count:,} numbers, and the limit is {MAX_REPLY_CELLS:,}. {remedy}",
        )
    if cell_count > MAX_INLINE_CELLS:
        workspace.own_folder()


def build_json_payload(
    workspace: Workspace, document: dict[str, Any], headers: Mapping[str, str] | None = None
) -> Payload:
    if workspace.scratch is None:
        return Payload(to_json(document), JSON, headers)
    return build_payload(workspace, iterate_json(document), JSON, headers)


def build_payload(
    workspace: Workspace, chunks: Iterable[bytes], media_type: str, headers: Mapping[str, str] | None = None
) -> Payload:
    buffer, remaining = BytesIO(), iter(chunks)
    for chunk in remaining:
        if workspace.scratch is not None and buffer.tell() + len(chunk) > MAX_INLINE_BYTES:
            path = workspace.scratch / "response"
            with path.open("wb") as file:
                file.writelines([buffer.getvalue(), chunk])
                file.writelines(remaining)
            return Payload(path, media_type, headers)
        buffer.write(chunk)
    return Payload(buffer.getvalue(), media_type, headers)
