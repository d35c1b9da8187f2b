"""The routes of MLflow's scoring server, under each model's address."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from ...schemas.protocols import Invocation, InvocationError, InvocationReply
from ...schemas.queries import Query
from ...schemas.replies import Health
from ...services.model import Model
from ...services.uploads import Upload
from ...services.workspace import Workspace
from .. import examples
from ..access import Headers
from ..openapi import FILE, json_content, operation
from ..protocols.mlflow import invoke
from ..replies import Reply, build_response, build_shortcut_response, json_reply
from ..requests import Ref, model_of, service_of, upload_of

_ERRORS = json_content(InvocationError)
_BODY = json_content(Invocation, {"dataframe_records": examples.PREDICT["records"]}) | dict.fromkeys(
    ("text/csv", "application/vnd.apache.parquet"), FILE
)

router = APIRouter(tags=["MLflow"], prefix="/v1/models/{ref}")


@router.post(
    "/invocations", **operation("Predict, as MLflow does", InvocationReply, body=_BODY, errors=_ERRORS)
)
async def invocations(request: Request, ref: Ref) -> Response:
    model = await model_of(request, ref)
    upload, _ = await upload_of(request, Query)
    return build_response(await service_of(request).read(invoke, upload, model, light=model.is_light))


def answer_now(workspace: Workspace, upload: Upload, model: Model, headers: Headers) -> Reply:
    return build_shortcut_response(invoke(workspace, upload, model))


@router.get("/health", **operation("The same as ping", Health, errors=_ERRORS))
@router.get("/ping", **operation("Whether the model is served", Health, errors=_ERRORS))
async def ping(request: Request, ref: Ref) -> Response:
    await model_of(request, ref)
    return json_reply({"status": "ok"})


@router.get(
    "/version",
    **operation("The server's version", {"text/plain": {"schema": {"type": "string"}}}, errors=_ERRORS),
)
async def get_version(request: Request, ref: Ref) -> Response:
    await model_of(request, ref)
    return PlainTextResponse(request.app.version)
