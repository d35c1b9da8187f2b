"""Timing and tables for every benchmark.

Contestants take turns, so that a slow spell of the machine falls on them all, and each keeps its best time.
"""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

ROUNDS = 5
# Seconds that a contestant may use before it gets no further turn.
ALLOWANCE = 3.0


class Missing(Exception):
    """Raised by a contestant that cannot run here. The message says what to install."""


@dataclass(frozen=True)
class Timed:
    """Returned by a contestant that times itself, such as another process whose start-up must not count."""

    seconds: float
    answer: Any


@dataclass(frozen=True)
class Contestant:
    name: str
    run: Callable[[], Any]
    # From an answer to its error, outside the timing.
    check: Callable[[Any], float | None] | None = None


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float | None
    error: float | None = None
    note: str = ""


def race(
    contestants: Sequence[Contestant], rounds: int = ROUNDS, allowance: float = ALLOWANCE
) -> list[Result]:
    """A result per contestant, in order. A slow one is run once."""
    results: dict[str, Result] = {}
    spent = {contestant.name: 0.0 for contestant in contestants}
    for _ in range(rounds):
        for contestant in contestants:
            name = contestant.name
            if spent[name] > allowance:
                continue
            try:
                turn, elapsed = _take_turn(contestant)
            except Missing as reason:
                results[name], spent[name] = Result(name, None, note=f"missing: {reason}"), float("inf")
                continue
            spent[name] += elapsed
            if name not in results:
                results[name] = Result(
                    name, turn.seconds, contestant.check(turn.answer) if contestant.check else None
                )
            elif turn.seconds < (results[name].seconds or 0):
                results[name] = Result(name, turn.seconds, results[name].error)
    return list(results.values())


def _take_turn(contestant: Contestant) -> tuple[Timed, float]:
    gc.collect()
    start = perf_counter()
    answer = contestant.run()
    elapsed = perf_counter() - start
    return answer if isinstance(answer, Timed) else Timed(elapsed, answer), elapsed


def fastest(results: Sequence[Result]) -> Result | None:
    finished = [result for result in results if result.seconds is not None]
    return min(finished, key=lambda result: result.seconds or 0, default=None)


def format_seconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, so that it can be pasted into the docs."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n### {title}\n")
    for cells in (header, ["-" * width for width in widths], *rows):
        padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        print(f"| {' | '.join(padded)} |", flush=True)


def print_results(title: str, results: Sequence[Result], error_name: str = "error") -> None:
    """Times are also given as multiples of the first contestant's."""
    unit = results[0].seconds
    rows = [
        [
            result.name,
            format_seconds(result.seconds),
            f"{result.seconds / unit:.2f}×" if result.seconds and unit else "-",
            "-" if result.error is None else f"{result.error:.0e}",
            result.note,
        ]
        for result in results
    ]
    print_table(title, ["contestant", "time", "relative", error_name, "note"], rows)
