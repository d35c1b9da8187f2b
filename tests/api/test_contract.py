"""The OpenAPI schema against the running server: its examples, and who may call each route."""

import re
import stat

import httpx
import pytest

from betahat.api.access import Access
from betahat.errors import Unauthenticated
from betahat.settings import Settings
from tests.api.support import D
from tests.server import Server, ok, problem

FULL, READ = "full-key", "read-key"
OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
READING_POSTS = ("/predict", "/score", "/summary", "/residuals", "/invocations", "/infer")


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed") / "data", api_key=FULL, read_key=READ) as server:
        yield server


def example_requests(server):
    """Each operation as "Try it out" sends it. Only an id has to be pasted in."""
    paths = ok(server.get("/openapi.json"))["paths"]
    operations = [(path, method.upper(), about) for path in paths for method, about in paths[path].items()]
    fit = paths["/v1/models"]["post"]["requestBody"]["content"]["application/json"]["example"]
    for path, method, about in operations:
        examples = {item["name"]: item["schema"].get("examples", [None])[0] for item in about["parameters"]}
        if "{id}" in path:
            made = server.post("/v1/datasets", json=D) if "datasets" in path else None
            examples["id"] = (
                made or server.post("/v1/models", json=D, headers={"Prefer": "respond-async"})
            ).json()["id"]
        if "/aliases/" in path:
            ok(server.put("/v1/models/example/aliases/production", json={"version": 1}))
        elif method == "DELETE" and path.endswith("{ref}"):
            examples["ref"] = ok(server.post("/v1/models", json=fit), 201)["ref"]
        body = about.get("requestBody", {}).get("content", {}).get("application/json", {}).get("example")
        assert body is not None or "requestBody" not in about, path
        yield path, method, {"url": path.format(**examples), "json": body}


def test_every_route_runs_its_example_under_the_right_keys(keyed):
    seen = 0
    for path, method, request in example_requests(keyed):
        reads = method == "GET" or path.endswith(READING_POSTS)
        for key, refusal in (("", 401), ("wrong", 401), (READ, None if reads else 403), (FULL, None)):
            reply = keyed.request(method, **request, headers={"Authorization": f"Bearer {key}".strip()})
            if refusal is None or path in OPEN:
                assert reply.is_success, (method, path, key, reply.text)
            else:
                assert reply.status_code == refusal, (method, path, key, reply.text)
        seen += 1
    assert seen >= 30
    assert FULL not in keyed.log.read_text()


def test_the_docs_page_needs_no_key_and_no_other_host(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        page = client.get("/docs").text
        assert "//" not in page
        for asset in re.findall(r'(?:src|href)="([^"]+)"', page):
            assert client.get(asset).is_success
        reply = client.get("/v1/models")
    problem(reply, 401, "unauthenticated", "Bearer")
    assert reply.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "example.org"}, "foreign_host"),
        ({"Host": "127.0.0.1.example.org:8000"}, "foreign_host"),
        ({"Origin": "http://example.org"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, "foreign_origin"),
    ],
)
def test_without_a_key_web_pages_are_refused(server, headers, code):
    problem(server.get("/v1/models", headers=headers), 403, code)
    problem(server.post("/v1/models/any/predict", json=D, headers=headers), 403, code)


def test_without_a_key_the_machine_and_the_console_may_call(server):
    for headers in ({}, {"Host": "localhost"}, {"Host": "[::1]:80"}, {"Origin": server.url}):
        ok(server.get("/v1/models", headers=headers))


def test_beyond_loopback_a_key_is_made_and_kept(tmp_path, caplog):
    settings, scope = Settings(host="0.0.0.0", data_dir=tmp_path), {"method": "GET", "path": "/v1/models"}
    with pytest.raises(Unauthenticated):
        Access(settings).check(scope, {b"host": b"localhost"})
    key = (tmp_path / "api_key").read_text().strip()
    assert stat.S_IMODE((tmp_path / "api_key").stat().st_mode) == 0o600
    assert str(tmp_path / "api_key") in caplog.text
    assert key not in caplog.text
    Access(settings).check(scope, {b"authorization": f"Bearer {key}".encode()})
    assert scope["full_access"]
