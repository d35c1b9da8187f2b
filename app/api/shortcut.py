"""Small predictions that are answered without ASGI and the router, which would take longer than they do.

Whatever fails here, or would have to wait, is left to the route, which calls the same function.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from ..services.model import Model
from ..services.uploads import Upload
from ..services.workspace import Workspace
from .access import Headers
from .replies import Reply
from .routes import mlflow, open_inference, predictions

Answer = Callable[[Workspace, Upload, Model, Headers], Reply | None]

_ANSWERS: dict[str, Answer] = {
    "/v1/models/{ref}/predict": predictions.answer_now,
    "/v1/models/{ref}/invocations": mlflow.answer_now,
    "/v2/models/{name}/infer": open_inference.answer_now,
    "/v2/models/{name}/versions/{version}/infer": open_inference.answer_now,
}
_PATTERNS = {route: re.compile(re.sub(r"\{\w+\}", lambda _: r"([\w.@-]+)", route)) for route in _ANSWERS}
LONGEST_URL = 300


@dataclass(frozen=True, slots=True, eq=False)
class Shortcut:
    route: str
    path: str
    ref: str
    answer: Answer

    def answer_all(
        self, workspace: Workspace, uploads: list[Upload], model: Model, headers: list[Headers]
    ) -> list[Reply | None]:
        replies: list[Reply | None] = [None] * len(uploads)
        if len(uploads) > 1 and self.answer is predictions.answer_now:
            with suppress(Exception):
                replies = predictions.answer_together(workspace, uploads, model, headers)
        for place, reply in enumerate(replies):
            if reply is None:
                with suppress(Exception):
                    replies[place] = self.answer(workspace, uploads[place], model, headers[place])
        return replies


@lru_cache(maxsize=1_024)
def shortcut_to(url: bytes) -> Shortcut | None:
    path = unquote(url.decode("latin-1"))
    for route, pattern in _PATTERNS.items():
        if url.isascii() and (match := pattern.fullmatch(path)):
            return Shortcut(route, path, "@".join(match.groups()), _ANSWERS[route])
    return None
