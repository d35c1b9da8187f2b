"""The table of targets, and the command that runs a package's jobs."""

import argparse
import sys
from dataclasses import dataclass
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from .checks import Failed
from .harness import Missing, format_seconds, print_table


@dataclass(frozen=True)
class Figure:
    """Less `cost` is better, and None is a contestant that could not run."""

    name: str
    cost: float | None
    text: str


class Row(NamedTuple):
    job: str
    betahat: str = "-"
    against: str = "-"
    ratio: str = "-"
    target: str = "-"
    verdict: str = "-"


def duration(result):
    return Figure(result.name, result.seconds, result.note or format_seconds(result.seconds))


def throughput(result):
    """Of a result whose time is that of one request."""
    return Figure(result.name, result.seconds, result.note or f"{1 / result.seconds:,.0f} requests/s")


def memory(name, size):
    return Figure(name, size, f"{size / 1e6:,.0f} MB")


def verdict(met):
    return "met" if met else "MISSED"


def speed_up(job, ours, other, at_least=None):
    ratio = ours.cost and other.cost and other.cost / ours.cost
    return _compared(job, ours, other, ratio, "speed", "≥", at_least)


def relative_cost(job, ours, other, at_most=None):
    ratio = ours.cost and other.cost and ours.cost / other.cost
    return _compared(job, ours, other, ratio, "cost", "≤", at_most)


def _compared(job, ours, other, ratio, quantity, sign, bound):
    row = Row(job, ours.text, f"{other.name}, {other.text}", target=f"{sign} {bound:g}×" if bound else "-")
    if ratio is None:
        return row._replace(verdict="unknown")
    judgement = verdict(ratio >= bound if sign == "≥" else ratio <= bound) if bound else "-"
    return row._replace(ratio=f"{ratio:.3g}× the {quantity}", verdict=judgement)


def run_jobs(package, jobs):
    """Each job yields rows. A missed target is only reported; a failed job fails the command."""
    parser = argparse.ArgumentParser(prog=f"python -m {package}")
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(jobs)}; all by default")
    names = parser.parse_args().jobs or list(jobs)
    if unknown := [name for name in names if name not in jobs]:
        parser.error(f"there is no job {unknown[0]!r}: choose from {', '.join(jobs)}")
    rows, failures = [], []
    with threadpool_limits(1, "blas"):
        for name in names:
            try:
                rows.extend(jobs[name]())
            except Missing as reason:
                rows.append(Row(name, against=f"missing: {reason}", verdict="unknown"))
            except Failed as reason:
                rows.append(Row(name, verdict="FAILED"))
                failures.append(f"{name}: {reason}")
    print_table("Targets", Row._fields, rows)
    sys.exit("\n".join(failures) or None)
