"""Any error as an RFC 9457 problem."""

import logging
import traceback
from http import HTTPStatus
from typing import Any

from . import errors

log = logging.getLogger(__name__)

_STATUSES = {
    errors.Unreadable: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.WrongMethod: 405,
    errors.NotAcceptable: 406,
    errors.TooSlow: 408,
    errors.Conflict: 409,
    errors.Damaged: 409,
    errors.Stale: 412,
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.BetahatError: 500,
}


def problem_of(error: Exception) -> dict[str, Any]:
    """A fault of ours is logged with its stack but without its message, which may hold a user's cells."""
    if isinstance(error, OSError) and error.errno:
        error = errors.disk_error(error)
    if not isinstance(error, errors.BetahatError):
        stack = str(error) if isinstance(error, errors.Fault) else stack_of(error)
        log.error("Internal error", extra={"fields": {"stack": stack}})
        error = errors.BetahatError(
            "internal_error", "The request met a fault in betahat. The log has its stack."
        )
    status = _STATUSES[type(error)]
    title = HTTPStatus(status).phrase
    return {
        "type": "about:blank",
        "title": title,
        "status": status,
        "code": error.code,
        "detail": error.detail,
    }


def stack_of(error: BaseException) -> str:
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
