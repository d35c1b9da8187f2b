"""python -m benchmarks.survey [job ...]"""

import warnings
from functools import partial

from sklearn.exceptions import ConvergenceWarning

from benchmarks.targets import run_jobs

from . import formats, model_routes, problems, row_routes

JOBS = {name: partial(row_routes.through, form) for name, form in formats.FORMATS.items()} | {
    "problems": problems.against_peers,
    "models": model_routes.at_two_widths,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    run_jobs(__package__, JOBS)
