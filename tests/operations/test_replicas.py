"""Several serving processes, and several servers, with one registry."""

import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.operations.support import (
    ONE_ROW,
    all_refs,
    at_once,
    frozen,
    job_when,
    point,
    rows,
    slow_fit,
    start_job,
    upload,
)
from tests.server import Server, lives, ok, problem, wait_for


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("replicas") / "data", postgres.new_database()
    with Server(folder, database_url=url) as first:
        # With a bell of its own, as on another machine, a replica hears of changes only from the database.
        (folder / "bell").unlink()
        with Server(folder, database_url=url) as second:
            yield first, second
    assert "Internal error" not in first.log.read_text() + second.log.read_text()


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


def standing_still(postgres):
    return frozen(*postgres.processes())


def test_each_of_two_workers_sees_a_change_at_once(tmp_path):
    with Server(tmp_path / "data", workers=2) as server:
        server.headers["Connection"] = "close"
        wait_for(lambda: len(server.workers()) == 4, 120)
        answering = set()

        def is_seen_by_both():
            card = server.fit(rows(), "shared")
            ok(point(server, "shared", "live", card["version"]))
            for reply in at_once(server.get, ["/v1/models/shared", "/v1/models/shared@live"] * 3):
                assert ok(reply)["ref"] == card["ref"]
                answering.add(reply.headers["x-request-id"].partition("-")[0])
            return card["version"] >= 10 and len(answering) == 2

        wait_for(is_seen_by_both, 120)


def test_replicas_never_share_a_version(replicas):
    cards = at_once(lambda seed: replicas[seed % 2].fit(rows(seed), "raced"), range(24))
    assert sorted(card["version"] for card in cards) == list(range(1, 25))
    for card in cards:
        assert [ok(server.get(f"/v1/models/{card['ref']}")) for server in replicas] == [card, card]


def test_replicas_share_idempotency_keys_and_datasets(replicas):
    body = {"dataset": ok(upload(replicas[0], rows()), 201)["id"], "spec": {"target": "y"}}
    replies = at_once(
        lambda server: server.post("/v1/models", json=body, headers={"Idempotency-Key": "both"}), replicas * 3
    )
    assert len({ok(reply, 201)["ref"] for reply in replies}) == 1


def test_each_sees_the_others_alias_move_within_a_second(replicas):
    """The median, since a busy machine may hold up any one of them."""
    for _ in range(2):
        replicas[0].fit(rows(), "followed")
    ok(point(replicas[0], "followed", "live", 2))
    for mover, watcher in (replicas, replicas[::-1]):
        delays = []
        for version in (1, 2, 1, 2):
            ok(point(mover, "followed", "live", version))
            moved = time.monotonic()
            wait_for(lambda w=watcher, v=version: ok(w.get("/v1/models/followed@live"))["version"] == v)
            delays.append(time.monotonic() - moved)
        assert statistics.median(delays) < 1


def test_a_job_is_followed_and_cancelled_from_the_other_replica(replicas):
    runner, other = replicas
    job = start_job(runner, slow_fit())
    wait_for(lambda: job_when(other, job, "running")["progress"] > 0.5, 120)
    (worker,) = runner.workers()
    assert ok(other.delete(f"/v1/jobs/{job}"))["status"] == "cancelled"
    wait_for(lambda: not lives(worker))
    assert "slow@1" not in all_refs(runner)


@pytest.mark.parametrize("outage", [stopped, standing_still])
def test_predictions_go_on_without_the_database(postgres, replicas, outage):
    server, other = replicas
    card = server.fit(rows(), outage.__name__)
    expected = other.predict(card, ONE_ROW, interval="prediction")
    with outage(postgres), ThreadPoolExecutor(12) as pool:
        # More writers than there are threads for them.
        writes = [pool.submit(server.try_fit, rows(), card["name"]) for _ in range(10)]
        writes.append(pool.submit(point, other, card["name"], "live", 1))

        def has_served_throughout():
            for replica in replicas:
                assert replica.predict(card, ONE_ROW, interval="prediction") == expected
                problem(replica.get("/v1/models/absent"), 404, "model_not_found")
                assert card["ref"] in all_refs(replica)
                assert replica.get("/readyz").is_success
            return all(write.done() for write in writes)

        wait_for(has_served_throughout, 120)
        for write in writes:
            problem(write.result(), 503, "database_unavailable")
    assert [replica.fit(rows(), card["name"])["version"] for replica in replicas] == [2, 3]
    wait_for(lambda: ok(server.get(f"/v1/models/{card['name']}"))["version"] == 3)
    wait_for(lambda: len(list((server.data_dir / "models").iterdir())) == len(all_refs(server)))


def test_a_replica_reports_the_jobs_of_one_that_was_killed(replicas):
    doomed, survivor = replicas
    job = start_job(doomed, slow_fit())
    job_when(survivor, job, "running")
    doomed.stop(signal.SIGKILL)
    assert job_when(survivor, job, "failed")["error"]["code"] == "interrupted"
    doomed.start()
