"""A job at one size and at ten times that."""

from benchmarks.harness import fastest, format_seconds, race
from benchmarks.targets import Row, verdict

ROUNDS, ALLOWANCE = 4, 1.5
# Ten times the cells may take this many times as long, as the larger input no longer fits the caches.
MOST_GROWTH = 15


def times(ours, peers=()):
    """Our result and the fastest peer's."""
    results = race([ours, *peers], ROUNDS, ALLOWANCE)
    return results[0], fastest(results[1:])


def at_two_sizes(job, small, large, most_growth=MOST_GROWTH):
    """From two results of `times`."""
    ours, peers = zip(small, large, strict=True)
    growth = ours[1].seconds / ours[0].seconds
    row = Row(job, _both(ours), target=f"growth {growth:.1f}× ≤ {most_growth}×")
    if peers[0]:
        ratios = (f"{peer.seconds / own.seconds:.2g}×" for own, peer in (small, large))
        names = "; ".join(dict.fromkeys(peer.name for peer in peers))
        row = row._replace(against=f"{names}, {_both(peers)}", ratio="; ".join(ratios) + " the speed")
    return row._replace(verdict=verdict(growth <= most_growth))


def _both(results):
    return "; ".join(format_seconds(result.seconds) for result in results)
