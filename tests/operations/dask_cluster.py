"""A real Dask scheduler and its workers, as processes on loopback."""

import sys
from contextlib import ExitStack

import distributed
import psutil

from tests.server import environment, free_port


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.address = folder, f"tcp://127.0.0.1:{free_port()}"

    def __enter__(self):
        self.scheduler = self._start("scheduler", "--host", self.address)
        self.workers = [self.add_worker(), self.add_worker()]
        self.client = self.enter_context(distributed.Client(self.address, timeout=120, set_as_default=False))
        self.client.wait_for_workers(2, timeout=120)
        return self

    def add_worker(self):
        return self._start("worker", self.address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", "1")

    def tasks_done(self):
        """By each worker."""
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def tasks_assigned(self):
        return sum(map(len, self.client.processing().values()))

    def _start(self, *arguments):
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        settings = {"DASK_TEMPORARY_DIRECTORY": str(self.folder), "OPENBLAS_NUM_THREADS": "1"}
        with (self.folder / "dask.log").open("ab") as log:
            process = psutil.Popen(
                [sys.executable, "-m", "dask", *arguments, *quiet],
                env=environment() | settings,
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(lambda: process.poll() is None and process.kill())
        return process
