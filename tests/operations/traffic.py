"""A client that makes, updates and deletes, and remembers what the server has acknowledged."""

import random

from tests.operations.support import ONE_ROW, all_refs, listed, rows, upload
from tests.server import ok


class Writer:
    """What a request without an answer touches is in neither `kept` nor `deleted`."""

    def __init__(self, server, name, most=6):
        self.server, self.name, self.most, self.random = server, name, most, random.Random(name)
        self.kept, self.deleted, self.answered = {}, set(), 0

    def step(self):
        body = rows(self.random.getrandbits(32))
        models = [route for route in self.kept if "@" in route]
        action = self.random.choice(["fit", "update", "upload"])
        if len(self.kept) >= self.most:
            self._delete(self.random.choice(list(self.kept)))
        elif action == "upload":
            self._keep(upload(self.server, body))
        elif action == "update" and models:
            self._keep(self.server.post(f"{self.random.choice(models)}/update?branch=true", json=body))
        else:
            self._keep(self.server.try_fit(body, self.name))
        self.answered += 1

    def check(self):
        for route, document in self.kept.items():
            assert self.server.get(route).content == document
        for route in self.deleted:
            assert self.server.get(route).status_code == 404

    def _keep(self, reply):
        ok(reply, 201)
        route = reply.headers["location"]
        assert route not in self.kept.keys() | self.deleted, "a version number was used again"
        self.kept[route] = reply.content

    def _delete(self, route):
        del self.kept[route]
        reply = self.server.delete(route)
        assert reply.status_code == 204, reply.text
        self.deleted.add(route)


def check_whole(server):
    """Whatever is listed can be used: its row, its arrays, its parts."""
    for ref in all_refs(server):
        card = ok(server.get(f"/v1/models/{ref}"))
        assert len(server.predict(card, ONE_ROW, interval="prediction")["lower"]) == 1
        assert ok(server.get(f"/v1/models/{ref}/diagnostics"))["rank"] >= 3
    datasets = listed(server, "/v1/datasets")
    assert len(datasets) == len(list((server.data_dir / "datasets").iterdir()))
    for dataset in datasets:
        body = {"dataset": dataset["id"], "spec": {"target": "y", "kind": "ridge", "alphas": 2}}
        assert ok(server.post("/v1/path", json=body))["features"] == ["x0", "x1", "x2"]
