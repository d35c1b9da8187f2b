"""A request's body, as it came, and the fields that came with it."""

import hashlib
import re
import zlib
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from ..errors import Invalid, TooLarge, Unreadable, quote
from ..limits import unpacked_limit
from ..schemas.base import Parsed, parse
from ..schemas.bodies import FitBody

Fields = dict[str, list[str]]

# Form fields that are text even where they look like a number.
_TEXT_FIELDS = {"name", "dataset", "target", "weight", "delimiter", "decimal", "encoding", "sheet"}
_LISTS = {"features", "exclude", "categorical", "na_values"}


@dataclass(slots=True)
class Upload:
    """`content` is a JSON body or a file: small ones in memory, large ones in the request's folder."""

    content: bytes | Path
    is_json: bool
    media_type: str | None = None
    filename: str | None = None
    compressed: bool = False  # by a Content-Encoding
    fields: Fields = field(default_factory=dict)
    # Predictions and errors would give a dataset's cells away, so the read key may not name one.
    may_name_dataset: bool = False

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def read(self, max_bytes: int) -> bytes:
        """The whole content, unpacked."""
        if self.size > max_bytes:
            raise too_large(max_bytes)
        content = self.content if isinstance(self.content, bytes) else self.content.read_bytes()
        if self.compressed:
            max_bytes = unpacked_limit(len(content), max_bytes)
            unpacker = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)  # gzip or deflate, by the header
            with suppress(zlib.error):
                content = unpacker.decompress(content, max_bytes + 1)
            if len(content) <= max_bytes and (not unpacker.eof or unpacker.unused_data):
                raise Unreadable("damaged_body", "The body is not one whole stream in its Content-Encoding.")
        if len(content) > max_bytes:
            raise too_large(max_bytes)
        return content.removeprefix(BOM_UTF8) if self.is_json else content

    def fingerprint(self, route: str) -> str:
        """The same for the same request, whatever the boundary of a multipart body."""
        if isinstance(self.content, bytes):
            digest = hashlib.sha256(self.content)
        else:
            with self.content.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        digest.update(orjson.dumps([route, self.fields], option=orjson.OPT_SORT_KEYS))
        return digest.hexdigest()

    def form(self, schema: type[Parsed]) -> Parsed:
        return _parse(schema, _values(self.fields))

    def fit_form(self) -> FitBody:
        """A field of its own overrides the one in `spec`."""
        values = _values(self.fields)
        body = {name: values.pop(name) for name in ("name", "dataset") if name in values}
        spec = values.pop("spec", {})
        if not isinstance(spec, dict):
            raise Invalid("invalid_field", '`spec` must be a JSON object, such as {"kind": "ridge"}.')
        return _parse(FitBody, body | {"spec": spec | values})


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        "too_large",
        f"The body is larger than the limit of {limit:,} bytes. Send fewer rows at a time, or a file in "
        "place of JSON, or have the limit raised.",
    )


def _parse(schema: type[Parsed], values: dict[str, Any]) -> Parsed:
    try:
        return parse(schema, orjson.dumps(values))
    except orjson.JSONEncodeError:
        raise Unreadable("invalid_json", "A field is nested too deeply.") from None


def _values(fields: Fields) -> dict[str, Any]:
    """An empty field, as a web form sends it, counts as left out."""
    values = {}
    for name, texts in fields.items():
        items = [_value(name, text) for text in texts if text]
        if len(items) == 1 and (name not in _LISTS or isinstance(items[0], list | dict)):
            values[name] = items[0]
        elif items:
            values[name] = items
    return values


def _value(name: str, text: str) -> Any:
    if "," in text and not text.startswith(("[", "{")):
        if name == "na_values" and re.fullmatch(r"-?\d+,\d+", text):
            raise Invalid(
                "invalid_field", f"`na_values`: {quote(text)} may be one number or two. Write a JSON list."
            )
        if name == "na_values":
            return text.split(",")
        if name in ("alphas", "l1_ratio"):
            text = f"[{text}]"
    if name in _TEXT_FIELDS | _LISTS and not text.startswith(("[", "{")):
        return text
    try:
        return orjson.loads(text.lower() if text in ("True", "False") else text)
    except orjson.JSONDecodeError as error:
        if name == "spec":
            raise Unreadable("invalid_json", f"The field {quote(name)} is not JSON: {error}.") from None
    # JSON has no .5, which people do type.
    with suppress(ValueError):
        return float(text) if text.startswith(".") else text
    return text
