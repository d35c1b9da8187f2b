"""A real table as it comes, with categories and gaps: the Ames house prices."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from benchmarks.checks import agreement
from benchmarks.client import Request, file_fit_request
from benchmarks.harness import Missing, format_seconds, print_results, race
from benchmarks.servers import warm_betahat
from benchmarks.targets import Row, verdict

TARGET, SEEDS, TEST_SIZE = "SalePrice", (0, 1, 2), 0.25
MOST_SECONDS, LEAST_R2 = 2, 0.87


def lasso():
    folder = os.environ.get("BETAHAT_REFERENCE_DATA")
    if not folder or not (file := Path(folder, "ames.csv")).exists():
        raise Missing("set BETAHAT_REFERENCE_DATA to a folder with ames.csv")
    scores = []

    def check(seed, reply):
        scores.append(json.loads(reply)["metrics"]["holdout"]["r2"])
        return agreement(scores[-1], _holdout_r2(server, file, seed))

    with warm_betahat() as server:
        entries = [
            server.contestant(_fit_request(file, seed), partial(check, seed), f"seed {seed}")
            for seed in SEEDS
        ]
        results = race(entries)
    print_results("Ames, lasso with imputation", results, "error of R²")
    for result in results:
        met = verdict(result.seconds < MOST_SECONDS)
        yield Row(
            f"Ames, {result.name}", format_seconds(result.seconds), target=f"< {MOST_SECONDS} s", verdict=met
        )
    mean = np.mean(scores)
    yield Row(
        "Ames, mean holdout R²", f"{mean:.4f}", target=f"≥ {LEAST_R2}", verdict=verdict(mean >= LEAST_R2)
    )


def _fit_request(file, seed, **more):
    spec = {"kind": "lasso", "missing": "impute", "holdout": {"test_size": TEST_SIZE, "seed": seed}}
    return file_fit_request(file.name, file.read_bytes(), target=TARGET, **spec, **more)


def _holdout_r2(server, file, seed):
    """From predictions, by a twin model that treats a new level as a holdout does."""
    twin = server.ask(_fit_request(file, seed, unseen="average"))["ref"]
    reply = server.ask(Request(f"/v1/models/{twin}/predict", (file,), {"Content-Type": "text/csv"}))
    _, prices, _, predictions = train_test_split(
        pd.read_csv(file)[TARGET], reply["predictions"], test_size=TEST_SIZE, random_state=seed
    )
    return r2_score(prices, predictions)
