"""The application, put together."""

import asyncio
import gc
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from .api.access import Access
from .api.bodies import refuse_slow_bodies
from .api.gate import Gate
from .api.metrics import remove_orphaned_folder
from .api.openapi import document_of
from .api.routes import (
    analysis,
    datasets,
    exchange,
    fits,
    mlflow,
    models,
    open_inference,
    operations,
    plots,
    predictions,
)
from .console import pages
from .errors import NotFound, Unreadable, WrongMethod
from .logs import start_logging
from .schemas.base import explain
from .services.allocator import keep_freed_memory
from .services.service import Service
from .services.worker_loop import end_with_parent
from .settings import Settings

_ROUTERS = [
    fits.router,
    predictions.router,
    analysis.router,
    plots.router,
    exchange.router,
    models.router,
    datasets.router,
    open_inference.router,
    mlflow.router,
    operations.router,
    pages.router,
]


def create_app() -> ASGIApp:
    settings = Settings()
    start_logging(settings.log_level)
    end_with_parent(signal.SIGTERM)
    keep_freed_memory(48 * 2**20)
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running():
            # What exists by now lives for ever, and each full collection would walk it.
            gc.freeze()
            # Requests make few cycles, and collecting after every 700 objects would slow large JSON.
            gc.set_threshold(20_000)
            watcher = asyncio.create_task(refuse_slow_bodies())
            _on_stop_signal(service.drain)
            yield
            watcher.cancel()
        remove_orphaned_folder()

    app = FastAPI(
        title="betahat",
        version=version("betahat"),
        description="Linear, ridge, lasso and elastic-net regression: exact answers with a certificate.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((Exception, HTTPException, RequestValidationError), _pass_to_gate),
    )
    for router in _ROUTERS:
        app.include_router(router)
    app.openapi = cache(partial(document_of, app))  # type: ignore[method-assign]
    return Gate(app, service, Access(settings))


def _on_stop_signal(action: Callable[[], object]) -> None:
    """uvicorn tells the application of a stop only once the requests have ended."""
    loop = asyncio.get_running_loop()

    def handle(before: Callable[..., Any], *arguments: Any) -> None:
        loop.call_soon_threadsafe(action)
        before(*arguments)

    for number in (signal.SIGTERM, signal.SIGINT):
        if (
            callable(before := signal.getsignal(number))
            and threading.current_thread() is threading.main_thread()
        ):
            signal.signal(number, partial(handle, before))


async def _pass_to_gate(request: Request, error: Exception) -> NoReturn:
    """The gate shapes every error, so the framework's own become ours."""
    if isinstance(error, RequestValidationError):
        raise explain(error.errors())
    if not isinstance(error, HTTPException):
        raise error
    if error.status_code == 405:
        # The router knows only the methods of the first route that has the path.
        described = request.app.openapi()["paths"].get(
            getattr(request.scope.get("route"), "path", None), ["get"]
        )
        request.scope["allowed"] = ", ".join(sorted(described)).upper()
        raise WrongMethod(
            "method_not_allowed", "The route does not take this method. The routes are at /docs."
        )
    if error.status_code == 404:
        raise NotFound("not_found", "There is no such route. The routes are at /docs.")
    raise Unreadable("bad_request", f"{error.detail}.")
