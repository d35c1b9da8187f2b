"""The numbers of the plots, as rows for a page."""

import numpy as np

from ....arrays import Floats
from ...model import Model
from ...workspace import Workspace
from .subject import Subject, largest_first

_TESTS = ("estimate", "se", "p", "lower", "upper")


def coefficient_rows(
    workspace: Workspace, model: Model, target: str | None, level: float, most: int
) -> dict[str, object]:
    """The largest effects first. `share` is an effect beside the largest, from −1 to 1."""
    subject = Subject(model, target)
    effects, tests = subject.coefficients * subject.steps(), subject.tests(level)
    columns = {"estimate": subject.coefficients, "effect": effects, "share": _shares(effects)}
    intercept = {"estimate": subject.intercept}
    if tests:
        columns |= {name: getattr(tests, name)[-len(effects) :] for name in _TESTS}
        intercept |= {name: float(getattr(tests, name)[0]) for name in _TESTS}
    rows = [
        {"name": subject.card.features[feature]} | {name: float(columns[name][feature]) for name in columns}
        for feature in largest_first(np.where(np.isnan(columns["estimate"]), 0, effects))[:most]
    ]
    return {
        "rows": rows,
        "intercept": intercept if subject.card.spec.fit_intercept else None,
        "has_tests": tests is not None,
        "has_effects": subject.has_deviations,
        "total": len(effects),
        "zeros": int(np.sum(subject.coefficients == 0)),
    }


def path_steps(workspace: Workspace, model: Model, target: str | None, most: int) -> dict[str, object]:
    """The features that matter most in the model, at each alpha. `start` is the model's own step."""
    subject = Subject(model, target)
    path, ranking = subject.path, subject.path_ranking()[:most]
    features, coefficients = path.features[ranking], path.coefficients[:, ranking]
    return {
        "names": [subject.card.features[feature] for feature in features],
        "start": subject.path_row,
        "alphas": path.alphas.tolist(),
        "r2": path.r2.tolist(),
        "selected": np.count_nonzero(path.coefficients, axis=1).tolist(),
        "coefficients": coefficients.tolist(),
        "shares": _shares(coefficients * subject.steps()[features]).round(3).tolist(),
    }


def _shares(effects: Floats) -> Floats:
    shares: Floats = effects / (np.abs(effects).max(initial=0) or 1)
    return shares
