"""Paths, the summary table, collinearity and residuals."""

from fastapi import APIRouter, Request, Response

from ...schemas.bodies import FitBody
from ...schemas.queries import PathQuery, SummaryQuery, TargetQuery
from ...schemas.replies import Diagnostics, Path, Residuals, Summary
from ...services.documents import JSON
from ...services.uploads import Upload
from .. import examples
from ..openapi import json_content, operation, rows_content
from ..replies import build_response
from ..requests import Ref, model_of, negotiate, query_of, service_of, upload_of

_SUMMARY = json_content(Summary) | {"text/plain": {"schema": {"type": "string"}}}
_TRAINING_ROWS = rows_content(examples.HOUSES)

router = APIRouter(tags=["Analysis"], prefix="/v1")


@router.get("/models/{ref}/path", **operation("Trace a model's path", Path, query=PathQuery))
async def model_path(request: Request, ref: Ref) -> Response:
    model, query = await model_of(request, ref), query_of(request, PathQuery)
    return build_response(await service_of(request).work("paths:model_path", model, query))


@router.post(
    "/path",
    **operation(
        "Trace a path, storing nothing", Path, query=PathQuery, body=rows_content(examples.PATH, FitBody)
    ),
)
async def posted_path(request: Request) -> Response:
    service_of(request).workers.check_room()
    # In a form, `target` belongs to the spec. In the query, it picks one of the spec's.
    upload, query = await upload_of(request, PathQuery, from_form=False)
    return build_response(await service_of(request).work("paths:posted_path", upload, query))


@router.get("/models/{ref}/summary", **operation("Standard errors and tests", _SUMMARY, query=SummaryQuery))
async def summary(request: Request, ref: Ref) -> Response:
    """For unconstrained `linear` models. `Accept: text/plain` gives a table like R's."""
    return await _summary(request, ref, None, query_of(request, SummaryQuery))


@router.post(
    "/models/{ref}/summary",
    **operation(
        "Robust standard errors, from the training rows", _SUMMARY, query=SummaryQuery, body=_TRAINING_ROWS
    ),
)
async def robust_summary(request: Request, ref: Ref) -> Response:
    return await _summary(request, ref, *await upload_of(request, SummaryQuery))


@router.get("/models/{ref}/diagnostics", **operation("Collinearity", Diagnostics))
async def diagnostics(request: Request, ref: Ref) -> Response:
    return build_response(
        await service_of(request).work("inference:diagnostics", await model_of(request, ref))
    )


@router.post(
    "/models/{ref}/residuals",
    **operation(
        "Residuals and influence of the training rows", Residuals, query=TargetQuery, body=_TRAINING_ROWS
    ),
)
async def residuals(request: Request, ref: Ref) -> Response:
    model = await model_of(request, ref)
    upload, query = await upload_of(request, TargetQuery)
    return build_response(await service_of(request).work("inference:residuals", upload, model, query))


async def _summary(request: Request, ref: str, upload: Upload | None, query: SummaryQuery) -> Response:
    media_type = negotiate(request.scope["header_map"].get(b"accept", b""), (JSON, "text/plain"))
    model = await model_of(request, ref)
    return build_response(
        await service_of(request).work("inference:summary", upload, model, query, media_type)
    )
