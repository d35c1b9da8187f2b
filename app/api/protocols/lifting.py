"""Large arrays of numbers that lie anywhere in a JSON body go straight to NumPy."""

import re
import secrets
from typing import Any

from ...arrays import Floats
from ...errors import Unreadable
from ...schemas.base import Parsed, parse
from ...schemas.encoding import Encoding
from ...tables.json_body import LIFT_BYTES, lift

_MEMBER = re.compile(rb'"(?:data|instances|inputs)"\s*:\s*(?=\[[\s\[]*[-\d])')
# No caller can write a ticket of their own.
_TICKET = secrets.token_hex(12)


class Lifted:
    """A body with a ticket in place of each array, in lists as deep as the array's."""

    def __init__(self, text: bytes, encoding: Encoding) -> None:
        self.unclaimed: dict[str, Floats] = {}
        pieces: list[bytes] = []
        copied = searched = 0
        # A level may be a whole number with more digits than a float keeps.
        worthwhile = len(text) >= LIFT_BYTES and not encoding.categories
        while worthwhile and (member := _MEMBER.search(text, searched)):
            start, searched = member.end(), _end_of_numbers(text, member.end())
            end = text.rfind(b"]", start, searched) + 1
            if end - start < LIFT_BYTES:
                continue
            if lifted := lift(b"".join([b'{"data":', memoryview(text)[start:end], b"}"]), {"data": (1, 2)}):
                ticket = f"{_TICKET}{len(pieces)}"
                array = self.unclaimed[ticket] = lifted[1]["data"]
                pieces += [text[copied:start], b"[" * array.ndim, b'"%b"' % ticket.encode()]
                pieces.append(b"]" * array.ndim)
                copied = end
        self._whole, self._rest = text, b"".join([*pieces, text[copied:]])

    def parse(self, schema: type[Parsed]) -> Parsed:
        try:
            return parse(schema, self._rest)
        except Unreadable:
            if not self.unclaimed:
                raise
            # An error of syntax names a place, which must be one in the text that was sent.
            return parse(schema, self._whole)

    def claim(self, value: Any) -> Any:
        """The array for a ticket, and any other value as it is."""
        inner = value
        while isinstance(inner, list) and len(inner) == 1:
            inner = inner[0]
        return self.unclaimed.pop(inner, value) if isinstance(inner, str) else value


def _end_of_numbers(text: bytes, start: int) -> int:
    """An array of numbers ends before the next key, or with its object."""
    quote = text.find(b'"', start)
    limit = len(text) if quote < 0 else quote
    brace = text.find(b"}", start, limit)
    return limit if brace < 0 else brace
