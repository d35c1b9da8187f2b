"""A real `betahat serve` on a free loopback port, with an httpx client for it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

QUIET = {"DO_NOT_TRACK": "1", "ORT_DISABLE_TELEMETRY": "1"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=30):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return result


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BETAHAT_")}
    return inherited | QUIET | {f"BETAHAT_{name.upper()}": str(value) for name, value in settings.items()}


class Server(httpx.Client):
    """Keyword arguments are settings. `prefix` is a command that runs the server's, such as prlimit."""

    def __init__(self, data_dir, *, prefix=(), **settings):
        self.data_dir, self.port, self.prefix = Path(data_dir), free_port(), prefix
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"data_dir": data_dir, "port": self.port, "fit_workers": 1} | settings
        self.log = self.data_dir.with_name(f"{self.data_dir.name}-{self.port}.log")
        headers = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        super().__init__(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __enter__(self):
        super().__enter__()
        self.start()
        return self

    def __exit__(self, *error):
        super().__exit__(*error)
        self.stop()

    def start(self):
        with self.log.open("ab") as log:
            command = [*self.prefix, sys.executable, "-m", "betahat", "serve"]
            self.process = subprocess.Popen(command, env=environment(**self.settings), stdout=log, stderr=log)
        wait_for(self._is_ready)

    def stop(self, how=signal.SIGTERM):
        """Returns once no process of the server is left."""
        if self.process.poll() is None:
            children = self.children()
            self.process.send_signal(how)
            self.process.wait(60)
            wait_for(lambda: not any(map(lives, children)))

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        return [
            child for child in self.children() if lives(child) and "spawn_main" in " ".join(child.cmdline())
        ]

    def fit(self, rows=None, name=None, **spec):
        """The card of a fit. `rows` is a JSON body's rows, or a file's path."""
        return ok(self.try_fit(rows, name, **spec), 201)

    def try_fit(self, rows, name=None, route="/v1/models", **spec):
        named = {"name": name} if name else {}
        if isinstance(rows, Path):
            return self.post(
                route, files={"file": (rows.name, rows.read_bytes())}, data={"spec": json.dumps(spec)} | named
            )
        return self.post(route, json=rows | {"spec": spec} | named)

    def predict(self, card, rows, **query):
        return ok(self.post(f"/v1/models/{card['ref']}/predict", json=rows, params=query))

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.url}/readyz", trust_env=False).is_success
        except httpx.TransportError:
            return False


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return json.loads(reply.content, parse_constant=_refuse_constant)


def problem(reply, status, code, *mentions):
    """Asserts the one error shape, and that its detail mentions each of these."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    body = ok(reply, status)
    assert body.keys() == {"type", "title", "status", "code", "detail"}
    assert (body["status"], body["code"]) == (status, code), body
    for mention in mentions:
        assert mention in body["detail"], body
    return body


def _refuse_constant(name):
    raise AssertionError(f"{name} is not strict JSON")


def lives(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
