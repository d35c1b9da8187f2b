"""One write for a reply. uvicorn sends a head and its body apart, and each send wakes the client."""

import asyncio
from typing import Any

# A larger write goes out at once, so that the transport's flow control sees it.
GATHERED_BYTES = 2**16


class GatheringTransport:
    """Holds small writes until the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._soon = transport, loop.call_soon
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._held.append(data)
        if len(data) > GATHERED_BYTES:
            self._flush()
        elif len(self._held) == 1:
            self._soon(self._flush)

    def write_now(self, data: bytes) -> None:
        if self._held:
            self._flush()
        if not self.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.writelines(held)
