import signal
from collections import Counter

import pytest

from tests.operations.support import ONE_ROW, at_once, listed, meanwhile, point, rows, upload, wait_until_tidy
from tests.server import Server, ok, problem, wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("registry") / "data") as running:
        yield running


def test_a_version_number_is_never_used_again(server):
    assert [server.fit(rows(), "counted")["version"] for _ in range(2)] == [1, 2]
    assert server.delete("/v1/models/counted@2").status_code == 204
    assert ok(server.get("/v1/models/counted"))["version"] == 1
    assert server.fit(rows(), "counted")["version"] == 3
    assert server.delete("/v1/models/counted?all=true").status_code == 204
    server.restart(signal.SIGKILL)
    problem(server.get("/v1/models/counted"), 404, "model_not_found")
    assert server.fit(rows(), "counted")["version"] == 4


def test_deletes_that_would_surprise_are_refused(server):
    for _ in range(2):
        server.fit(rows(), "guarded")
    ok(point(server, "guarded", "live", 1))
    problem(server.delete("/v1/models/guarded"), 409, "several_versions", "?all=true")
    problem(server.delete("/v1/models/guarded@1"), 409, "aliased", "live")
    problem(server.delete("/v1/models/guarded@live"), 409, "aliased")
    problem(server.delete("/v1/models/guarded@2?all=true"), 422, "invalid_field")
    assert len(listed(server, "/v1/models/guarded/versions")) == 2
    ok(server.get("/v1/models/guarded@1/summary"))
    assert server.delete("/v1/models/guarded?all=true").status_code == 204
    assert server.fit(rows(), "guarded")["aliases"] == []
    problem(server.get("/v1/models/guarded@live"), 404, "model_not_found")
    wait_until_tidy(server)


def test_one_of_many_deletes_succeeds(server):
    for made in (server.try_fit(rows()), upload(server, rows())):
        replies = at_once(server.delete, [made.headers["location"]] * 8)
        assert Counter(reply.status_code for reply in replies) == {204: 1, 404: 7}
    wait_until_tidy(server)


def test_a_fit_that_is_deleted_at_once_still_gets_its_card(server):
    with meanwhile(lambda: server.delete("/v1/models/brief?all=true")):
        assert [server.fit(rows(), "brief")["version"] for _ in range(40)] == list(range(1, 41))
    wait_until_tidy(server)


def test_if_match_lets_one_mover_win(server):
    for _ in range(5):
        server.fit(rows(), "moved")
    problem(point(server, "moved", "live", 1, {"If-Match": "*"}), 412, "alias_moved")
    assert ok(point(server, "moved", "live", 1)) == {"version": 1, "previous": None}
    seen = {"If-Match": server.get("/v1/models/moved@live").headers["etag"]}
    replies = at_once(lambda version: point(server, "moved", "live", version, seen), range(2, 6))
    assert Counter(reply.status_code for reply in replies) == {200: 1, 412: 3}
    (winner,) = (reply.json()["version"] for reply in replies if reply.is_success)
    problem(point(server, "moved", "live", 6), 404, "model_not_found")
    problem(point(server, "moved", "1st", 1), 422, "invalid_name")
    problem(server.delete("/v1/models/moved/aliases/live", headers=seen), 412, "alias_moved")
    assert ok(server.delete("/v1/models/moved/aliases/live")) == {"version": None, "previous": winner}
    problem(server.delete("/v1/models/moved/aliases/live"), 404, "alias_not_found")


def test_promoting_and_rolling_back_under_load(server):
    cards = [server.fit(rows(seed), "loaded") for seed in range(2)]
    expected, seen = [server.predict(card, ONE_ROW) for card in cards], Counter()
    ok(point(server, "loaded", "live", 1))

    def predict():
        seen[expected.index(server.predict({"ref": "loaded@live"}, ONE_ROW))] += 1

    with meanwhile(predict, predict, predict):
        for place in [1, 0] * 15:
            ok(point(server, "loaded", "live", place + 1))
            assert server.predict({"ref": "loaded@live"}, ONE_ROW) == expected[place]
            before = seen[place]
            wait_for(lambda place=place, before=before: seen[place] > before)


def test_pages_hold_everything_once_and_in_order(server):
    for place in range(12):
        server.fit(rows(), "paged")
        server.fit(rows(), f"paged-{place}")
    datasets = [ok(upload(server, rows()), 201)["id"] for _ in range(5)]
    names = [model["name"] for model in listed(server, "/v1/models", limit=5)]
    assert names == sorted({model["name"] for model in ok(server.get("/v1/models"))["models"]})
    assert [model["version"] for model in listed(server, "/v1/models/paged/versions", limit=4)] == [
        *range(1, 13)
    ]
    assert [dataset["id"] for dataset in listed(server, "/v1/datasets", limit=2)] == sorted(datasets)

    first = ok(server.get("/v1/models/paged/versions", params={"limit": 4}))
    server.delete("/v1/models/paged@4")
    assert listed(server, "/v1/models/paged/versions", cursor=first["next"])[0]["version"] == 5
