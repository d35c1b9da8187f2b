"""Servers on loopback: betahat with its default settings, and any ASGI app."""

import json
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter, sleep

import psutil

from tests.server import free_port, wait_for

from .checks import Failed
from .client import HOST, Request, connect, exchange, json_request
from .harness import Contestant
from .processes import START_SECONDS, family, running, temporary_folder

IDLE_SECONDS = 0.5
BUSY_STATES = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
UVICORN_OPTIONS = (
    "--loop uvloop --http httptools --ws none --no-access-log --no-proxy-headers --no-server-header"
)


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: psutil.Process
    start_seconds: float

    def send(self, request):
        with closing(connect(self.port)) as connection:
            return exchange(connection, request)

    def ask(self, request):
        return json.loads(self.send(request).answer)

    def contestant(self, request, check, name=None):
        return Contestant(name or self.name, partial(self.send, request), check)

    def settle(self):
        """Waits until its processes are idle, so that what they load after starting slows nobody."""

        def is_idle():
            members = family(self.process)
            before = _cpu_seconds(members)
            sleep(IDLE_SECONDS)
            # On a busy machine, a process may use little time and still be waiting for more.
            waiting = any(member.status() in BUSY_STATES for member in members)
            quiet = _cpu_seconds(members) - before < IDLE_SECONDS / 10
            return quiet and not waiting and set(family(self.process)) == set(members)

        wait_for(is_idle, START_SECONDS)


@contextmanager
def serving(name, command, port, ready_path, **options):
    start = perf_counter()
    with running(command, partial(_answers, port, ready_path), **options) as process:
        server = Server(name, port, process, perf_counter() - start)
        server.settle()
        yield server


@contextmanager
def betahat(name="betahat", core=None, data_dir=None, **settings):
    with temporary_folder() as folder:
        port = free_port()
        settings |= {"port": port, "data_dir": data_dir or folder / "data"}
        command = [sys.executable, "-m", "betahat", "serve"]
        with serving(name, command, port, "/readyz", core=core, settings=settings) as server:
            yield server


@contextmanager
def warm_betahat(name="betahat", **options):
    """One whose first fit is behind it."""
    with betahat(name, **options) as server:
        server.send(json_request("/v1/models", {"X": [[0], [1], [2]], "y": [0, 1, 3]}))
        server.settle()
        yield server


def asgi_app(name, app, **options):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", app, f"--host={HOST}", f"--port={port}"]
    return serving(name, [*command, *UVICORN_OPTIONS.split()], port, "/readyz", **options)


def _answers(port, path):
    try:
        with closing(connect(port)) as connection:
            return exchange(connection, Request(path, method="GET"))
    except (OSError, Failed):
        return None


def _cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)
