"""Making models: at once, or as a job."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response

from ...errors import Invalid
from ...schemas.bodies import FitBody
from ...schemas.queries import Query
from ...schemas.replies import Card, Job
from ...services.updates import Update
from ...services.uploads import Upload
from ...services.workers import Task
from ...storage import catalog
from .. import examples
from ..openapi import PRECONDITION_HEADERS, operation, rows_content
from ..replies import json_reply
from ..requests import get_precondition, service_of, upload_of

JobId = Annotated[str, Path(description="From a fit sent with `Prefer: respond-async`.")]
MAKES_MODEL: dict[str, Any] = {
    "status": 201,
    "also": {202: Job},
    "headers": {
        "Idempotency-Key": "The same request with the same key returns the first result.",
        "Prefer": "`respond-async` answers 202 with a job at once.",
        **PRECONDITION_HEADERS,
    },
}

router = APIRouter(tags=["Fitting"])


@router.post(
    "/v1/models", **operation("Fit a model", Card, body=rows_content(examples.FIT, FitBody), **MAKES_MODEL)
)
async def fit(request: Request) -> Response:
    """Run this example first: the other examples use the model that it makes."""
    service_of(request).workers.check_room()
    upload, _ = await upload_of(request, Query)
    if _prefers_job(request):
        service_of(request).check_spec(upload)
    return await make_model(request, "training:train", upload)


@router.get("/v1/jobs/{id}", **operation("Follow a job", Job))
async def get_job(request: Request, id: JobId) -> Response:
    return json_reply(await service_of(request).jobs.describe(id))


@router.delete("/v1/jobs/{id}", **operation("Cancel a job", Job, headers=PRECONDITION_HEADERS))
async def cancel_job(request: Request, id: JobId) -> Response:
    """A job that has ended stays as it is."""
    return json_reply(await service_of(request).jobs.cancel(id, get_precondition(request)))


async def make_model(request: Request, task: Task, upload: Upload, update: Update | None = None) -> Response:
    """Answers for any task that returns a `Draft`."""
    service, repeatable = (
        service_of(request),
        await _repeatable(request, upload, bool(update and update.branch)),
    )
    options = catalog.CommitOptions(repeatable, get_precondition(request))
    if update:
        # The commit checks again. This rejects a stale request before it is queued.
        update = replace(update, parent=await service.registry.find_parent(update, options))
    if _prefers_job(request):
        job = await service.start_job(task, upload, options, update)
        headers = {"Location": f"/v1/jobs/{job}", "Preference-Applied": "respond-async"}
        return json_reply(await service.jobs.describe(job), 202, headers)
    model = await service.make_model(task, upload, options, update)
    headers = {"Location": f"/v1/models/{model.ref}", "ETag": f'"{model.version}"'}
    return json_reply(service.registry.card(model), 201, headers)


def _prefers_job(request: Request) -> bool:
    return any("respond-async" in wish.lower() for wish in request.headers.getlist("prefer"))


async def _repeatable(request: Request, upload: Upload, branch: bool) -> catalog.Request | None:
    key = request.headers.get("idempotency-key")
    if not key:
        return None
    if len(key) > 255:
        raise Invalid("invalid_header", "An Idempotency-Key may have up to 255 characters.")
    route = request.scope["path"] + "?branch=true" * branch
    return catalog.Request(key, await asyncio.to_thread(upload.fingerprint, route))
