"""Predictions and scores."""

from fastapi import APIRouter, Request, Response

from ...schemas.queries import PredictQuery, Query
from ...schemas.replies import Predictions, Score
from ...services import batching, prediction, scoring
from ...services.documents import JSON
from ...services.model import Model
from ...services.uploads import Upload
from ...services.workspace import Workspace
from .. import examples
from ..access import Headers
from ..openapi import FILE, TABLE_TYPES, json_content, operation, rows_content
from ..replies import JSON_FIELD, Reply, build_response, build_shortcut_response, json_reply
from ..requests import Ref, model_of, negotiate, service_of, upload_of

_OFFERED = (JSON, *TABLE_TYPES)

router = APIRouter(tags=["Predictions"])


@router.post(
    "/v1/models/{ref}/predict",
    **operation(
        "Predict",
        json_content(Predictions) | dict.fromkeys(TABLE_TYPES, FILE),
        query=PredictQuery,
        body=rows_content(examples.PREDICT),
    ),
)
async def predict(request: Request, ref: Ref) -> Response:
    """`Accept` picks the format of the reply."""
    model, media_type = await model_of(request, ref), _reply_type(request.scope["header_map"])
    upload, query = await upload_of(request, PredictQuery)
    light = media_type == JSON and not (query.interval or query.contributions) and model.is_light
    return build_response(
        await service_of(request).read(prediction.answer, upload, model, query, media_type, light=light)
    )


def answer_now(workspace: Workspace, upload: Upload, model: Model, headers: Headers) -> Reply | None:
    if _reply_type(headers) != JSON:
        return None
    return build_shortcut_response(prediction.answer(workspace, upload, model, prediction.PLAIN, JSON))


def answer_together(
    workspace: Workspace, uploads: list[Upload], model: Model, headers: list[Headers]
) -> list[Reply | None]:
    bodies = batching.answer_together(workspace, uploads, model)
    return [
        (body, [JSON_FIELD]) if body and _reply_type(fields) == JSON else None
        for body, fields in zip(bodies, headers, strict=True)
    ]


def _reply_type(headers: Headers) -> str:
    return negotiate(headers.get(b"accept", b""), _OFFERED)


@router.post(
    "/v1/models/{ref}/score",
    **operation("Score on rows with targets", Score, body=rows_content(examples.HOUSES)),
)
async def score(request: Request, ref: Ref) -> Response:
    model = await model_of(request, ref)
    upload, _ = await upload_of(request, Query)
    return json_reply(await service_of(request).read(scoring.answer, upload, model, light=model.is_light))
