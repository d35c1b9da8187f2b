"""The curl commands that do what a model's page does."""

import json
from shlex import quote
from typing import Any

from ..services.model import Model
from .inputs import Input


def curl_commands(model: Model, inputs: list[Input], origin: str, with_key: bool) -> dict[str, str]:
    key = ['-H "Authorization: Bearer $BETAHAT_API_KEY"'] if with_key else []
    row = {field.name: field.value for field in inputs}
    is_whole_row = row and None not in row.values()
    rows = f"--json {quote(_json({'records': [row]}))}" if is_whole_row else "-F file=@rows.csv"
    commands = {"Predict": [quote(f"{origin}/v1/models/{model.ref}/predict"), *key, rows]}
    if model.fitted.parent:
        url = quote(f"{origin}/v1/models/{model.fitted.parent}/update?branch=true")
        commands["Make this update"] = [url, *key, "-F file=@more.csv"]
    else:
        spec = {"kind": model.fitted.spec.kind} | model.fitted.spec.model_dump(exclude_defaults=True)
        # -F would read a semicolon in a column's name as the start of an option.
        fields = [f"-F file=@data.csv -F name={model.name}", f"--form-string {quote('spec=' + _json(spec))}"]
        commands["Fit this model"] = [quote(f"{origin}/v1/models"), *key, *fields]
    return {title: "curl " + " \\\n  ".join(parts) for title, parts in commands.items()}


def _json(document: Any) -> str:
    return json.dumps(document, ensure_ascii=False)
