"""python -m benchmarks.serving [job ...]"""

from benchmarks.processes import LAST_CORE, pinned
from benchmarks.targets import run_jobs

from . import batches, footprint, one_row

JOBS = {
    "one-row": one_row.against_peers,
    "one-connection": one_row.one_connection,
    "batch": batches.against_peers,
    "intervals": batches.intervals,
    "during-fit": one_row.during_fit,
    "start": footprint.start_and_memory,
    "registry": one_row.full_registry,
}

if __name__ == "__main__":
    with pinned(LAST_CORE):
        run_jobs(__package__, JOBS)
