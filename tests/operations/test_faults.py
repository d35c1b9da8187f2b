"""Each fault fails one request, clearly, and leaves the rest serving."""

import os
import select
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.operations.support import (
    ONE_ROW,
    all_refs,
    arrays_file,
    csv_of,
    job_when,
    listed,
    metric,
    rows,
    slow_fit,
    sql,
    start_job,
    upload,
    wait_until_tidy,
)
from tests.server import Server, lives, ok, problem, wait_for

HEAD = (
    b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\nContent-Length: %d\r\n\r\n"
)
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    settings = {"idle_timeout_seconds": 1, "body_timeout_seconds": 1, "max_upload_bytes": 50_000_000}
    with Server(tmp_path_factory.mktemp("impatient") / "data", **settings) as server:
        server.headers["Connection"] = "close"
        yield server


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "data"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield disk
    subprocess.run(["umount", disk], check=True)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def trickle(server, start, drop):
    """Sends a drop at a time until the server hangs up, and returns what it said."""
    heard = bytearray()

    def is_closed():
        if select.select([connection], [], [], 0.1)[0]:
            heard.extend(chunk := connection.recv(2**16))
            return not chunk
        connection.sendall(drop)
        return False

    with connect(server) as connection, suppress(ConnectionError):
        connection.sendall(start)
        wait_for(is_closed, 60)
    return bytes(heard)


def flip_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def test_a_full_disk(small_disk):
    with Server(small_disk) as server:
        card, dataset = server.fit(rows(), "kept"), ok(upload(server, rows(count=2_000)), 201)
        with suppress(OSError):
            (small_disk / "ballast").write_bytes(bytes(2**23))
        large = rows(count=150_000)
        replies = [
            server.try_fit(rows(), "kept"),
            server.post("/v1/models/kept/update", json=rows()),
            upload(server, rows()),
            upload(server, large),
            server.post("/v1/datasets", files={"file": ("large.csv", csv_of(large))}),
            server.put("/v1/models/kept/aliases/live", json={"version": 1}),
        ]
        assert [(reply.status_code, reply.json()["code"]) for reply in replies] == [(503, "disk_full")] * 6
        assert server.predict(card, ONE_ROW, interval="confidence")["model"] == "kept@1"
        assert server.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
        (small_disk / "ballast").unlink()
        assert server.fit(rows(), "kept")["version"] == 2
        wait_until_tidy(server)


@pytest.mark.skipif(not shutil.which("prlimit"), reason="prlimit is not installed")
def test_a_limit_on_the_size_of_files(tmp_path):
    with Server(tmp_path / "data", prefix=["prlimit", f"--fsize={2**20}"]) as server:
        problem(upload(server, rows(count=40_000)), 503, "disk_full")
        problem(server.try_fit(rows(count=700, width=600), "large"), 503, "disk_full")
        server.fit(rows(), "small")
        assert (all_refs(server), listed(server, "/v1/datasets")) == (["small@1"], [])
        wait_until_tidy(server)


def test_a_killed_worker(own_server):
    card = own_server.fit(rows())
    (worker,) = own_server.workers()
    idle = worker.cpu_times().user
    with ThreadPoolExecutor() as pool:
        doomed = pool.submit(own_server.post, "/v1/models", json=slow_fit())
        wait_for(lambda: worker.cpu_times().user > idle + 0.2)
        waiting = start_job(own_server, rows())
        worker.kill()
        problem(doomed.result(), 503, "worker_died")
    assert own_server.predict(card, ONE_ROW)["model"] == card["ref"]
    assert job_when(own_server, waiting, "succeeded")["result"]["coefficients"] == card["coefficients"]
    wait_until_tidy(own_server)


def test_a_worker_killed_at_rest_fails_nothing(own_server):
    card = own_server.fit(rows())
    (worker,) = own_server.workers()
    worker.kill()
    wait_for(lambda: not lives(worker))
    assert own_server.fit(rows())["coefficients"] == card["coefficients"]


def test_work_past_the_time_limit_is_stopped(tmp_path):
    with Server(tmp_path / "data", max_fit_seconds=1) as server:
        problem(server.post("/v1/models", json=slow_fit()), 422, "too_much_work", "BETAHAT_MAX_FIT_SECONDS")
        assert (all_refs(server), metric(server, "betahat_worker_load")) == ([], 0)
        wait_until_tidy(server)


def test_a_client_that_hangs_up_leaves_nothing(impatient):
    with connect(impatient) as connection:
        connection.sendall(HEAD % 40_000_000 + b"1,2\n" * 3_000_000)
        wait_for(lambda: any((impatient.data_dir / "scratch").glob("*/*/*")))
    wait_until_tidy(impatient)
    assert listed(impatient, "/v1/datasets") == []


@pytest.mark.parametrize(
    ("start", "drop", "status"),
    [
        pytest.param(b"", b"", b"", id="silence"),
        pytest.param(b"GET /healthz HTTP/1.1\r\nSlow: ", b"a", b"", id="first head"),
        pytest.param(HEALTH + b"GET /healthz HTTP/1.1\r\nSlow: ", b"a", b"200", id="second head"),
        pytest.param(HEAD % 100_000, b"1", b"408", id="body"),
        pytest.param(HEAD % 60_000_000, b"1", b"413", id="refused body"),
    ],
)
def test_a_client_that_trickles_is_let_go(impatient, start, drop, status):
    assert trickle(impatient, start, drop)[9:12] == status
    assert impatient.get("/readyz").is_success


def test_a_head_cannot_fill_the_memory(own_server):
    with connect(own_server) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nLong: " + b"a" * 2**26)


def test_a_request_may_take_longer_than_the_idle_time(impatient):
    with ThreadPoolExecutor() as pool:
        job = start_job(impatient, slow_fit())
        waiting = pool.submit(impatient.fit, rows())
        wait_for(lambda: metric(impatient, "betahat_worker_load") == 2)
        assert trickle(impatient, b"", b"") + trickle(impatient, b"", b"") == b""
        ok(impatient.delete(f"/v1/jobs/{job}"))
        assert waiting.result()["version"] == 1


@pytest.mark.parametrize("damage", [flip_byte, cut_short, os.unlink])
def test_a_damaged_file_of_arrays(own_server, damage):
    card, other = own_server.fit(rows(width=60)), own_server.fit(rows())
    damage(arrays_file(own_server, card["name"]))
    route = f"/v1/models/{card['ref']}"
    replies = [own_server.get(f"{route}/{part}") for part in ("path", "summary")]
    problem(max(replies, key=lambda reply: reply.status_code), 409, "damaged_model", "backup")
    assert len(own_server.predict(card, {"X": [[0.0] * 60]})["predictions"]) == 1
    ok(own_server.get(f"/v1/models/{other['ref']}/summary"))
    assert own_server.delete(route).status_code == 204


@pytest.mark.parametrize(
    ("file", "damage"),
    [("*.arrow", flip_byte), ("*.arrow", cut_short), ("*.arrow", os.unlink), ("manifest.json", cut_short)],
)
def test_a_damaged_dataset(own_server, file, damage):
    harmed, whole = (ok(upload(own_server, rows(count=1_000)), 201)["id"] for _ in range(2))
    own_server.fit({"dataset": harmed}, target="y")
    (path,) = (own_server.data_dir / "datasets" / harmed).glob(file)
    damage(path)
    problem(own_server.try_fit({"dataset": harmed}, target="y"), 409, "damaged_dataset")
    assert own_server.fit({"dataset": whole}, target="y")["n_samples"] == 1_000
    assert own_server.delete(f"/v1/datasets/{harmed}").status_code == 204


def test_damaged_rows_in_the_database(own_server):
    damages = {"cut": "card = substr(card, 1, 50)", "text": "formula = 'text'", "null": "formula = NULL"}
    whole = own_server.fit(rows())
    for name, damage in damages.items():
        own_server.fit(rows(), name)
        sql(own_server.data_dir, f"UPDATE models SET {damage} WHERE name = ?", name)
    own_server.restart()
    assert {model["name"] for model in listed(own_server, "/v1/models") if model.get("damaged")} == set(
        damages
    )
    for name in damages:
        problem(own_server.get(f"/v1/models/{name}"), 409, "damaged_model", name)
        problem(own_server.post(f"/v1/models/{name}/predict", json=ONE_ROW), 409, "damaged_model")
        assert own_server.delete(f"/v1/models/{name}").status_code == 204
    assert own_server.predict(whole, ONE_ROW)["model"] == whole["ref"]
