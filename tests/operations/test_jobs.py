import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.operations.support import (
    AS_JOB,
    all_refs,
    at_once,
    csv_of,
    frozen,
    job_when,
    metric,
    rows,
    slow_fit,
    start_job,
    wait_until_tidy,
)
from tests.server import Server, lives, ok, problem, wait_for


def test_progress_rises_until_the_model_is_there(own_server):
    job, seen = start_job(own_server, slow_fit("watched", folds=12)), []

    def has_ended():
        seen.append(ok(own_server.get(f"/v1/jobs/{job}")))
        return seen[-1]["status"] not in ("queued", "running")

    wait_for(has_ended, 300)
    shares = [reply["progress"] for reply in seen]
    assert shares == sorted(shares)
    assert len(set(shares) - {0, 1}) >= 3
    assert (seen[-1]["status"], shares[-1], seen[-1]["error"]) == ("succeeded", 1, None)
    assert seen[-1]["result"] == ok(own_server.get("/v1/models/watched"))
    assert ok(own_server.delete(f"/v1/jobs/{job}")) == seen[-1]


def test_a_job_takes_over_a_large_upload(own_server):
    files = {"file": ("large.csv", csv_of(rows(count=150_000)))}
    job = ok(own_server.post("/v1/models", files=files, data={"target": "y"}, headers=AS_JOB), 202)["id"]
    assert job_when(own_server, job, "succeeded")["result"]["n_samples"] == 150_000
    wait_until_tidy(own_server)


def test_a_failed_job_has_the_problem_of_the_plain_request(own_server):
    body = rows() | {"spec": {"features": ["absent"]}}
    failed = job_when(own_server, start_job(own_server, body), "failed")
    assert failed["error"] == ok(own_server.post("/v1/models", json=body), 422)
    problem(own_server.get("/v1/jobs/absent"), 404, "job_not_found")


def test_cancelling_frees_the_processor(own_server):
    running, queued = start_job(own_server, slow_fit()), start_job(own_server, rows() | {"name": "queued"})
    wait_for(lambda: job_when(own_server, running, "running")["progress"] > 0.5, 120)
    (worker,) = own_server.workers()
    assert job_when(own_server, queued, "queued")["progress"] == 0
    for job in (queued, running):
        assert ok(own_server.delete(f"/v1/jobs/{job}"))["status"] == "cancelled"
    wait_for(lambda: not lives(worker))
    own_server.fit(rows())
    assert not {"slow@1", "queued@1"} & set(all_refs(own_server))
    wait_until_tidy(own_server)


def test_a_burst_fills_the_queue_and_no_more(own_server):
    own_server.fit(rows())
    with frozen(*own_server.workers()):
        replies = at_once(
            lambda seed: own_server.post("/v1/models", json=rows(seed), headers=AS_JOB), range(12)
        )
        replies.append(own_server.try_fit(rows()))
    assert Counter(reply.status_code for reply in replies) == {202: 3, 429: 10}
    for reply in replies:
        if reply.status_code == 202:
            job_when(own_server, reply.json()["id"], "succeeded")
        else:
            problem(reply, 429, "busy")
            assert int(reply.headers["retry-after"]) > 0
    wait_for(lambda: metric(own_server, "betahat_worker_load") == 0)


def refuses_connections(server):
    try:
        httpx.get(f"{server.url}/readyz", trust_env=False)
    except httpx.TransportError:
        return True
    return False


def test_a_drain_finishes_requests_and_jobs(tmp_path):
    with Server(tmp_path / "data", drain_seconds=120) as server, ThreadPoolExecutor() as pool:
        server.fit(rows(), "drained")
        children = server.children()
        with frozen(*server.workers()):
            request = pool.submit(server.fit, rows(), "drained")
            wait_for(lambda: metric(server, "betahat_worker_load") == 1)
            job = start_job(server, slow_fit("drained", folds=3))
            server.process.send_signal(signal.SIGTERM)
            wait_for(lambda: refuses_connections(server))
        assert request.result()["version"] == 2
        assert server.process.wait(120) == 0
        wait_for(lambda: not any(map(lives, children)))
        assert not list((server.data_dir / "scratch").iterdir())
        server.start()
        assert job_when(server, job, "succeeded")["result"]["ref"] == "drained@3"


@pytest.mark.parametrize("workers", [1, 2])
def test_what_outlasts_the_drain_is_told_so(tmp_path, workers):
    with Server(tmp_path / "data", drain_seconds=1, workers=workers) as server, ThreadPoolExecutor() as pool:
        job = start_job(server, slow_fit())
        request = pool.submit(server.post, "/v1/models", json=slow_fit())
        wait_for(lambda: len(list((server.data_dir / "scratch").glob("*/*"))) == 2)
        server.stop()
        problem(request.result(), 503, "interrupted")
        assert server.process.returncode == 0
        server.start()
        assert job_when(server, job, "failed")["error"]["code"] == "interrupted"
        assert all_refs(server) == []
