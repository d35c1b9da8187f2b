import json

import numpy as np
import pytest

from tests.exchange.engines import export


def exported(server, card, **query):
    return json.loads(export(server, card, **query))


def send(server, document, **options):
    return server.post("/v1/models/import", json=document, **options)


def leaves(document, path=()):
    """The path and value of everything that is neither a list nor an object with members."""
    if isinstance(document, dict | list) and document:
        for step, value in document.items() if isinstance(document, dict) else enumerate(document):
            yield from leaves(value, (*path, step))
    else:
        yield path, document


def changed(document, path, value):
    """A copy with this value, or with what a function makes of the old one."""
    if not path:
        return value(document) if callable(value) else value
    copy = document.copy()
    copy[path[0]] = changed(copy[path[0]] if isinstance(copy, list) else copy.get(path[0]), path[1:], value)
    return copy


def answers(server, card, rows):
    """The status and body of each route that reads a model, without what names the model."""
    calls = [("GET", route) for route in ("coefficients", "path?alphas=5", "summary", "diagnostics")] + [
        ("POST", route)
        for route in (
            *("predict", "predict?interval=prediction&level=0.8", "predict?interval=confidence"),
            *("predict?contributions=true", "score", "residuals", "summary?covariance=hc3", "update"),
        )
    ]
    found = {}
    for method, route in calls:
        url, _, query = f"/v1/models/{card['ref']}/{route}".partition("?")
        if len(card["targets"]) > 1 and route.startswith(("path", "summary", "residuals")):
            query += f"&target={card['targets'][-1]}"
        reply = server.request(method, f"{url}?{query}", json=rows if method == "POST" else None)
        names = ("model", "name", "version", "ref", "created_at", "parent", "origin", "detail")
        found[route] = {name: value for name, value in reply.json().items() if name not in names}
        found[route]["status"] = reply.status_code
    return found


def assert_alike(found, expected):
    for (path, value), (other_path, other) in zip(leaves(found), leaves(expected), strict=True):
        assert path == other_path
        assert value == other or value == pytest.approx(other, rel=1e-9, abs=1e-12), path


def matrix(count, width, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, width))
    return {"X": x.tolist(), "y": (x[:, 0] - 2 * x[:, 1] + rng.normal(size=count)).tolist()}
