"""The console's routes. `/` is an empty frame, which its script fills with the fragments under /console.

Fragments only read. Whatever changes something, the script asks of the public API.
"""

import asyncio
import re
from pathlib import Path, PurePath

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from ..api.requests import model_of, query_of, service_of
from ..errors import NotFound
from ..schemas.queries import PageQuery, TargetQuery
from ..services import datasets
from .example import diabetes_csv
from .model_page import model_values, version_values
from .rendering import HEADERS, render

MOST_COLUMNS, MOST_ROWS, SLIDER_ROWS, LEVEL = 500, 1_000, 12, 0.95
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = {file.name: file for file in Path(__file__).with_name("static").iterdir() if file.suffix in _TYPES}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def frame(request: Request) -> Response:
    return await render("frame.html", needs_key=not request.scope["full_access"])


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in _STATIC:
        raise NotFound("not_found", "There is no such file.")
    return FileResponse(_STATIC[name], headers=HEADERS, media_type=_TYPES[_STATIC[name].suffix])


@router.get("/console/diabetes.csv")
async def example(request: Request) -> Response:
    return Response(await service_of(request).work(diabetes_csv), media_type="text/csv")


@router.get("/console/models")
async def home(request: Request) -> Response:
    return await render("home.html", **await service_of(request).registry.page(query_of(request, PageQuery)))


@router.get("/console/datasets")
async def dataset_list(request: Request) -> Response:
    page = await asyncio.to_thread(datasets.page, service_of(request).folder, query_of(request, PageQuery))
    return await render("datasets.html", **page)


@router.get("/console/datasets/{id}")
async def dataset(request: Request, id: str) -> Response:
    about = await asyncio.to_thread(datasets.describe, service_of(request).folder, id)
    columns = about["columns"]
    # A target is usually first or last.
    shown = columns[: MOST_COLUMNS // 2] + columns[MOST_COLUMNS // 2 :][-MOST_COLUMNS // 2 :]
    name = re.sub(r"[^A-Za-z0-9_]+", "-", PurePath(about["source"] or "").stem).strip("-_")[:64]
    return await render("dataset.html", dataset=about, columns=shown, name=name)


@router.get("/console/models/{ref}")
async def model(request: Request, ref: str) -> Response:
    shown, target = await model_of(request, ref), query_of(request, TargetQuery).target
    origin, with_key = str(request.base_url).rstrip("/"), "authorization" in request.headers
    return await render(
        "model.html", **await asyncio.to_thread(model_values, shown, target, origin, with_key)
    )


@router.get("/console/models/{ref}/versions")
async def versions(request: Request, ref: str) -> Response:
    shown, registry = await model_of(request, ref), service_of(request).registry
    values = await asyncio.to_thread(version_values, registry, await registry.family(shown.name))
    return await render("versions.html", model=shown, **values)


@router.get("/console/models/{ref}/coefficients")
async def coefficients(request: Request, ref: str) -> Response:
    shown, target = await model_of(request, ref), query_of(request, TargetQuery).target
    table = await service_of(request).work("plots.tables:coefficient_rows", shown, target, LEVEL, MOST_ROWS)
    return await render("coefficients.html", level=LEVEL, **table)


@router.get("/console/models/{ref}/path")
async def path(request: Request, ref: str) -> Response:
    shown, target = await model_of(request, ref), query_of(request, TargetQuery).target
    steps = await service_of(request).work("plots.tables:path_steps", shown, target, SLIDER_ROWS)
    return await render("slider.html", **steps)
