"""The peers that need a process of their own, and time themselves there.

A script gets a folder of raw float64 files (x by columns, y, alphas, folds), then the counts of rows and
columns, the share of L1, and `path` or `cv`. It writes the file `answer`: its best time, then for each alpha
that alpha, the intercept and the coefficients.
"""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from benchmarks.harness import Missing, Timed
from betahat.arrays import Floats

from .peers import SPLITTER
from .problems import Answer, Problem

HERE = Path(__file__).parent
ADELIE_PYTHON = HERE.parents[1] / ".venv-adelie" / "bin" / "python"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
NOT_INSTALLED = 3

Task = Literal["path", "cv"]


def glmnet(problem: Problem, alphas: Floats, l1_ratio: float = 1, task: Task = "path") -> Timed:
    advice = "put an Rscript that has glmnet on PATH (conda-forge: r-glmnet)"
    return _run(["Rscript", str(HERE / "glmnet_peer.R")], advice, problem, alphas, l1_ratio, task)


def adelie(problem: Problem, alphas: Floats, l1_ratio: float = 1) -> Timed:
    advice = "python -m venv .venv-adelie && .venv-adelie/bin/pip install adelie 'numpy<2'"
    return _run(
        [str(ADELIE_PYTHON), "-P", str(HERE / "adelie_peer.py")], advice, problem, alphas, l1_ratio, "path"
    )


def _run(
    command: list[str], advice: str, problem: Problem, alphas: Floats, l1_ratio: float, task: Task
) -> Timed:
    if not shutil.which(command[0]):
        raise Missing(advice)
    folds = np.zeros(len(problem.y))
    for fold, (_, test) in enumerate(SPLITTER.split(folds), start=1):
        folds[test] = fold
    with TemporaryDirectory() as folder:
        for name, values in {
            "x": problem.by_columns.T,
            "y": problem.y,
            "alphas": alphas,
            "folds": folds,
        }.items():
            values.tofile(Path(folder, name))
        arguments = [folder, *map(str, problem.x.shape), str(l1_ratio), task]
        finished = subprocess.run([*command, *arguments], env=os.environ | ONE_THREAD, check=False)
        if finished.returncode == NOT_INSTALLED:
            raise Missing(advice)
        finished.check_returncode()
        numbers = np.fromfile(Path(folder, "answer"))
    table = numbers[1:].reshape(-1, problem.x.shape[1] + 2)
    return Timed(numbers[0], Answer(table[:, 0], table[:, 1], table[:, 2:], l1_ratio))
