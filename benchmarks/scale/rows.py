"""Seeded rows that are made a block at a time, and the check of a lasso fitted to all of them."""

import json

import numpy as np

from benchmarks.checks import agreement, exact
from benchmarks.fitting.problems import Answer, Problem
from benchmarks.samples import DECIMALS, table_of

N_FEATURES, N_EFFECTS, BLOCK_ROWS = 40, 10, 100_000
# Ten folds, 100 alphas and scaled columns are the defaults.
SPEC = {"kind": "lasso", "target": "y"}


class Rows:
    def __init__(self, count):
        self.count = count
        # The cross-products of [1, X, y], which are all that the check needs.
        self._products = np.zeros((N_FEATURES + 2, N_FEATURES + 2))

    def tables(self):
        rng = np.random.default_rng(0)
        effects = rng.normal(size=N_EFFECTS)
        self._products[:] = 0
        for start in range(0, self.count, BLOCK_ROWS):
            columns = rng.normal(size=(N_FEATURES + 2, min(BLOCK_ROWS, self.count - start)))
            columns[0] = 1
            columns[-1] += 1 + effects @ columns[1 : 1 + N_EFFECTS]
            columns = columns.round(DECIMALS)
            self._products += columns @ columns.T
            yield table_of(columns[1:-1].T, columns[-1])

    def check(self, reply):
        """The KKT error, on a few rows that have the same covariances and so the same minimiser."""
        card = json.loads(reply)
        agreement(card["n_samples"], self.count)
        means, coefficients = self._products[0, 1:] / self.count, np.array(card["coefficients"])
        agreement(card["intercept"], means[-1] - means[:-1] @ coefficients)
        covariances = self._products[1:, 1:] / self.count - np.outer(means, means)
        few = np.linalg.cholesky(covariances * len(means), upper=True)
        deviations = np.sqrt(covariances.diagonal()[:-1])
        problem = Problem(few[:, :-1] / deviations, few[:, -1], fit_intercept=False)
        answer = Answer(np.array([card["alpha"]]), np.zeros(1), (coefficients * deviations)[None])
        return exact(problem.kkt_error(answer))
