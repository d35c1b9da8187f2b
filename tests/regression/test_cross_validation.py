import numpy as np
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from betahat.errors import Invalid
from betahat.regression import partition
from betahat.regression.cross_validation import Search
from betahat.regression.fit import fit
from betahat.regression.folds import holdout_mask, make_folds
from betahat.regression.grids import extension
from betahat.regression.layout import Category, Layout
from betahat.regression.problem import Objective
from tests.regression.support import assert_close, fit_arrays, problem, rows_of, terms

COUNT = 33
GROUPS = np.unique(np.random.default_rng(0).integers(9, size=COUNT), return_inverse=True)[1]
SPLITTERS = {
    "shuffle": ((4, "shuffle", 7, None), model_selection.KFold(4, shuffle=True, random_state=7)),
    "blocks": ((4, "blocks", 0, None), model_selection.KFold(4)),
    "time": ((4, "time", 0, None), model_selection.TimeSeriesSplit(4)),
    "groups": ((4, "shuffle", 0, GROUPS), model_selection.GroupKFold(4)),
    "one group out": (("loo", "shuffle", 0, GROUPS), model_selection.LeaveOneGroupOut()),
    "one row out": (("loo", "shuffle", 0, None), model_selection.LeaveOneOut()),
}
ESTIMATORS = {
    "ridge": lambda alpha: Ridge(alpha, solver="svd"),
    "lasso": lambda alpha: Lasso(alpha, tol=1e-14, max_iter=10**6),
    "elastic_net": lambda alpha: ElasticNet(alpha, tol=1e-14, max_iter=10**6),
}
ALPHAS = (1.0, 0.3)


def data(width):
    rng = np.random.default_rng(width)
    x = (rng.normal(size=(COUNT, width)) + 2) * rng.uniform(0.5, 3, width)
    return x, x[:, :4] @ [1, -1, 0.5, 2] + rng.normal(size=COUNT), rng.uniform(0.3, 3, COUNT)


def shuffled(count, alphas=100, **choices):
    return Search(make_folds(count, 5, "shuffle", 0, None), alphas, **choices)


def assert_fold_errors(model, splitter, y, weights, predict):
    groups = GROUPS if "Group" in type(splitter).__name__ else None
    errors = [
        [np.average((y[test] - predict(alpha, train, test)) ** 2, weights=weights[test]) for alpha in ALPHAS]
        for train, test in splitter.split(y, groups=groups)
    ]
    if isinstance(splitter, model_selection.LeaveOneOut | model_selection.LeaveOneGroupOut):
        mean_weights = np.array([[weights[test].mean()] for _, test in splitter.split(y, groups=groups)])
        errors *= mean_weights / mean_weights.mean()
    assert_close(model.choices[0].curve.mse, np.mean(errors, axis=0), 1e-8)
    assert_close(model.choices[0].curve.se, np.std(errors, axis=0, ddof=1) / np.sqrt(len(errors)), 1e-8)


def pipeline_predictions(kind, standardize, x, y, weights):
    def predict(alpha, train, test):
        pipeline = make_pipeline(
            SimpleImputer(), StandardScaler(with_std=standardize), ESTIMATORS[kind](alpha)
        )
        weighing = {f"{name}__sample_weight": weights[train] for name, _ in pipeline.steps[1:]}
        return pipeline.fit(x[train], y[train], **weighing).predict(x[test])

    return predict


@pytest.mark.parametrize("split", SPLITTERS)
@pytest.mark.parametrize(
    ("kind", "standardize", "width"),
    [
        ("ridge", False, 6),
        ("ridge", True, 6),
        ("lasso", True, 6),
        ("elastic_net", False, 6),
        ("ridge", False, 300),
        ("ridge", True, 300),
        ("lasso", True, 300),
    ],
)
def test_fold_errors_are_those_of_a_pipeline(split, kind, standardize, width):
    (x, y, weights), (choices, splitter) = data(width), SPLITTERS[split]
    search = Search(make_folds(COUNT, *choices), ALPHAS)
    model = fit_arrays(x, y, kind, weights=weights, search=search, standardize=standardize)
    assert_fold_errors(model, splitter, y, weights, pipeline_predictions(kind, standardize, x, y, weights))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kind", ["ridge", "lasso"])
@pytest.mark.parametrize("width", [6, 1100])
def test_each_fold_imputes_from_its_own_rows(width, kind, form):
    (x, y, _), (choices, splitter), gapped = data(width), SPLITTERS["shuffle"], np.array([0, 3])
    x[::4, 0] = x[1::3, 3] = np.nan
    filled, weights = SimpleImputer().fit_transform(x), np.ones(COUNT)
    rows = rows_of(form(np.hstack([filled, np.isnan(x[:, gapped])])), y)
    layout, search = (
        Layout(gapped, np.nanmean(x, axis=0)[gapped]),
        Search(make_folds(COUNT, *choices), ALPHAS),
    )
    model = fit(rows, Objective(kind, standardize=True), search=search, layout=layout)
    assert_fold_errors(model, splitter, y, weights, pipeline_predictions(kind, True, x, y, weights))
    assert_close(terms(model), terms(fit_arrays(filled, y, kind, alpha=model.alphas[0], standardize=True)))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("width", [6, 1100])
@pytest.mark.parametrize("value", [0, 0.1, -7])
@pytest.mark.parametrize("seed", range(3))
def test_a_feature_that_is_constant_in_a_fold_but_for_gaps_has_no_effect(seed, value, width, form):
    (x, y, weights), rng = data(width), np.random.default_rng(seed)
    gaps = np.append(False, rng.random(COUNT - 1) < 0.6)
    x[:, 0], x[0, 0] = value, 90
    x[gaps, 0] = fill = np.average(x[~gaps, 0], weights=weights[~gaps])
    layout, search = Layout(np.array([0]), np.array([fill])), shuffled(COUNT, (1.0,))
    # The row with the other value is held out first, so the residuals of its fold come first.
    search.folds.labels[0] = 0
    rows, held = rows_of(form(np.column_stack([x, gaps])), y, weights), search.folds.labels == 0
    objectives = [Objective("ridge", standardize=True)]
    if value == 0:
        factors = np.append(0.0, np.ones(width - 1))
        objectives.append(Objective("ridge", fit_intercept=False, penalty_factors=factors))
    for objective in objectives:
        found = fit(rows, objective, search=search, layout=layout).choices[0].residuals[: held.sum()]
        others = rows_of(x[~held, 1:], y[~held], weights[~held])
        single = fit(others, objective.subset(np.arange(1, width)), alpha=1.0)
        assert_close(found, y[held] - single.intercepts - x[held, 1:] @ single.coefficients[0], 1e-8)


@pytest.mark.parametrize("split", ["blocks", "one row out"])
@pytest.mark.parametrize("width", [4, 300])
def test_a_level_that_a_fold_has_not_seen_gets_the_mean_effect(split, width):
    (numbers, y, weights), (choices, splitter) = data(width), SPLITTERS[split]
    levels = np.eye(5)[np.append([3, 3, 4], np.arange(COUNT - 3) % 3)]
    x, y = np.hstack([levels, numbers]), y + levels @ [0, 3, -2, 5, 1]

    def predict(alpha, train, test):
        shares, held = np.average(levels[train], axis=0, weights=weights[train]), x[test]
        held[levels[test] @ shares == 0, :5] = shares
        return Ridge(alpha).fit(x[train], y[train], weights[train]).predict(held)

    layout = Layout(categories=(Category(slice(0, 5), False),), has_lone_level=True)
    search = Search(make_folds(COUNT, *choices), ALPHAS)
    model = fit(rows_of(x, y, weights), Objective("ridge"), search=search, layout=layout)
    assert_fold_errors(model, splitter, y, weights, predict)


def compute_refit_errors(x, y, alphas, fit_intercept):
    """Refit ridge without each row. RidgeCV's shortcut loses digits at the smallest alphas."""
    errors = []
    for train, (test,) in model_selection.LeaveOneOut().split(x):
        x_mean, y_mean = x[train].mean(axis=0) * fit_intercept, y[train].mean() * fit_intercept
        left, values, right = np.linalg.svd(x[train] - x_mean, full_matrices=False)
        values[values < 1e-12 * values[0]] = 0
        coefficients = (values * ((y[train] - y_mean) @ left) / (values**2 + alphas[:, None])) @ right
        errors.append(y[test] - y_mean - coefficients @ (x[test] - x_mean))
    return np.mean(np.square(errors), axis=0)


@pytest.mark.parametrize("design", ["tall", "square", "short", "wide", "duplicated"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out_ridge_over_a_whole_grid(design, fit_intercept):
    x, y = problem(design, 0)
    y = np.column_stack([y, y[::-1]])
    search = Search(make_folds(len(y), "loo", "shuffle", 0, None), 20)
    choices = fit_arrays(x, y, "ridge", search=search, fit_intercept=fit_intercept).choices
    for choice, target in zip(choices, y.T, strict=True):
        expected = compute_refit_errors(x, target, choice.curve.alphas, fit_intercept)
        assert_close(choice.curve.mse, expected, 1e-8)
        assert np.mean(choice.residuals**2) == pytest.approx(choice.curve.mse.min(), rel=1e-9)


@pytest.mark.parametrize(
    "design", ["tall", "wide", "wide correlated", "wide badly scaled", "wide duplicated"]
)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_folds_agree_with_single_fits_along_the_default_grid(design, standardize, kind):
    x, y = problem(design, 1)
    y, search = np.column_stack([y, y[::-1]]), shuffled(len(y), 8)
    options = {"standardize": standardize, "penalty_factors": np.linspace(0.5, 2, x.shape[1])}
    choices, held = fit_arrays(x, y, kind, search=search, **options).choices, search.folds.labels == 0
    for choice, target in zip(choices, y.T, strict=True):
        for alpha, residuals in zip(choice.curve.alphas, choice.curve.residuals, strict=True):
            single = fit_arrays(x[~held], target[~held], kind, alpha=alpha, **options)
            expected = target[held] - single.intercepts - x[held] @ single.coefficients[0]
            np.testing.assert_allclose(residuals()[: held.sum()], expected, atol=1e-8 * y.std())


def test_folds_too_large_to_hold_are_made_again(monkeypatch):
    x, y = problem("tall", 0)
    held = fit_arrays(x, y, "lasso", search=shuffled(len(y))).choices[0].curve
    monkeypatch.setattr(partition, "HELD_FOLDS", 0)
    assert_close(fit_arrays(x, y, "lasso", search=shuffled(len(y))).choices[0].curve.mse, held.mse)


def test_one_standard_error_takes_the_largest_alpha_within_it():
    x, y = problem("tall", 0)
    alphas = tuple(np.random.default_rng(0).permutation(np.logspace(-3, 0, 30)))
    model = fit_arrays(x, y, "lasso", search=shuffled(len(y), alphas, rule="1se"))
    curve, best = model.choices[0].curve, model.choices[0].curve.mse.argmin()
    assert model.alphas[0] == curve.alphas[curve.mse <= curve.mse[best] + curve.se[best]].max()
    assert model.alphas[0] > curve.alphas[best]


def test_the_largest_of_tied_alphas_is_chosen():
    model = fit_arrays(*problem("tall", 0), "lasso", search=shuffled(200, (1e3, 1e5, 1e4)))
    assert model.choices[0].curve.ties.tolist() == [1e5, 1e4, 1e3]
    assert model.alphas[0] == 1e5


def test_a_list_of_l1_ratios_is_searched():
    (x, y), ratios = problem("tall", 0), (0.0, 0.2, 1.0, 0.6)
    singles = [fit_arrays(x, y, "elastic_net", search=shuffled(200, 20), l1_ratio=ratio) for ratio in ratios]
    best = min(singles, key=lambda single: single.choices[0].curve.mse.min())
    model = fit_arrays(x, y, "elastic_net", search=shuffled(200, 20, l1_ratios=ratios))
    assert (model.l1_ratios[0], model.alphas[0]) == (best.l1_ratios[0], best.alphas[0])


def test_the_length_of_an_extension_does_not_hang_on_rounding():
    tops = np.random.default_rng(0).lognormal(0, 5, 200)
    assert {len(extension(np.geomspace(top, top / 1_000, 100), 1, upward=False)) for top in tops} == {33}


def test_a_grid_grows_when_the_best_alpha_is_at_its_edge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 20))
    curve = (
        fit_arrays(x, x[:, 0] + 1e-4 * rng.normal(size=100), "lasso", search=shuffled(100)).choices[0].curve
    )
    assert curve.alphas[curve.best] < 1e-3 * curve.alphas[0]
    assert curve.best < len(curve.alphas) - 1


@pytest.mark.parametrize("count", [3, 10, 11, 101, 506])
def test_folds_and_holdouts_are_those_of_scikit_learn(count):
    rows = np.arange(count)
    for size in (0.1, 0.25, 0.3, 2):
        expected = model_selection.train_test_split(rows, test_size=size, random_state=3)[1]
        assert np.flatnonzero(holdout_mask(count, size, 3)).tolist() == sorted(expected)
    for n_folds in range(2, min(count - 1, 8)):
        groups = np.unique(np.random.default_rng(count).permutation(rows) ** 2 % 23, return_inverse=True)[1]
        for choices, splitter in [
            (("shuffle", 3, None), model_selection.KFold(n_folds, shuffle=True, random_state=3)),
            (("blocks", 0, None), model_selection.KFold(n_folds)),
            (("time", 0, None), model_selection.TimeSeriesSplit(n_folds)),
            (("shuffle", 0, groups), model_selection.GroupKFold(n_folds)),
        ]:
            folds = make_folds(count, n_folds, *choices)
            for part, (_, test) in enumerate(splitter.split(rows, groups=choices[2]), start=folds.ordered):
                assert np.flatnonzero(folds.labels == part).tolist() == test.tolist()


def test_too_few_rows_are_refused():
    with pytest.raises(Invalid, match="at least 2 rows"):
        make_folds(1, 10, "shuffle", 0, None)
    with pytest.raises(Invalid, match="leaves none"):
        holdout_mask(2, 0.9, 0)
