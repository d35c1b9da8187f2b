"""Child processes that end with their block, and the cores that they run on."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from tests.server import environment, wait_for

from .checks import Failed
from .fitting.external import ONE_THREAD

ROOT = Path(__file__).parents[1]
# Not every system lets a process choose its cores.
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else [None]
FIRST_CORE, LAST_CORE = CORES[0], CORES[-1]
# Arrow sizes its own pool by OMP_NUM_THREADS, and that pool is part of a reader's ordinary set-up.
ONE_BLAS_THREAD = {name: count for name, count in ONE_THREAD.items() if name != "OMP_NUM_THREADS"}
NO_TRACING = {"OTEL_SDK_DISABLED": "true"}
START_SECONDS = 120


@contextmanager
def temporary_folder():
    with TemporaryDirectory(prefix="betahat-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def pinned(core):
    """Holds this thread, and all that it starts, to one core. None leaves them free."""
    if core is None:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def running(command, is_ready, *, core=None, folder=ROOT, settings=None, variables=None):
    """The process, from the moment that it is ready. `settings` are betahat's."""
    variables = environment(**settings or {}) | ONE_BLAS_THREAD | NO_TRACING | (variables or {})
    with TemporaryFile("a+") as log:
        with pinned(core):
            process = psutil.Popen(command, cwd=folder, env=variables, stdout=log, stderr=subprocess.STDOUT)
        try:
            wait_for(lambda: process.poll() is not None or is_ready(), START_SECONDS)
            if process.poll() is not None:
                log.seek(0)
                raise Failed(f"{' '.join(map(str, command))} did not start:\n{log.read()}")
            yield process
        finally:
            _end(process)


def family(process):
    return [process, *process.children(recursive=True)]


def _end(process):
    with suppress(psutil.NoSuchProcess):
        members = family(process)
        process.terminate()
        psutil.wait_procs([process], timeout=30)
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
