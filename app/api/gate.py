"""What every request passes: its id, the access check, the shaping of errors, metrics and the log."""

import logging
import re
import secrets
from collections.abc import Sequence
from itertools import count
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..logs import request_id
from ..services.service import Service, uninterrupted
from .access import Access, Headers
from .bodies import json_upload
from .metrics import Metrics
from .replies import Reply, error_reply
from .shortcut import Shortcut

log = logging.getLogger(__name__)

_USABLE_ID = re.compile(rb"[\w.:-]{1,64}").fullmatch
# When these succeed, there are too many to log at the usual level.
_ROUTINE = (
    "/predict",
    "/infer",
    "/invocations",
    "/ping",
    "/health",
    "/healthz",
    "/readyz",
    "/live",
    "/ready",
    "/metrics",
)


class Gate:
    def __init__(self, app: ASGIApp, service: Service, access: Access) -> None:
        self.app, self.service, self.access, self.metrics = app, service, access, Metrics(service)
        self._prefix, self._numbers = secrets.token_hex(4).encode(), count(1)
        self._logs_all = log.isEnabledFor(logging.DEBUG)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = perf_counter(), 0
        headers = scope["header_map"] = dict(scope["headers"])
        scope["service"], scope["metrics"] = self.service, self.metrics
        request_id.set((identity := self._identity(headers)).decode())

        async def stamp(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity), _NO_SNIFFING]
            await send(message)

        try:
            self.access.check(scope, headers)
            await self.app(scope, receive, stamp)
        except Exception as error:
            reply = error_reply(scope, error)
            _forget_frames(error)
            if not status:
                await reply(scope, receive, stamp)
        finally:
            self._record(scope, identity, getattr(scope.get("route"), "path", "none"), status, started)
            if "spool" in scope:
                await uninterrupted(self.service.scratch.release, scope["spool"])

    def take(self, shortcut: Shortcut, requests: Sequence[tuple[Any, bytes]]) -> dict[int, Reply]:
        """From scopes and bodies to the replies of those that succeed at once. Others are for `__call__`."""
        started, model = perf_counter(), self.service.registry.at_hand(shortcut.ref)
        if model is None or not model.is_light:
            return {}
        places, uploads, headers = [], [], []
        for place, (scope, body) in enumerate(requests):
            try:
                self.access.check(scope, fields := scope["header_map"])
                upload = json_upload(fields, body)
            except Exception:
                continue
            if upload:
                places.append(place)
                uploads.append(upload)
                headers.append(fields)
        answers = shortcut.answer_all(self.service.small_workspace, uploads, model, headers)
        replies = {}
        for place, fields, reply in zip(places, headers, answers, strict=True):
            if reply:
                reply[1].extend([(b"x-request-id", identity := self._identity(fields)), _NO_SNIFFING])
                self._record(requests[place][0], identity, shortcut.route, 200, started)
                replies[place] = reply
        return replies

    def _identity(self, headers: Headers) -> bytes:
        given = headers.get(b"x-request-id")
        return given if given and _USABLE_ID(given) else b"%b-%x" % (self._prefix, next(self._numbers))

    def _record(self, scope: Scope, identity: bytes, route: str, status: int, started: float) -> None:
        seconds = perf_counter() - started
        self.metrics.observe(scope["method"], route, status, seconds)
        if self._logs_all or status != 200 or not route.endswith(_ROUTINE):
            _log(scope, identity, route, status, seconds)


_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


def _forget_frames(error: BaseException | None) -> None:
    """They hold the body and, in a cycle with the error, would keep it until a rare full collection."""
    while error:
        error.__traceback__ = None
        error = error.__context__


def _log(scope: Scope, identity: bytes, route: str, status: int, seconds: float) -> None:
    """Neither the query nor an error's detail is logged: they may hold cells."""
    fields = {"request_id": identity.decode(), "method": scope["method"], "route": route, "status": status}
    fields |= {"path": scope["path"][:200], "ms": round(1e3 * seconds, 2), "code": scope.get("error_code")}
    log.log(logging.WARNING if status >= 500 else logging.INFO, "request", extra={"fields": fields})
