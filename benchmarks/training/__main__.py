"""python -m benchmarks.training [job ...]"""

import warnings
from functools import partial

from sklearn.exceptions import ConvergenceWarning

from benchmarks.targets import run_jobs

from . import ames, services, stored, uploads

JOBS = {
    "csv": partial(uploads.numeric_file, uploads.CSV, at_least=1),
    "parquet": partial(uploads.numeric_file, uploads.PARQUET, at_least=3),
    "arrow": partial(uploads.numeric_file, uploads.ARROW, at_least=3),
    "json": services.large_json,
    "categories": uploads.categorical_file,
    "ames": ames.lasso,
    "stored-linear": stored.tall_linear,
    "stored-cv": stored.tall_cross_validation,
    "stored-path": stored.wide_path,
    "small-cv": services.small_cross_validation,
}

if __name__ == "__main__":
    # A peer that stops early shows it in its KKT error.
    warnings.simplefilter("ignore", ConvergenceWarning)
    run_jobs(__package__, JOBS)
