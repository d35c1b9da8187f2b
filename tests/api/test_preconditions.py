"""If-Match and If-None-Match on every route that changes something."""

import pytest

from tests.api.support import D
from tests.operations.support import job_when, start_job
from tests.server import ok


@pytest.fixture
def name(server):
    """A model with the versions 1 and 2, and the alias `live` at version 2."""
    name = server.fit(D)["name"]
    server.fit(D, name)
    ok(server.put(f"/v1/models/{name}/aliases/live", json={"version": 2}))
    return name


def get_state(server, name):
    return server.get(f"/v1/models/{name}/versions").content


REQUESTS = {
    "refit": lambda server, name: ("POST", "/v1/models", D | {"name": name}),
    "import": lambda server, name: (
        "POST",
        f"/v1/models/import?name={name}",
        ok(server.get(f"/v1/models/{name}/export")),
    ),
    "update": lambda server, name: ("POST", f"/v1/models/{name}/update", D),
    "update by alias": lambda server, name: ("POST", f"/v1/models/{name}@live/update", D),
    "delete": lambda server, name: ("DELETE", f"/v1/models/{name}?all=true", None),
    "move alias": lambda server, name: ("PUT", f"/v1/models/{name}/aliases/live", {"version": 1}),
    "delete alias": lambda server, name: ("DELETE", f"/v1/models/{name}/aliases/live", None),
}
FAILING = [
    [("If-Match", '"99"')],
    [("If-Match", '"1"')],
    [("If-Match", 'W/"2"')],
    [("If-Match", '"*"')],
    [("If-Match", '"1,2,3"')],
    [("If-Match", '"x,*,y"')],
    [("If-None-Match", "*")],
    [("If-None-Match", '"1", W/"2"')],
    [("If-None-Match", '"2"'), ("If-None-Match", '"1"')],
    [("If-Match", '"2"'), ("If-None-Match", '"2"')],
]
PASSING = [[("If-Match", '"1"'), ("If-Match", '"7", "2"')], [("If-Match", "*"), ("If-None-Match", '"1"')]]


@pytest.mark.parametrize("passing", PASSING)
@pytest.mark.parametrize("action", REQUESTS)
def test_change_needs_satisfied_precondition(server, name, action, passing):
    (method, url, body), state = REQUESTS[action](server, name), get_state(server, name)
    for headers in FAILING:
        assert server.request(method, url, json=body, headers=headers).status_code == 412, headers
    assert get_state(server, name) == state
    assert server.request(method, url, json=body, headers=passing).is_success
    assert get_state(server, name) != state


def test_entity_tag_of_deleted_version_is_its_own_number(server, name):
    assert server.delete(f"/v1/models/{name}@1", headers={"If-Match": '"2"'}).status_code == 412
    assert server.delete(f"/v1/models/{name}@1", headers={"If-Match": '"1"'}).status_code == 204
    assert server.delete(f"/v1/models/{name}@1", headers={"If-Match": '"1"'}).status_code == 404


def test_if_none_match_creates_only_once(server, name):
    for method, url, body in [
        ("PUT", f"/v1/models/{name}/aliases/new", {"version": 1}),
        ("POST", "/v1/models", D | {"name": f"{name}-new"}),
    ]:
        assert server.request(method, url, json=body, headers={"If-Match": "*"}).status_code == 412
        created = server.request(method, url, json=body, headers={"If-None-Match": "*"})
        assert (created.is_success, created.headers["ETag"]) == (True, '"1"')
        assert server.request(method, url, json=body, headers={"If-None-Match": "*"}).status_code == 412


def test_datasets_and_jobs_match_only_the_wildcard(server):
    assert server.post("/v1/datasets", json=D, headers={"If-Match": '"1"'}).status_code == 412
    job = job_when(server, start_job(server, D), "succeeded")["id"]
    for url in (f"/v1/datasets/{ok(server.post('/v1/datasets', json=D), 201)['id']}", f"/v1/jobs/{job}"):
        for headers in ({"If-Match": '"1"'}, {"If-None-Match": "*"}):
            assert server.delete(url, headers=headers).status_code == 412
        assert server.delete(url, headers={"If-Match": "*"}).is_success
