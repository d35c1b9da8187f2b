"""adelie at its defaults, in an environment of its own because it needs NumPy 1. See external.py."""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np

try:
    import adelie
except ImportError:
    sys.exit(3)


def main(folder: Path, count: int, width: int, l1_ratio: float) -> None:
    x = np.fromfile(folder / "x").reshape(width, count).T
    y, alphas = np.fromfile(folder / "y"), np.fromfile(folder / "alphas")
    times: list[float] = []
    while len(times) < 3 and sum(times) < 2:
        start = perf_counter()
        # With its early exit, adelie would answer for only the first of the alphas.
        state = adelie.grpnet(
            x, adelie.glm.gaussian(y), lmda_path=alphas, alpha=l1_ratio, early_exit=False, progress_bar=False
        )
        times.append(perf_counter() - start)
    table = np.column_stack([state.lmdas, state.intercepts, state.betas.toarray()])
    np.append(min(times), table).tofile(folder / "answer")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
