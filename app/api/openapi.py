"""Routes read their own bodies and queries, so each says here which schemas it validates them with."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ..schemas.bodies import FitBody, RowsBody
from ..schemas.queries import Query
from ..schemas.replies import Problem
from ..schemas.spec import FileOptions
from .replies import PROBLEM

Content = Mapping[str, Any]
FILE = {"schema": {"type": "string", "format": "binary"}}
TABLE_TYPES = ("text/csv", "application/vnd.apache.arrow.stream", "application/x-npy")

PRECONDITION_HEADERS = {
    "If-Match": 'Proceed only at this version, such as `"3"`, or with `*` only if the resource exists.',
    "If-None-Match": "Proceed only at another version, or with `*` only if the resource does not exist.",
}

_REFERENCE = "#/components/schemas/{model}"
_described: dict[type[BaseModel], None] = {}


def operation(
    summary: str,
    reply: type[BaseModel] | Content | None,
    *,
    status: int = 200,
    query: type[Query] | None = None,
    body: Content | None = None,
    headers: Mapping[str, str] = {},
    also: Mapping[int, type[BaseModel]] = {},
    errors: Content | None = None,
) -> dict[str, Any]:
    """The arguments of a route's decorator. `headers` are optional request headers, with what they do."""
    content = json_content(reply) if isinstance(reply, type) else reply
    responses = {str(status): {"description": "Done.", **({"content": content} if content else {})}}
    responses |= {
        str(code): {"description": "Accepted.", "content": json_content(also[code])} for code in also
    }
    failure = {
        "description": "An error that names its cause.",
        "content": errors or {PROBLEM: _schema(Problem)},
    }
    extra: dict[str, Any] = {"responses": responses | {"4XX": failure, "503": failure}}
    extra["parameters"] = [
        {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
        for name, text in headers.items()
    ]
    if body:
        extra["requestBody"] = {"required": True, "content": body}
    if query:
        extra["x-query"] = query.__name__
        _described[query] = None
    return {"summary": summary, "status_code": status, "openapi_extra": extra, "response_class": Response}


def json_content(schema: type[BaseModel], example: Any = None) -> dict[str, Any]:
    return {"application/json": _schema(schema) | ({} if example is None else {"example": example})}


def rows_content(example: Any, schema: type[RowsBody] = RowsBody) -> dict[str, Any]:
    """The ways to send rows: JSON, a form with a file, or the file itself."""
    fields: Sequence[str] = (
        ("target", "name", "spec") if schema is FitBody else tuple(FileOptions.model_fields)
    )
    properties = {"file": FILE["schema"]} | {name: {"type": "string", "default": ""} for name in fields}
    form = {"schema": {"type": "object", "properties": properties, "required": ["file"]}}
    raw = dict.fromkeys((*TABLE_TYPES, "application/vnd.apache.parquet"), FILE)
    return json_content(schema, example) | {"multipart/form-data": form} | raw


def document_of(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schemas = models_json_schema([(schema, "validation") for schema in _described], ref_template=_REFERENCE)[
        1
    ]["$defs"]
    for methods in document["paths"].values():
        for method in methods.values():
            # FastAPI's own error shape is never sent.
            method["responses"].pop("422", None)
            # Swagger UI fills a field from the parameter's example, and ignores those of its schema.
            for given in method.get("parameters", ()):
                if "examples" in given["schema"]:
                    given["example"] = given["schema"]["examples"][0]
            for name, field in schemas.get(method.pop("x-query", None), {}).get("properties", {}).items():
                given = next(
                    (choice for choice in field.get("anyOf", ()) if choice != {"type": "null"}), field
                )
                parameter = {"name": name, "in": "query", "schema": given}
                method["parameters"].append(parameter | {"description": field.get("description", "")})
    queries = {schema.__name__ for schema in _described if issubclass(schema, Query)}
    document["components"] = {
        "schemas": {name: schema for name, schema in schemas.items() if name not in queries},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    return document | {"security": [{}, {"key": []}]}


def _schema(schema: type[BaseModel]) -> dict[str, Any]:
    _described[schema] = None
    return {"schema": {"$ref": _REFERENCE.format(model=schema.__name__)}}
