"""The geometry plot's shapes, against the rows themselves."""

import numpy as np
import orjson
import pytest

from betahat.services.model import ARRAYS_FILE, Model
from betahat.services.tasks.plots.plane import plane_of
from betahat.services.tasks.plots.subject import Subject
from betahat.services.tasks.training import train
from betahat.services.uploads import Upload
from betahat.services.workspace import Workspace
from betahat.storage.catalog import checksum
from betahat.storage.folder import Folder

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 4)) @ RANDOM.normal(size=(4, 4)) * [1, 3, 0.5, 2] + 10
Y = X @ [3, -2, 1, 0.5] + RANDOM.normal(size=50)


@pytest.fixture
def fit(tmp_path):
    def subject_of(**spec):
        body = orjson.dumps({"X": X.tolist(), "y": Y.tolist(), "spec": spec})
        draft = train(Workspace(Folder(tmp_path), 2**20, 2**20, scratch=tmp_path), Upload(body, is_json=True))
        documents = (draft.card_json, draft.formula_json)
        return Subject(Model("m", 1, "", *documents, checksum(*documents), tmp_path / ARRAYS_FILE), None)

    return subject_of


def squared_errors(subject, points):
    """With the first two coefficients at each point, and the best intercept."""
    scales = X.std(axis=0)[:2] if subject.card.spec.standardize else 1
    residuals = Y - X[:, 2:] @ subject.coefficients[2:] - (points / scales) @ X[:, :2].T
    return residuals.var(axis=1) * len(Y)


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "lasso", "alpha": 0.5},
        {"kind": "lasso", "alpha": 0.5, "standardize": True, "penalty_factors": {"x0": 2}},
        {"kind": "ridge", "alpha": 30, "standardize": True},
        {"kind": "elastic_net", "alpha": 0.5, "l1_ratio": 0.3, "standardize": True},
    ],
)
def test_the_ellipse_touches_the_region_at_the_solution(fit, spec):
    subject = fit(**spec)
    plane = plane_of(subject, "x0", "x1")
    (least,) = squared_errors(subject, plane.solution[None])
    assert squared_errors(subject, plane.contour(plane.excess(plane.solution))) == pytest.approx(least)
    outline = plane.region(1e6)
    on_outline = squared_errors(subject, outline)
    assert on_outline.min() >= least * (1 - 1e-12)
    assert outline[on_outline.argmin()] == pytest.approx(plane.solution, abs=0.02 * np.abs(outline).max())


def test_a_binding_constraint_passes_through_the_solution(fit):
    constraint = {"terms": {"x0": 1, "x1": -1, "x2": 1}, "op": "<=", "value": 2}
    plane = plane_of(fit(constraints=[constraint], standardize=True), "x0", "x1")
    (limit,) = plane.limits
    assert limit.normal @ plane.solution == pytest.approx(limit.value)
    assert limit.normal @ plane.centre > limit.value


@pytest.mark.parametrize("alpha", [1e-7, 0.3, 1e5])
def test_the_path_passes_through_the_model(fit, alpha):
    subject = fit(kind="lasso", alpha=alpha)
    path, row = subject.path, subject.path_row
    assert path.alphas[row] == alpha
    assert path.coefficients[row] == pytest.approx(subject.coefficients[path.features])
