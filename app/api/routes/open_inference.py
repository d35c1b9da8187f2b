"""The routes of the Open Inference Protocol, which KServe, Triton and MLServer call V2."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from ...errors import Invalid
from ...schemas.protocols import (
    InferenceError,
    InferenceReply,
    InferenceRequest,
    ModelMetadata,
    ModelReadiness,
    ServerHealth,
    ServerMetadata,
)
from ...schemas.queries import Query
from ...services.model import Model
from ...services.uploads import Upload
from ...services.workspace import Workspace
from ..access import Headers
from ..openapi import FILE, json_content, operation
from ..protocols import open_inference
from ..protocols.tensors import BINARY, LENGTH_HEADER
from ..replies import Reply, build_response, build_shortcut_response, json_reply
from ..requests import model_of, service_of, upload_of

Name = Annotated[str, Path(description="`name`, `name@3` or `name@alias`.", examples=["example"])]
Version = Annotated[str, Path(description="A number or an alias.", examples=["1"])]

_LENGTH_FIELD = LENGTH_HEADER.lower().encode()
_EXAMPLE = {"inputs": [{"name": "input", "shape": [1, 2], "datatype": "FP64", "data": [3, 75]}]}
_operation = partial(operation, errors=json_content(InferenceError))
_inference = partial(
    _operation,
    reply=json_content(InferenceReply) | {BINARY: FILE},
    body=json_content(InferenceRequest, _EXAMPLE) | {BINARY: FILE},
    headers={LENGTH_HEADER: "With binary tensors, the length of the JSON that comes before them."},
)

router = APIRouter(tags=["Open Inference Protocol"], prefix="/v2")


@router.get("", **_operation("Describe the server", ServerMetadata))
@router.get("/", include_in_schema=False)
async def server_metadata(request: Request) -> Response:
    return json_reply(
        {"name": "betahat", "version": request.app.version, "extensions": ["binary_tensor_data"]}
    )


@router.get("/health/live", **_operation("Whether the process lives", ServerHealth))
@router.get("/health/ready", **_operation("Whether it serves", ServerHealth))
async def server_health() -> Response:
    return json_reply({"live": True, "ready": True})


@router.post("/models/{name}/infer", **_inference("Predict"))
async def infer(request: Request, name: Name) -> Response:
    model = await model_of(request, name)
    upload, _ = await upload_of(request, Query)
    # Clients name no type, and binary tensors take less work than JSON of their size.
    upload.is_json = True
    json_length = request.headers.get(LENGTH_HEADER)
    return build_response(
        await service_of(request).read(open_inference.infer, upload, model, json_length, light=model.is_light)
    )


def answer_now(workspace: Workspace, upload: Upload, model: Model, headers: Headers) -> Reply:
    given = headers.get(_LENGTH_FIELD)
    return build_shortcut_response(
        open_inference.infer(workspace, upload, model, None if given is None else given.decode("latin-1"))
    )


@router.post("/models/{name}/versions/{version}/infer", **_inference("Predict with a version"))
async def infer_with_version(request: Request, name: Name, version: Version) -> Response:
    return await infer(request, _ref(name, version))


@router.get("/models/{name}", **_operation("Describe a model's tensors", ModelMetadata))
async def model_metadata(request: Request, name: Name) -> Response:
    model = await model_of(request, name)
    family = await service_of(request).registry.family(model.name)
    identity = {"name": model.name, "platform": "betahat", "versions": list(map(str, family.versions))}
    return json_reply(identity | await asyncio.to_thread(open_inference.signature, model))


@router.get("/models/{name}/versions/{version}", **_operation("Describe a version's tensors", ModelMetadata))
async def version_metadata(request: Request, name: Name, version: Version) -> Response:
    return await model_metadata(request, _ref(name, version))


@router.get("/models/{name}/ready", **_operation("Whether a model is served", ModelReadiness))
async def model_ready(request: Request, name: Name) -> Response:
    return json_reply({"name": (await model_of(request, name)).name, "ready": True})


@router.get(
    "/models/{name}/versions/{version}/ready", **_operation("Whether a version is served", ModelReadiness)
)
async def version_ready(request: Request, name: Name, version: Version) -> Response:
    return await model_ready(request, _ref(name, version))


def _ref(name: str, version: str) -> str:
    if "@" in name:
        raise Invalid("invalid_name", "Give the version either after `@` in the name or after `/versions/`.")
    return f"{name}@{version}"
