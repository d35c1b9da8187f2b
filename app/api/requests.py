"""What routes take from a request."""

from functools import lru_cache
from typing import Annotated, TypeVar
from urllib.parse import parse_qs

from fastapi import Path, Request
from pydantic import ValidationError
from starlette.types import Scope

from ..errors import NotAcceptable
from ..schemas.base import explain
from ..schemas.queries import Query
from ..services.model import Model
from ..services.service import Service
from ..services.uploads import Fields, Upload
from ..storage.preconditions import Precondition
from .bodies import receive_upload

Parsed = TypeVar("Parsed", bound=Query)

Ref = Annotated[
    str, Path(description="`name` for its newest version, `name@3` or `name@alias`.", examples=["example"])
]
Name = Annotated[str, Path(examples=["example"])]


def service_of(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service


async def model_of(request: Request, ref: str) -> Model:
    return await service_of(request).registry.get(ref)


def query_of(request: Request, schema: type[Parsed]) -> Parsed:
    return _validate(schema, _query_fields(request.scope))


def get_precondition(request: Request) -> Precondition:
    return Precondition.parse(request.headers.getlist("if-match"), request.headers.getlist("if-none-match"))


async def upload_of(
    request: Request, schema: type[Parsed], *, from_form: bool = True
) -> tuple[Upload, Parsed]:
    """`schema` takes its fields from the query, or else from the form. The others stay with the upload."""
    scope = request.scope
    upload = await receive_upload(scope["service"], scope, request.receive)
    upload.may_name_dataset = scope["full_access"]
    if not (upload.fields or scope["query_string"]):
        return upload, _default(schema)  # type: ignore[return-value]
    query = _query_fields(scope)
    own: Fields = {}
    for fields in (upload.fields, query) if from_form else (query,):
        own |= {name: fields.pop(name) for name in schema.model_fields if name in fields}
    upload.fields |= query
    return upload, _validate(schema, own)


@lru_cache(maxsize=128)
def negotiate(accept: bytes, offered: tuple[str, ...]) -> str:
    """The offered type that the caller likes best. Among equals, a named one beats a wildcard."""
    wishes = []
    for place, wish in enumerate((accept.decode("latin-1").lower().strip() or "*/*").split(",")):
        pattern, *parameters = (part.strip() for part in wish.split(";"))
        quality = next((part[2:] for part in parameters if part.startswith("q=")), "1")
        if quality.strip("0."):
            wishes.append((quality.rstrip("0").rstrip("."), "*" not in pattern, -place, pattern))
    for *_, pattern in sorted(wishes, reverse=True):
        for media_type in offered:
            if pattern in (media_type, "*/*", media_type.partition("/")[0] + "/*"):
                return media_type
    raise NotAcceptable("not_acceptable", f"Set `Accept` to one of {', '.join(offered)}.")


def _query_fields(scope: Scope) -> Fields:
    return parse_qs(scope["query_string"].decode(errors="replace"), keep_blank_values=True)


@lru_cache
def _default(schema: type[Query]) -> Query:
    return schema()


def _validate(schema: type[Parsed], fields: Fields) -> Parsed:
    try:
        return schema.model_validate({name: values[-1] for name, values in fields.items()})
    except ValidationError as error:
        raise explain(error.errors(include_url=False, include_input=False), schema) from None
