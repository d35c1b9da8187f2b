"""Two Dask workers against one, and what that says of a billion rows."""

import sys
from contextlib import ExitStack, contextmanager
from math import inf
from statistics import median

import pyarrow.parquet
from distributed import Client

from benchmarks.checks import Failed
from benchmarks.client import HOST, is_listening, json_request
from benchmarks.harness import format_seconds, print_results, race
from benchmarks.processes import FIRST_CORE, LAST_CORE, running, temporary_folder
from benchmarks.servers import warm_betahat
from benchmarks.targets import Row, duration, speed_up
from tests.server import free_port

from .rows import BLOCK_ROWS, N_FEATURES, SPEC, Rows

N_ROWS, BILLION = 10_000_000, 10**9
DASK = [sys.executable, "-m", "dask"]
# Without a dashboard there is still an HTTP port, which would otherwise be open on every address.
ON_LOOPBACK = [f"--host={HOST}", "--no-dashboard", f"--dashboard-address={HOST}:0"]


def two_workers_against_one():
    rows = Rows(N_ROWS)
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        for number, table in enumerate(rows.tables()):
            pyarrow.parquet.write_table(table, folder / f"{number:04}.parquet", use_dictionary=False)
        pair = stack.enter_context(_cluster([FIRST_CORE, LAST_CORE]))
        single = stack.enter_context(_cluster([FIRST_CORE]))
        entries = []
        for name, client in (("two workers", pair), ("one worker", single)):
            settings = {"dask_scheduler": client.scheduler.address, "data_roots": folder}
            server = stack.enter_context(warm_betahat(name, **settings))
            dataset = server.ask(json_request("/v1/datasets", {"location": str(folder)}))["id"]
            request = json_request("/v1/models", {"dataset": dataset, "spec": SPEC})
            entries.append(server.contestant(request, rows.check))
        two, one = results = race(entries, allowance=inf)
        sent = _sizes_of_merges(pair)
    title = f"10-fold lasso, {N_ROWS:,} × {N_FEATURES} as Parquet files of {BLOCK_ROWS:,} rows"
    print_results(title, results, "KKT error")
    yield speed_up(f"{title}: two Dask workers", duration(two), duration(one), 1.6)
    yield Row("one worker's time for a row", f"{one.seconds / N_ROWS * 1e9:,.0f} ns")
    yield Row("bytes sent for a merge", f"{median(sent):,.0f}, and at most {max(sent):,.0f}")
    yield Row("estimate for a billion rows: one worker", format_seconds(one.seconds / N_ROWS * BILLION))
    traffic = BILLION / BLOCK_ROWS * median(sent)
    yield Row("estimate for a billion rows: traffic, at a merge for each file", f"{traffic / 1e6:,.0f} MB")


@contextmanager
def _cluster(cores):
    """A worker on each core. Free to move, one worker would borrow the other's core to read its files."""
    port = free_port()
    address = f"tcp://{HOST}:{port}"
    scheduler = [*DASK, "scheduler", f"--port={port}", *ON_LOOPBACK]
    worker = [*DASK, "worker", address, "--nthreads=1", "--no-nanny", *ON_LOOPBACK]
    with ExitStack() as stack:
        scratch = {"DASK_TEMPORARY_DIRECTORY": str(stack.enter_context(temporary_folder()))}
        stack.enter_context(running(scheduler, lambda: is_listening(port), variables=scratch))
        client = stack.enter_context(Client(address, set_as_default=False))
        for count, core in enumerate(cores, start=1):
            stack.enter_context(
                running(
                    worker, lambda count=count: len(client.nthreads()) == count, core=core, variables=scratch
                )
            )
        yield client


def _sizes_of_merges(client):
    """Bytes on the wire of the results that went between workers. Late ones carry the sampled rows too."""
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log))
    sizes = [sent["compressed"] / len(sent["keys"]) for log in logs.values() for sent in log if sent["keys"]]
    if not sizes:
        raise Failed("the workers merged nothing, so the fit did not run on the cluster")
    return sizes
