"""Reading a long body of known length straight from its socket.

The thread that stores a piece then finds it in its own core's cache, and the event loop stays free.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from socket import socket

PIECE_BYTES = 2 * 2**20
# Other work waits for the thread, and a cancellation does too.
MOST_PIECES, PATIENCE_SECONDS = 64, 0.002


@dataclass(slots=True)
class LongBody:
    left: int

    def pieces_at_hand(self, connection: socket) -> Iterator[bytes]:
        """Waiting for a slow client, and noticing one that has gone, are left to the event loop."""
        connection.settimeout(PATIENCE_SECONDS)
        for _ in range(MOST_PIECES):
            try:
                piece = connection.recv(min(self.left, PIECE_BYTES)) if self.left else b""
            except OSError:
                return
            if not piece:
                return
            self.left -= len(piece)
            yield piece
