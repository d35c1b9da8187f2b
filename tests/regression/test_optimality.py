import numpy as np
import pytest
from scipy import sparse

from betahat.regression.problem import Constraints
from tests.regression.random_problems import random_problem
from tests.regression.support import DESIGNS, fit_arrays, kkt_error, path_of, problem

every_design = pytest.mark.parametrize("design", DESIGNS)
SEEDS = range(4)


def assert_optimal_path(x, y, path, coefficients, **conditions):
    assert path.kkt < 1e-11
    for alpha, intercept, beta in zip(path.alphas, path.intercepts, coefficients, strict=True):
        assert kkt_error(x, y, intercept, beta, alpha, **conditions) < 1e-8


@every_design
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_paths_are_optimal(design, l1_ratio):
    for seed in SEEDS:
        x, y = problem(design, seed)
        path, coefficients = path_of(x, y, 30, "elastic_net", l1_ratio=l1_ratio)
        assert not coefficients[0].any()
        assert coefficients[1].any()
        assert_optimal_path(x, y, path, coefficients, l1_ratio=l1_ratio)


@every_design
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_small_alpha_from_a_cold_start_is_optimal(design, fit_intercept):
    for seed in SEEDS:
        x, y = problem(design, seed)
        weights = np.random.default_rng(seed).uniform(0.2, 3, len(y))
        alpha = 1e-5 * np.abs(x.T @ y).max() / len(y)
        model = fit_arrays(x, y, "lasso", alpha=alpha, weights=weights, fit_intercept=fit_intercept)
        assert model.kkt < 1e-11
        assert kkt_error(x, y, model.intercepts[0], model.coefficients[0], alpha, weights=weights) < 1e-8


@every_design
def test_knots_are_joined_by_optimal_straight_lines(design):
    for seed in SEEDS:
        x, y = problem(design, seed)
        path, coefficients = path_of(x, y, "knots")
        assert path.alphas[-1] == 0
        assert (np.diff(path.alphas) < 0).all()
        assert path.kkt < 1e-10
        halfway = ((values[1:] + values[:-1]) / 2 for values in (path.alphas, path.intercepts, coefficients))
        for alpha, intercept, beta in zip(*halfway, strict=True):
            assert kkt_error(x, y, intercept, beta, alpha) < max(1e-8, 1e-12 * path.alphas[0] / alpha)


@every_design
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
def test_bounds_and_factors_are_respected(design, l1_ratio):
    for seed in SEEDS:
        x, y = problem(design, seed)
        rng, width = np.random.default_rng(seed), x.shape[1]
        factors = np.where(np.arange(width) % 200 == 3, 0, rng.uniform(0.5, 2, width))
        unit = 1 / np.maximum(x.std(axis=0), 1e-9)
        lower = rng.choice([-np.inf, -0.3, 0, 0.01], width) * unit
        upper = rng.choice([np.inf, 0.4, 0.01], width) * unit
        alphas = tuple(np.abs(x.T @ y).max() / len(y) * np.array([1, 0.1, 0.003]))
        limits = {"lower": lower, "upper": upper, "l1_ratio": l1_ratio}
        path, coefficients = path_of(x, y, alphas, "elastic_net", penalty_factors=factors, **limits)
        assert_optimal_path(x, y, path, coefficients, factors=factors, **limits)


@every_design
@pytest.mark.parametrize("exempt", [0, 2])
def test_ridge_paths_are_optimal(design, exempt):
    for seed in SEEDS:
        x, y = problem(design, seed)
        factors = (np.arange(x.shape[1]) >= exempt).astype(float)
        path, coefficients = path_of(x, y, 20, "ridge", penalty_factors=factors)
        assert path.kkt < 1e-10
        centred, alpha = x - x.mean(axis=0), path.alphas[10]
        augmented = np.vstack([centred, np.diag(np.sqrt(alpha * factors))])
        norms = np.linalg.norm(augmented, axis=0)
        expected = np.linalg.lstsq(augmented / norms, np.pad(y - y.mean(), (0, x.shape[1])))[0]
        np.testing.assert_allclose(coefficients[10] * norms, expected, atol=1e-9 * np.linalg.norm(y))


@every_design
@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
def test_linear_constraints_hold_with_their_multipliers(design, l1_ratio):
    for seed in SEEDS:
        x, y = problem(design, seed)
        rng, width = np.random.default_rng(seed), x.shape[1]
        matrix = np.zeros((4, width))
        matrix[:, :6] = rng.integers(-2, 3, (4, 6))
        matrix[3] = matrix[2]
        values = matrix[:, :6] @ (rng.normal(size=6) / np.maximum(x[:, :6].std(axis=0), 0.1) / 10)
        low, high = np.where([0, 1, 0, 0], -np.inf, values), np.where([0, 0, 1, 1], np.inf, values)
        alpha = 0.01 * np.abs((x - x.mean(axis=0)).T @ y).max() / len(y)
        model = fit_arrays(
            x, y, "elastic_net", l1_ratio=l1_ratio, alpha=alpha, constraints=Constraints(matrix, low, high)
        )
        beta, multipliers = model.coefficients[0], model.multipliers[0]
        slack = (matrix @ beta - values) * [1, -1, 1, 1]
        assert model.kkt < 1e-10
        assert abs(slack[0]) < 1e-9
        assert (slack > -1e-9).all()
        assert (multipliers[1:] >= 0).all()
        assert (multipliers[slack > 1e-9] == 0).all()
        push = (multipliers * [1, 1, -1, -1]) @ matrix
        assert kkt_error(x, y, model.intercepts[0], beta, alpha, l1_ratio=l1_ratio, push=push) < 1e-8


@pytest.mark.parametrize("name", ["gasoline", "eyedata"])
def test_published_wide_data(reference_data, name):
    table = np.loadtxt(reference_data / "wide" / f"{name}.csv", delimiter=",", skiprows=1)
    x, y = table[:, 1:], table[:, 0]
    path, coefficients = path_of(x, y, 100)
    assert_optimal_path(x, y, path, coefficients)
    assert_optimal_path(x, y, *path_of(x, y, tuple(path.alphas[0] * np.logspace(-2, -5, 10))))


@pytest.mark.parametrize(("l1_ratio", "positive"), [(1.0, False), (0.5, True), (0.0, False)])
def test_sparse_paths_with_large_supports_are_optimal(l1_ratio, positive, monkeypatch):
    monkeypatch.setattr("betahat.regression.design.MAX_GRAM_FEATURES", 0)
    rng = np.random.default_rng(0)
    x = sparse.hstack(
        [sparse.random_array((900, 4500), density=0.005, rng=rng), rng.normal(50, 0.1, (900, 1))]
    )
    y, weights = x @ rng.normal(size=4501) + rng.normal(size=900), rng.uniform(0.5, 2, 900)
    lower = np.zeros(4501) if positive else None
    path, coefficients = path_of(x, y, 6, "elastic_net", weights, l1_ratio=l1_ratio, lower=lower)
    assert np.count_nonzero(coefficients[-2]) > 450
    assert_optimal_path(
        x.toarray(),
        y,
        path,
        coefficients,
        l1_ratio=l1_ratio,
        weights=weights,
        lower=0 if positive else -np.inf,
    )


@pytest.mark.parametrize("design", ["tall", "wide"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["lasso", "elastic_net", "ridge"])
def test_r2_along_a_path(design, fit_intercept, kind):
    x, y = problem(design, 0)
    path, coefficients = path_of(x, y, 10, kind, fit_intercept=fit_intercept, standardize=True)
    residuals = y - path.intercepts[:, None] - coefficients @ x.T
    np.testing.assert_allclose(path.r2, 1 - np.mean(residuals**2, axis=1) / y.var(), atol=1e-13)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_features_too_close_to_call_in_single_precision_are_judged_exactly(l1_ratio):
    rng = np.random.default_rng(0)
    x = np.tile(rng.normal(size=(30, 3)), 300) * (1 + 1e-9 * rng.normal(size=900))
    y = x[:, :3] @ [1, -2, 3] + rng.normal(size=30)
    path, coefficients = path_of(x, y, 20, "elastic_net", l1_ratio=l1_ratio)
    for line in zip(path.intercepts, coefficients, path.alphas, strict=True):
        assert kkt_error(x, y, *line, l1_ratio=l1_ratio) < 1e-11


@pytest.mark.parametrize("design", ["wide", "wide correlated", "wide duplicated", "wide badly scaled"])
@pytest.mark.parametrize(("l1_ratio", "bound"), [(0.002, np.inf), (0.0, 0.02), (0.001, 0.02)])
def test_paths_with_more_features_in_use_than_rows(design, l1_ratio, bound, monkeypatch):
    monkeypatch.setattr("betahat.regression.working_set.DUAL_SUPPORT", 0)
    x, y = problem(design, 0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"l1_ratio": l1_ratio, "weights": weights, "upper": np.full(x.shape[1], bound)}
    path, coefficients = path_of(x, y, tuple(np.logspace(1, -2, 12)), "elastic_net", **options)
    assert np.count_nonzero(coefficients, axis=1).max() > 1.5 * len(y)
    assert_optimal_path(x, y, path, coefficients, **options)
    free = (coefficients[-1] != 0) & (coefficients[-1] < bound)
    centred = (x - np.average(x, axis=0, weights=weights))[:, free] * np.sqrt(weights)[:, None]
    values = np.linalg.svdvals(centred) ** 2
    assert path.df[-1] == pytest.approx(np.sum(values / (values + 0.01 * (1 - l1_ratio) * weights.sum())))


@pytest.mark.parametrize("seed", [2090, 2473, 2672])
def test_a_ridge_grid_stays_clear_of_eigenvalues_that_are_rounding(seed):
    x, y, options = random_problem(seed, constrained=False)
    assert path_of(x, y, 12, **options)[0].kkt < 1e-12


@pytest.mark.parametrize("design", ["wide", "wide correlated", "wide duplicated", "wide 0/1"])
def test_unpenalised_features_among_more_in_use_than_rows(design, monkeypatch):
    monkeypatch.setattr("betahat.regression.working_set.DUAL_SUPPORT", 0)
    x, y = problem(design, 0)
    factors = (np.arange(x.shape[1]) > 2).astype(float)
    alphas = tuple(np.logspace(1, -1, 8))
    path, coefficients = path_of(x, y, alphas, "elastic_net", l1_ratio=0.002, penalty_factors=factors)
    assert np.count_nonzero(coefficients[-1]) > 1.5 * len(y)
    assert_optimal_path(x, y, path, coefficients, l1_ratio=0.002, factors=factors)


@pytest.mark.parametrize("design", ["wide", "wide correlated", "wide duplicated", "wide 0/1"])
def test_a_lasso_whose_bounds_hold_more_features_than_there_are_rows(design, monkeypatch):
    monkeypatch.setattr("betahat.regression.working_set.ELASTIC_SUPPORT", 0)
    x, y = problem(design, 0)
    bounds = {"lower": np.full(x.shape[1], -0.01), "upper": np.full(x.shape[1], 0.01)}
    path, coefficients = path_of(x, y, 20, **bounds)
    assert np.count_nonzero(coefficients[-1]) > 1.5 * len(y)
    assert_optimal_path(x, y, path, coefficients, **bounds)


@pytest.mark.parametrize(("kind", "l1_ratio"), [("lasso", 1.0), ("elastic_net", 0.5)])
def test_tall_sparse_paths_that_start_far_down_are_optimal(kind, l1_ratio):
    rng = np.random.default_rng(0)
    x = sparse.random_array((4_500, 1_050), density=0.01, rng=rng)
    y = x @ rng.normal(size=1_050) + rng.normal(size=4_500)
    path, coefficients = path_of(x, y, (1e-4, 5e-5), kind)
    for alpha, intercept, beta in zip(path.alphas, path.intercepts, coefficients, strict=True):
        assert kkt_error(x.toarray(), y, intercept, beta, alpha, l1_ratio=l1_ratio) < 1e-9
