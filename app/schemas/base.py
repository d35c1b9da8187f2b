"""What all schemas share: strictness, common types, and errors that never echo the input."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import BetahatError, Invalid, Unreadable, suggestion

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
ALIAS_PATTERN = r"[A-Za-z][A-Za-z0-9_.-]{0,63}"

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Number = Annotated[float, Field(allow_inf_nan=False)]
NotNegative = Annotated[float, Field(allow_inf_nan=False, ge=0, le=1e150)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


Parsed = TypeVar("Parsed", bound=Schema)


def parse(schema: type[Parsed], text: bytes | str) -> Parsed:
    try:
        return schema.model_validate_json(text)
    except ValidationError as error:
        # Listing them would take far longer than finding them did.
        if error.error_count() > 10_000:
            raise Invalid(
                "invalid_field", "Thousands of fields are wrong or unknown. See /docs for the shape."
            ) from None
        raise explain(error.errors(include_url=False, include_input=False), schema) from None


def explain(errors: Sequence[Any], schema: type[BaseModel] | None = None) -> BetahatError:
    """The first of pydantic's errors. A union reports one per member, and the deepest says most."""
    first = errors[0]
    if first["type"] == "json_invalid":
        return Unreadable("invalid_json", f"{first['msg']}.")
    path = _path(first)
    path = max((_path(error) for error in errors[:20] if _path(error)[: len(path)] == path), key=len)
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in path).lstrip(".")
    if first["type"] == "extra_forbidden":
        known = _fields_at(schema, path[:-1]) if schema else []
        return Invalid("unknown_field", f"`{place}` is not a known field.{suggestion(str(path[-1]), known)}")
    messages = [error["msg"].removeprefix("Value error, ") for error in errors[:20] if _path(error) == path]
    message = " or ".join(dict.fromkeys(messages)).replace(" or Input should be ", " or ")
    return Invalid("invalid_field", f"`{place}`: {message}." if place else f"{message}.")


def _path(error: Any) -> list[str | int]:
    """The place of an error, without the names that pydantic gives to the members of a union."""
    *steps, last = error["loc"] or [None]
    named = error["type"] in ("extra_forbidden", "missing")
    kept = [step for step in steps if not _is_member(step)]
    return kept + ([last] if last is not None and (named or not _is_member(last)) else [])


def _is_member(step: str | int) -> bool:
    if isinstance(step, int):
        return False
    return "[" in step or step.startswith("constrained-") or step in _MEMBERS


_MEMBERS = {"float", "int", "str", "bool", "Slice", "SparseMatrix"}


def _fields_at(schema: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    for step in path:
        if isinstance(step, str) and step in schema.model_fields:
            schema = _model_in(schema.model_fields[step].annotation) or schema
    return list(schema.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
