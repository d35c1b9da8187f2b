"""Export and import."""

from fastapi import APIRouter, Request, Response

from ...schemas.exchange import EXPORT_MEDIA_TYPES, Export, ExportQuery, ImportBody, ImportQuery
from ...schemas.queries import Query
from ...schemas.replies import Card
from ..access import needs_full_key
from ..example_export import EXPORT
from ..openapi import FILE, json_content, operation
from ..replies import build_response
from ..requests import Ref, model_of, query_of, service_of, upload_of
from .fits import MAKES_MODEL, make_model

_FILES = dict.fromkeys(EXPORT_MEDIA_TYPES.values(), FILE) | json_content(Export)
_FORM_FIELDS = {"file": FILE["schema"], "name": {"type": "string", "default": ""}}
_FORM = {
    "multipart/form-data": {"schema": {"type": "object", "properties": _FORM_FIELDS, "required": ["file"]}}
}

router = APIRouter(tags=["Export and import"], prefix="/v1/models")


@router.get("/{ref}/export", **operation("Export as JSON, ONNX or SQL", _FILES, query=ExportQuery))
async def export(request: Request, ref: Ref) -> Response:
    query = query_of(request, ExportQuery)
    if query.summary and not request.scope["full_access"]:
        raise needs_full_key()
    model = await model_of(request, ref)
    return build_response(await service_of(request).work("exchange.exporting:export", model, query))


@router.post(
    "/import",
    **operation(
        "Import a JSON export",
        Card,
        query=ImportQuery,
        body=json_content(ImportBody, EXPORT) | _FORM,
        **MAKES_MODEL,
    ),
)
async def import_model(request: Request) -> Response:
    service_of(request).workers.check_room()
    # The name stays among the upload's fields, where an Idempotency-Key covers it.
    upload, _ = await upload_of(request, Query)
    return await make_model(request, "exchange.importing:import_model", upload)
