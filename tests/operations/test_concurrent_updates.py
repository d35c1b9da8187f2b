"""No acknowledged update is lost, whichever process or replica receives it."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from tests.operations.support import all_refs, frozen, job_when, point, rows, start_job, upload
from tests.server import Server, ok, problem, wait_for


@pytest.fixture(scope="module", params=["two workers", "two replicas"])
def servers(request, tmp_path_factory):
    """Two clients, whose requests reach two serving processes."""
    data_dir = tmp_path_factory.mktemp("concurrent") / "data"
    if request.param == "two workers":
        with Server(data_dir, workers=2) as server:
            server.headers["Connection"] = "close"
            wait_for(lambda: len(server.workers()) == 4, 120)
            yield server, server
        return
    url = request.getfixturevalue("postgres").new_database()
    with Server(data_dir, database_url=url) as first:
        # As on another machine, the second replica then learns of changes only from the database.
        (data_dir / "bell").unlink()
        with Server(data_dir, database_url=url) as second:
            yield first, second


def assert_fits_batches(card, batches):
    x, y = (np.concatenate([batch[field] for batch in batches]) for field in ("X", "y"))
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(y)), x]), y)[0]
    assert card["n_samples"] == len(y)
    np.testing.assert_allclose([card["intercept"], *card["coefficients"]], expected, atol=1e-10)


def post_update(server, ref, body=None, **options):
    return server.post(f"/v1/models/{ref}/update", json=body or rows(1, count=10), **options)


def test_concurrent_updates_are_all_in_newest_version(servers):
    batches = [rows(0, count=100), *(rows(seed, count=10) for seed in range(1, 41))]
    servers[0].fit(batches[0], "merged")
    with ThreadPoolExecutor(8) as pool:
        responses = list(
            pool.map(lambda index: post_update(servers[index % 2], "merged", batches[index]), range(1, 41))
        )
    assert sorted(ok(response, 201)["n_samples"] for response in responses) == list(range(110, 501, 10))
    assert len({response.headers["x-request-id"].partition("-")[0] for response in responses}) == 2
    assert_fits_batches(ok(servers[1].get("/v1/models/merged@41")), batches)


@dataclass
class Operation:
    action: str
    ref: str
    batch: dict
    status: int
    document: dict | None
    started_at: float
    ended_at: float


def run_random_operation(server, name, seed):
    rng, batch, url = random.Random(seed), rows(seed, count=10), f"/v1/models/{name}"
    (action,) = rng.choices(["update", "refit", "delete", "delete all", "alias"], [20, 2, 2, 1, 2])
    newest = server.get(url).json().get("version")
    action, version = (action, max(newest - rng.randrange(2), 1)) if newest else ("refit", 1)
    ref = (
        f"{name}@{version}"
        if action == "delete"
        else rng.choice([name] * 4 + [f"{name}@live", f"{name}@{version}"])
    )
    started_at = time.monotonic()
    response = {
        "update": lambda: post_update(server, ref, batch),
        "refit": lambda: server.try_fit(batch, name),
        "delete": lambda: server.delete(f"/v1/models/{ref}"),
        "delete all": lambda: server.delete(f"{url}?all=true"),
        "alias": lambda: point(server, name, "live", version),
    }[action]()
    document = response.json() if response.content else None
    return Operation(action, ref, batch, response.status_code, document, started_at, time.monotonic())


@pytest.mark.parametrize("seed", [0, 1])
def test_random_operations_lose_no_acknowledged_row(servers, seed):
    name, first_batch = f"mixed-{seed}", rows(count=10)
    first = Operation("refit", name, first_batch, 201, servers[0].fit(first_batch, name), 0, 0)
    operations = [first]
    with ThreadPoolExecutor(6) as pool:
        # How many updates commit before a refit or a delete depends on the scheduling.
        for start in range(0, 1_000, 100):
            operations += pool.map(
                lambda index: run_random_operation(servers[index % 2], name, 1_000 * seed + index),
                range(start + 1, start + 101),
            )
            if sum((each.action, each.status) == ("update", 201) for each in operations) > 30:
                break
    rejections = {each.document["code"] for each in operations if each.status >= 400}
    assert rejections <= {"stale_version", "model_not_found", "aliased"}
    versions = {each.document["ref"]: each for each in operations if each.status == 201}
    deleted_at = {
        each.ref: each.started_at for each in operations if (each.action, each.status) == ("delete", 204)
    }
    surviving = {ref for ref in all_refs(servers[0]) if ref.startswith(f"{name}@")}

    def list_batches(operation):
        parent = operation.document.get("parent")
        return [*(list_batches(versions[parent]) if parent else []), operation.batch]

    updates = [each for each in versions.values() if each.action == "update"]
    assert len(updates) > 10
    for update in updates:
        card = update.document
        assert_fits_batches(card, list_batches(update))
        # It may pass over a version only if a client had asked to delete that version.
        for version in range(versions[card["parent"]].document["version"] + 1, card["version"]):
            assert deleted_at.get(f"{name}@{version}", np.inf) < update.ended_at
        # It does not bring back a model that was deleted as a whole.
        assert card["ref"] not in surviving or card["parent"] in surviving | deleted_at.keys()
    last_deletion = max(
        (each.ended_at for each in operations if (each.action, each.status) == ("delete all", 204)),
        default=-1,
    )
    assert surviving <= versions.keys()
    assert (
        surviving
        >= {ref for ref, each in versions.items() if each.started_at > last_deletion} - deleted_at.keys()
    )


def test_update_of_superseded_ref_needs_branch(server):
    name = server.fit(rows())["name"]
    ok(point(server, name, "live", 1))
    assert ok(post_update(server, f"{name}@live"), 201)["version"] == 2
    for ref in (f"{name}@live", f"{name}@1"):
        problem(post_update(server, ref), 409, "stale_version", f"{name}@2", "branch=true")
        problem(post_update(server, ref, headers={"Prefer": "respond-async"}), 409, "stale_version")
    branch = ok(post_update(server, f"{name}@live", params={"branch": "true"}), 201)
    assert (branch["version"], branch["parent"], branch["n_samples"]) == (3, f"{name}@1", 40)


def test_repeated_update_returns_first_result_although_ref_is_stale(server):
    ref = server.fit(rows())["ref"]
    headers = {"Idempotency-Key": f"update-{ref}", "If-Match": '"1"'}
    assert ok(post_update(server, ref, headers=headers), 201) == ok(
        post_update(server, ref, headers=headers), 201
    )


@pytest.fixture(scope="module")
def server_pair(tmp_path_factory):
    """Two servers on one data directory. Freezing the first one's worker keeps its work queued."""
    data_dir = tmp_path_factory.mktemp("pair") / "data"
    with Server(data_dir) as first, Server(data_dir) as second:
        first.fit(rows())
        yield first, second


@pytest.mark.parametrize(
    ("tag", "interruption", "expected"),
    [
        ("", "delete", (404, "model_not_found")),
        ("", "delete and refit", (404, "model_not_found")),
        ("", "refit", (409, "stale_version")),
        ("@1", "update", (409, "stale_version")),
    ],
)
def test_queued_update_is_rejected_when_its_parent_changes(server_pair, tag, interruption, expected):
    server, other = server_pair
    name = server.fit(rows())["name"]
    with frozen(*server.workers()):
        job = start_job(server, rows(1), f"/v1/models/{name}{tag}/update")
        if "delete" in interruption:
            assert other.delete(f"/v1/models/{name}").status_code == 204
        if "refit" in interruption:
            other.fit(rows(2), name)
        if interruption == "update":
            ok(post_update(other, name), 201)
        refs = all_refs(other)
    error = job_when(server, job, "failed")["error"]
    assert (error["status"], error["code"]) == expected
    assert all_refs(other) == refs


@pytest.mark.parametrize("width", [3, 300])
def test_queued_update_is_merged_into_concurrent_update(server_pair, width):
    """With 300 features, the first update converts the stored rows to cross-products."""
    server, other = server_pair
    batches = [rows(seed, count, width) for seed, count in enumerate([50, 400, 20])]
    name = server.fit(batches[0])["name"]
    with frozen(*server.workers()):
        job = start_job(server, batches[2], f"/v1/models/{name}/update")
        ok(post_update(other, name, batches[1]), 201)
    card = job_when(server, job, "succeeded")["result"]
    assert card["parent"] == f"{name}@2"
    assert_fits_batches(card, batches)


@pytest.mark.parametrize("deleted_versions", [[1], [2], [1, 2]])
def test_queued_update_survives_deletion_of_old_versions(server_pair, deleted_versions):
    server, other = server_pair
    batches = [rows(seed) for seed in range(4)]
    name = server.fit(batches[0])["name"]
    with frozen(*server.workers()):
        job = start_job(server, batches[3], f"/v1/models/{name}/update")
        for batch in batches[1:3]:
            ok(post_update(other, name, batch), 201)
        for version in deleted_versions:
            assert other.delete(f"/v1/models/{name}@{version}").status_code == 204
    card = job_when(server, job, "succeeded")["result"]
    assert (card["parent"], card["origin"]) == (f"{name}@3", f"{name}@1")
    assert_fits_batches(card, batches)


def test_queued_update_checks_if_match_at_commit(server_pair):
    server, other = server_pair
    name = server.fit(rows())["name"]
    with frozen(*server.workers()):
        job = start_job(server, rows(1), f"/v1/models/{name}/update", {"If-Match": '"1"'})
        ok(post_update(other, name), 201)
    assert job_when(server, job, "failed")["error"]["status"] == 412


@pytest.mark.parametrize(
    "route", ["path", "summary", "diagnostics", "export?summary=true", "plots/residuals.svg"]
)
def test_work_queued_for_deleted_version_is_not_found(server_pair, route):
    server = server_pair[0]
    url = f"/v1/models/{server.fit(rows())['ref']}"
    with ThreadPoolExecutor(1) as pool:
        with frozen(*server.workers()):
            pending = pool.submit(server.get, f"{url}/{route}")
            wait_for(lambda: "betahat_worker_load 1.0" in server.get("/metrics").text)
            assert server.delete(url).status_code == 204
        problem(pending.result(), 404, "model_not_found")


def test_fit_queued_for_deleted_dataset_is_not_found(server_pair):
    server = server_pair[0]
    dataset = ok(upload(server, rows()), 201)["id"]
    with frozen(*server.workers()):
        job = start_job(server, {"dataset": dataset})
        assert server.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert job_when(server, job, "failed")["error"]["code"] == "dataset_not_found"
