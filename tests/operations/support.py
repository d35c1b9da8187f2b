"""Rows, requests and checks that the tests of operations share."""

import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from threading import Event

import numpy as np
import psutil

from tests.server import environment, ok, wait_for

AS_JOB = {"Prefer": "respond-async"}
ONE_ROW = {"X": [[1.0, 2.0, 3.0]]}


def rows(seed=0, count=30, width=3):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, width))
    return {"X": x.tolist(), "y": (x @ random.normal(size=width) + random.normal(size=count)).tolist()}


def csv_of(body):
    lines = [",".join(map(repr, [*x, y])) for x, y in zip(body["X"], body["y"], strict=True)]
    return "\n".join([",".join([*(f"x{place}" for place in range(len(body["X"][0]))), "y"]), *lines]).encode()


def upload(server, body):
    return server.post("/v1/datasets", content=csv_of(body), headers={"Content-Type": "text/csv"})


def slow_fit(name="slow", folds=400):
    """A small body that keeps a worker busy for long: every fold has an elastic-net path of its own."""
    spec = {"kind": "elastic_net", "l1_ratio": np.linspace(0.1, 0.9, 20).tolist(), "cv": {"folds": folds}}
    return rows(count=400, width=150) | {"name": name, "spec": spec}


def start_job(server, body, route="/v1/models", headers=None):
    return ok(server.post(route, json=body, headers=AS_JOB | (headers or {})), 202)["id"]


def job_when(server, job, *statuses):
    def reached():
        reply = ok(server.get(f"/v1/jobs/{job}"))
        assert reply["status"] in (*statuses, "queued", "running"), reply
        return reply["status"] in statuses and reply

    return wait_for(reached, 120)


def point(server, name, alias, version, headers=None):
    return server.put(f"/v1/models/{name}/aliases/{alias}", json={"version": version}, headers=headers)


def listed(server, route, **query):
    """Every entry of every page."""
    page = ok(server.get(route, params=query))
    entries = page["datasets" if "datasets" in page else "models"]
    return entries + (listed(server, route, **query | {"cursor": page["next"]}) if page["next"] else [])


def all_refs(server):
    names = [model["name"] for model in listed(server, "/v1/models")]
    return [model["ref"] for name in names for model in listed(server, f"/v1/models/{name}/versions")]


def metric(server, name):
    lines = server.get("/metrics").text.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))


def at_once(action, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(action, arguments))


@contextmanager
def meanwhile(*actions):
    """Repeats each action in a thread of its own, and raises what any of them raised."""
    over = Event()

    def repeat(action):
        while not over.is_set():
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        running = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            over.set()
            for future in running:
                future.result()


@contextmanager
def frozen(*processes):
    _signal(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal(processes, signal.SIGCONT)


def _signal(processes, how):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(how)


def command(*arguments, **settings):
    return subprocess.run(
        [sys.executable, "-m", "betahat", *map(str, arguments)],
        env=environment(**settings),
        capture_output=True,
        text=True,
        timeout=120,
    )


def sql(data_dir, statement, *parameters):
    with closing(sqlite3.connect(data_dir / "betahat.sqlite", timeout=30)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def arrays_file(server, name):
    ((arrays_id,),) = sql(server.data_dir, "SELECT arrays_id FROM models WHERE name = ?", name)
    return server.data_dir / "models" / f"{arrays_id}.npz"


def wait_until_tidy(server):
    """No file is left but those of stored models, and one empty scratch folder with its lock."""

    def is_tidy():
        needed = sql(server.data_dir, "SELECT arrays_id FROM models WHERE arrays_id IS NOT NULL")
        present = {(path.stem,) for path in (server.data_dir / "models").iterdir()}
        return (
            present == set(needed)
            and sum(len(a + b) for _, a, b in os.walk(server.data_dir / "scratch")) == 2
        )

    wait_for(is_tidy)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
