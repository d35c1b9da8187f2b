"""Ten times the rows of CSV should cost time, not memory."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from math import inf

import psutil
import pyarrow.csv

from benchmarks.client import file_fit_request
from benchmarks.harness import Contestant, print_results, race
from benchmarks.processes import family, temporary_folder
from benchmarks.servers import warm_betahat
from benchmarks.targets import duration, memory, relative_cost

from .rows import N_FEATURES, SPEC, Rows

COUNTS = (3_000_000, 300_000)
ROUNDS = 2
SAMPLE_SECONDS = 0.01


def ten_times_the_rows():
    peaks, entries = {}, []

    def fit(name, file):
        """On a new server, as a process keeps some of the memory that it has once used."""
        with warm_betahat() as server:
            timed, peak = _watched(server, file_fit_request(file.name, file, **SPEC))
        peaks[name] = max(peak, peaks.get(name, 0))
        return timed

    with temporary_folder() as folder:
        for count in COUNTS:
            name, rows, file = f"{count:,} rows", Rows(count), folder / f"{count}.csv"
            _write(rows, file)
            entries.append(Contestant(name, partial(fit, name, file), rows.check))
        results = race(entries, ROUNDS, allowance=inf)
    title = f"10-fold lasso, {COUNTS[0]:,} × {N_FEATURES} as CSV"
    print_results(title, results, "KKT error")
    sizes = (memory(result.name, peaks[result.name]) for result in results)
    yield relative_cost(f"{title}: peak memory of all processes", *sizes, 1.5)
    yield relative_cost(f"{title}: time", *map(duration, results), 12)


def _write(rows, path):
    with path.open("wb") as file:
        for table in rows.tables():
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=file.tell() == 0))


def _watched(server, request):
    """The reply, and the largest sum of the processes' resident memory until it came."""
    members, peak = family(server.process), 0
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(server.send, request)
        while wait([sending], SAMPLE_SECONDS).not_done:
            # A worker that dies fails the request, which says more.
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(member.memory_info().rss for member in members))
    return sending.result(), peak
