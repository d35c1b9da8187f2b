"""Health, metrics, and the interactive documentation, which needs no internet."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ...errors import NotFound
from ...schemas.replies import Health
from ..openapi import operation
from ..replies import json_reply
from ..requests import service_of

_ASSETS = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png")

router = APIRouter(tags=["Operations"])


@router.get("/healthz", **operation("Whether the process lives", Health))
async def healthz() -> Response:
    return json_reply({"status": "ok"})


@router.get("/readyz", **operation("Whether the process serves", Health))
async def readyz() -> Response:
    """The port opens only once the registry is loaded, and predictions need nothing else."""
    return json_reply({"status": "ready"})


@router.get("/metrics", **operation("Prometheus metrics", {"text/plain": {"schema": {"type": "string"}}}))
async def metrics(request: Request) -> Response:
    await service_of(request).registry.catch_up()
    return Response(request.scope["metrics"].render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/docs", include_in_schema=False)
async def docs() -> Response:
    script, style, icon = (f"/docs/{name}" for name in _ASSETS)
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="betahat API",
        swagger_js_url=script,
        swagger_css_url=style,
        swagger_favicon_url=icon,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )


@router.get("/docs/{name}", include_in_schema=False)
async def docs_asset(name: str) -> Response:
    package = find_spec("fastapi_swagger")
    if name not in _ASSETS or package is None or package.origin is None:
        raise NotFound("not_found", "There is no such file.")
    return FileResponse(Path(package.origin).with_name("resources") / name)
