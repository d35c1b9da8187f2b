"""The registry: cards, lists, updates, deletes and aliases."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from ...schemas.base import parse
from ...schemas.bodies import AliasBody
from ...schemas.queries import DeleteQuery, PageQuery, Query, UpdateQuery
from ...schemas.replies import AliasMove, Card, Coefficients, ModelPage
from ...services.coefficients import describe_coefficients
from ...services.payloads import MAX_INLINE_BYTES
from ...services.service import LOOP_BYTES
from ...services.updates import Update
from .. import examples
from ..openapi import PRECONDITION_HEADERS, json_content, operation, rows_content
from ..replies import build_response, json_reply
from ..requests import Name, Ref, get_precondition, model_of, query_of, service_of, upload_of
from .fits import MAKES_MODEL, make_model

Alias = Annotated[str, Path(examples=["production"])]

router = APIRouter(tags=["Models"], prefix="/v1/models")


@router.get("", **operation("List the newest version of each model", ModelPage, query=PageQuery))
async def list_models(request: Request) -> Response:
    return json_reply(await service_of(request).registry.page(query_of(request, PageQuery)))


@router.get("/{name}/versions", **operation("List a model's versions", ModelPage, query=PageQuery))
async def list_versions(request: Request, name: Name) -> Response:
    return json_reply(await service_of(request).registry.page(query_of(request, PageQuery), name))


@router.get("/{ref}", **operation("Read a model's card", Card))
async def get_card(request: Request, ref: Ref) -> Response:
    """The `ETag` is the version, ready for the `If-Match` of an update, a delete or an alias move."""
    model = await model_of(request, ref)
    return json_reply(service_of(request).registry.card(model), headers={"ETag": f'"{model.version}"'})


@router.get("/{ref}/coefficients", **operation("Read the coefficients", Coefficients))
async def get_coefficients(request: Request, ref: Ref) -> Response:
    model, service = await model_of(request, ref), service_of(request)
    if len(model.card_json) > MAX_INLINE_BYTES:
        return build_response(await service.work(describe_coefficients, model))
    return build_response(describe_coefficients(service.small_workspace, model))


@router.post(
    "/{ref}/update",
    **operation(
        "Add rows, as a new version",
        Card,
        query=UpdateQuery,
        body=rows_content(examples.HOUSES),
        **MAKES_MODEL,
    ),
)
async def update(request: Request, ref: Ref) -> Response:
    """Updates of one name are serialized. A ref that is not the newest version needs `branch`."""
    # On a replica, the cached newest version may be up to a second old.
    await service_of(request).registry.catch_up()
    parent = await model_of(request, ref)
    service_of(request).workers.check_room()
    upload, query = await upload_of(request, UpdateQuery)
    return await make_model(
        request, "updating:update_model", upload, Update(parent, "@" in ref, query.branch)
    )


@router.put(
    "/{name}/aliases/{alias}",
    **operation(
        "Point an alias at a version",
        AliasMove,
        body=json_content(AliasBody, {"version": 1}),
        headers=PRECONDITION_HEADERS,
    ),
)
async def put_alias(request: Request, name: Name, alias: Alias) -> Response:
    upload, _ = await upload_of(request, Query)
    version = parse(AliasBody, upload.read(LOOP_BYTES)).version
    previous = await service_of(request).registry.move_alias(name, alias, version, get_precondition(request))
    return json_reply({"version": version, "previous": previous}, headers={"ETag": f'"{version}"'})


@router.delete(
    "/{name}/aliases/{alias}", **operation("Remove an alias", AliasMove, headers=PRECONDITION_HEADERS)
)
async def delete_alias(request: Request, name: Name, alias: Alias) -> Response:
    previous = await service_of(request).registry.move_alias(name, alias, None, get_precondition(request))
    return json_reply({"version": None, "previous": previous})


@router.delete(
    "/{ref}",
    **operation(
        "Delete a version, or a whole model",
        None,
        status=204,
        query=DeleteQuery,
        headers=PRECONDITION_HEADERS,
    ),
)
async def delete_model(request: Request, ref: Ref) -> Response:
    await service_of(request).registry.delete(
        ref, query_of(request, DeleteQuery).all, get_precondition(request)
    )
    return Response(status_code=204)
