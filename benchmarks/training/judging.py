"""Checks of fitted models, and the race against the fastest peer."""

import json

import numpy as np
from sklearn.linear_model import LassoCV

from benchmarks.checks import agreement, exact
from benchmarks.fitting.peers import SPLITTER
from benchmarks.fitting.problems import Answer
from benchmarks.harness import ROUNDS, Contestant, fastest, print_results, race
from benchmarks.targets import duration, speed_up

# Seconds after which a contestant gets no further turn.
ALLOWANCE = 8
# The peers' problem: unscaled columns, and the folds of SPLITTER.
CROSS_VALIDATED_LASSO = {
    "kind": "lasso",
    "standardize": False,
    "cv": {"folds": SPLITTER.n_splits, "seed": SPLITTER.random_state},
}


def against_fastest(title, ours, peers, at_least=None, rounds=ROUNDS):
    results = race([ours, *peers], rounds, ALLOWANCE)
    print_results(title, results, "KKT error")
    return speed_up(title, duration(results[0]), duration(fastest(results[1:])), at_least)


def in_process(name, solve, problem):
    return Contestant(name, solve, problem.kkt_error)


def one_fit(intercept, coefficients, alpha=None):
    return Answer(np.array([alpha or 0.0]), np.array([intercept]), np.array([coefficients]))


def card_error(problem, reply):
    card = json.loads(reply)
    return problem.kkt_error(one_fit(card["intercept"], card["coefficients"], card["alpha"]))


def check_card(problem, reply):
    return exact(card_error(problem, reply))


def check_cross_validation(problem, reply):
    """Also that the folds' errors, and so the choice of alpha, are those of a converged LassoCV."""
    card = json.loads(reply)
    reference = LassoCV(alphas=card["cv"]["alphas"], cv=SPLITTER, tol=1e-14, max_iter=10**6)
    reference.fit(problem.by_columns, problem.y)
    agreement(card["cv"]["mse"], reference.mse_path_.mean(axis=1))
    agreement(card["alpha"], reference.alpha_)
    return check_card(problem, reply)
