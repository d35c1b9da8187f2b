"""python -m benchmarks.fitting [job ...]"""

import argparse
import warnings
from functools import partial
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.harness import Contestant, fastest, format_seconds, print_results, print_table, race

from .jobs import JOBS, Job
from .problems import Answer, Problem

# An answer of betahat's that is further from optimal than this meets no target, however fast it came.
EXACT = 1e-8


def run(job: Job) -> list[list[str]]:
    """Prints the race, and returns a line of the final table for each of betahat's entries."""
    problem = job.problem()
    # Made now, so that the first contestant to ask is not charged for them.
    _ = problem.by_columns, problem.grid
    entries = job.ours | job.peers
    results = race(
        [
            Contestant(name, partial(entry, problem), partial(_error, problem))
            for name, entry in entries.items()
        ]
    )
    print_results(job.title, results, "KKT error")
    rival, lines = fastest(results[len(job.ours) :]), []
    for result in results[: len(job.ours)]:
        title = job.title if len(job.ours) == 1 else f"{job.title}: {result.name}"
        line = [title, format_seconds(result.seconds), "none ran", "-", f"{job.speed_up:.2g}×", "unknown"]
        if rival and rival.seconds and result.seconds:
            ratio = rival.seconds / result.seconds
            met = ratio >= job.speed_up and result.error is not None and result.error <= EXACT
            line[2:4] = f"{rival.name}, {format_seconds(rival.seconds)}", f"{ratio:.2f}×"
            line[5] = "met" if met else "MISSED"
        lines.append(line)
    return lines


def _error(problem: Problem, answer: Any) -> float | None:
    return problem.kkt_error(answer) if isinstance(answer, Answer) else None


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fitting")
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; all by default")
    names = parser.parse_args().jobs or list(JOBS)
    if unknown := [name for name in names if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]!r}: choose from {', '.join(JOBS)}")
    # A peer that stops early shows it in its KKT error.
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        lines = [line for name in names for line in run(JOBS[name])]
    print_table("Targets", ["job", "betahat", "fastest peer", "speed-up", "target", "verdict"], lines)


if __name__ == "__main__":
    main()
