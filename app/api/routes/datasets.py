"""Rows that are sent once and used many times."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Path, Request, Response

from ...schemas.bodies import DatasetBody
from ...schemas.queries import PageQuery, Query
from ...schemas.replies import Dataset, DatasetPage
from ...services import datasets
from .. import examples
from ..openapi import PRECONDITION_HEADERS, operation, rows_content
from ..replies import json_reply
from ..requests import get_precondition, query_of, service_of, upload_of

DatasetId = Annotated[str, Path(description="From the reply to an upload.")]

router = APIRouter(tags=["Datasets"], prefix="/v1/datasets")


@router.post(
    "",
    **operation(
        "Store a dataset",
        Dataset,
        status=201,
        body=rows_content(examples.HOUSES, DatasetBody),
        headers=PRECONDITION_HEADERS,
    ),
)
async def store_dataset(request: Request) -> Response:
    service_of(request).workers.check_room()
    upload, _ = await upload_of(request, Query)
    get_precondition(request).check_untagged("the new dataset", exists=False)
    about = await service_of(request).work("ingest:store_dataset", upload)
    return json_reply(about, 201, {"Location": f"/v1/datasets/{orjson.loads(about)['id']}"})


@router.get("", **operation("List the datasets", DatasetPage, query=PageQuery))
async def list_datasets(request: Request) -> Response:
    return json_reply(
        await asyncio.to_thread(datasets.page, service_of(request).folder, query_of(request, PageQuery))
    )


@router.get("/{id}", **operation("Read a dataset's columns, types and gaps", Dataset))
async def get_dataset(request: Request, id: DatasetId) -> Response:
    return json_reply(await asyncio.to_thread(datasets.describe, service_of(request).folder, id))


@router.delete("/{id}", **operation("Delete a dataset", None, status=204, headers=PRECONDITION_HEADERS))
async def delete_dataset(request: Request, id: DatasetId) -> Response:
    """Models that were fitted to it stay. The files of a location are not touched."""
    service = service_of(request)
    await asyncio.to_thread(datasets.delete, service.folder, service.scratch, id, get_precondition(request))
    return Response(status_code=204)
