"""What can go wrong with a request. `code` is stable; `detail` names the cause and says what to do."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from heapq import nlargest
from itertools import islice, pairwise


class BetahatError(Exception):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Unreadable(BetahatError):
    """The body cannot be parsed."""


class Unauthenticated(BetahatError):
    """The key is missing or unknown."""


class Forbidden(BetahatError):
    """The caller may not do this."""


class WrongMethod(BetahatError):
    """The route exists, but not with this method."""


class NotAcceptable(BetahatError):
    """The route cannot answer in any of the formats that the caller accepts."""


class NotFound(BetahatError):
    """There is no such model, dataset or job."""


class Conflict(BetahatError):
    """The request does not fit the present state of what it names."""


class Damaged(Conflict):
    """What is stored cannot be read."""


class Stale(BetahatError):
    """What the caller expected to replace has changed."""


class TooSlow(BetahatError):
    """The body did not arrive in time."""


class TooLarge(BetahatError):
    """The body is past a stated limit."""


class UnsupportedFormat(BetahatError):
    """The body is in a format that the route does not take."""


class Invalid(BetahatError):
    """The body was parsed, and its content is wrong."""


class Busy(BetahatError):
    """The queue is full; the same request may succeed later."""


class Unavailable(BetahatError):
    """Something that the service depends on has failed: a worker, the disk or the database."""


class CannotStart(Exception):
    """The settings or the data folder keep a command from running. The message says what to do."""


class Fault(Exception):
    """A fault of ours in a worker process, with its stack as the text."""


def disk_error(error: OSError) -> Unavailable:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Unavailable(
            "disk_full", "The disk is full, and nothing was stored. Delete datasets or models."
        )
    return Unavailable("disk_failed", f"The data folder cannot be read or written: {error.strerror}.")


def quote(text: object) -> str:
    """A user's name or cell, short enough for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= 60 else shown[:57] + "...")


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(quote(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that proposes the nearest known name, or nothing."""
    wanted = name[:60].casefold()
    spellings = {other[:60].casefold(): other for other in islice(known, 2_000)}
    # difflib is slow, so it sees only the names that share most pairs of letters.
    pairs = set(pairwise(wanted))
    likely = nlargest(30, spellings, key=lambda other: len(pairs.intersection(pairwise(other))))
    nearest = get_close_matches(wanted, likely, n=1)
    return f" Did you mean {quote(spellings[nearest[0]])}?" if nearest else ""
