import signal

import pytest

from tests.operations.support import (
    AS_JOB,
    all_refs,
    at_once,
    csv_of,
    frozen,
    job_when,
    rows,
    slow_fit,
    start_job,
)
from tests.server import Server, ok, problem


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keys") / "data", fit_workers=2) as running:
        yield running


def key(text):
    return {"Idempotency-Key": text}


def versions(server, name):
    return [ref for ref in all_refs(server) if ref.startswith(f"{name}@")]


def test_repeats_give_the_first_result_also_at_once_and_after_a_kill(server):
    def fit(_=None):
        return ok(server.post("/v1/models", json=rows() | {"name": "once"}, headers=key("fit")), 201)

    def update(_=None):
        return ok(server.post("/v1/models/once/update", json=rows(1), headers=key("update")), 201)

    fits, updates = at_once(fit, range(6)), at_once(update, range(6))
    server.restart(signal.SIGKILL)
    assert fits == [fit()] * 6
    assert updates == [update()] * 6
    assert (versions(server, "once"), updates[0]["n_samples"]) == (["once@1", "once@2"], 60)


def test_a_form_is_the_same_whatever_its_boundary(server):
    form = {"files": {"file": ("rows.csv", csv_of(rows()))}, "data": {"target": "y"}, "headers": key("form")}
    assert ok(server.post("/v1/models", **form), 201) == ok(server.post("/v1/models", **form), 201)


@pytest.mark.parametrize("manner", [{}, AS_JOB], ids=["plain", "job"])
def test_a_key_is_for_one_request(server, manner):
    first = key(f"first {manner}")
    card = ok(server.post("/v1/models", json=rows(), headers=first), 201)
    for route, body in (("/v1/models", rows(1)), (f"/v1/models/{card['ref']}/update", rows())):
        problem(server.post(route, json=body, headers=first | manner), 422, "idempotency_key_reused")
    server.delete(f"/v1/models/{card['ref']}")
    problem(server.post("/v1/models", json=rows(), headers=first | manner), 409, "model_deleted")


def test_a_failure_does_not_use_up_its_key(server):
    assert server.post("/v1/models", json={"X": [[1.0]]}, headers=key("failure")).status_code == 422
    ok(server.post("/v1/models", json=rows(), headers=key("failure")), 201)


def test_repeats_share_one_job(server):
    body = rows() | {"name": "shared"}
    with frozen(*server.workers()):
        (job,) = set(at_once(lambda _: start_job(server, body, headers=key("job")), range(8)))
        reply = server.post("/v1/models", json=rows(1), headers=key("job") | AS_JOB)
        problem(reply, 422, "idempotency_key_reused")
    card = job_when(server, job, "succeeded")["result"]
    assert start_job(server, body, headers=key("job")) == job
    assert ok(server.post("/v1/models", json=body, headers=key("job")), 201) == card
    assert versions(server, "shared") == ["shared@1"]


def test_a_job_repeats_a_plain_request_without_work(server):
    card = ok(server.post("/v1/models", json=rows(), headers=key("plain")), 201)
    job = ok(server.post("/v1/models", json=rows(), headers=key("plain") | AS_JOB), 202)
    assert (job["status"], job["result"]) == ("succeeded", card)


def test_a_cancelled_job_is_tried_again(server):
    jobs = set()
    for _ in range(2):
        jobs.add(job := start_job(server, slow_fit(), headers=key("cancelled")))
        assert ok(server.delete(f"/v1/jobs/{job}"))["status"] == "cancelled"
    assert len(jobs) == 2
