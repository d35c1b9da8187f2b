"""python -m benchmarks.scale [job ...]"""

from benchmarks.targets import run_jobs

from . import cluster, streaming

JOBS = {"streaming": streaming.ten_times_the_rows, "dask": cluster.two_workers_against_one}

if __name__ == "__main__":
    run_jobs(__package__, JOBS)
