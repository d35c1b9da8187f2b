import random

import numpy as np
import pytest

from tests.exchange.cases import CASES, DERIVED
from tests.exchange.support import answers, changed, exported, leaves, matrix, send
from tests.server import ok, problem

MODELS = {
    "linear": ({"records": CASES["impute"].training}, CASES["impute"].spec),
    "lasso": (matrix(30, 3), {"kind": "lasso", "alphas": 5, "cv": {"folds": 3}, "bounds": {"x0": [0, 5]}}),
    "wide": (matrix(5, 300), {"kind": "ridge", "alpha": 1.0}),
    "derived": ({"records": CASES["derived"].training}, {"derived": DERIVED[:2], "target_transform": "log"}),
    "timestamps": ({"records": CASES["timestamps"].training}, {}),
}


@pytest.fixture(scope="module")
def exports(server):
    return {
        name: exported(server, server.fit(rows, **spec), summary=True)
        for name, (rows, spec) in MODELS.items()
    }


def edited(document, edits):
    for path, value in edits.items():
        document = changed(
            document, [int(step) if step.isdecimal() else step for step in path.split(".")], value
        )
    return document


def nudged(value):
    return value + 0.01


@pytest.mark.parametrize(
    ("model", "edits", "mention"),
    [
        ("linear", {"card.coefficients.0": nudged}, "`coefficients`"),
        ("linear", {"card.intercept": nudged}, "`intercept`"),
        ("timestamps", {"formula.origins.0": lambda origin: origin + 1_000}, "`intercept`"),
        ("linear", {"card.intercept": lambda value: [value]}, "`intercept`"),
        ("linear", {"card.features.0": "other"}, "`features`"),
        ("linear", {"card.inputs": lambda names: names[::-1]}, "`inputs`"),
        ("linear", {"card.spec.fit_intercept": False}, "no intercept"),
        ("linear", {"card.spec.unseen": "average"}, "`unseen`"),
        ("linear", {"card.spec.na_values": None}, "`na_values`"),
        ("linear", {"card.spec.target": "other"}, "`target`"),
        ("linear", {"card.spec.standardize": None}, "defaults"),
        ("linear", {"card.spec.positive": True}, "bounds"),
        ("linear", {"card.spec.constraints": [{"terms": {"a": 1}, "op": ">=", "value": 9}]}, "constraints"),
        ("linear", {"card.alpha": 1}, "`alpha`"),
        ("linear", {"card.spec.sheet": 2**70}, "64 bits"),
        ("linear", {"formula.encoding.fills": None}, "`fills`"),
        ("linear", {"formula.encoding.categories.0.reference": " n"}, "levels"),
        ("linear", {"formula.means.1": 7}, "shares"),
        ("linear", {"formula.means.0": 1e300}, "within"),
        ("derived", {"formula.encoding.derived.1.degree": 2}, "`derived`"),
        ("wide", {"card.alpha": 2}, "`alpha`"),
        ("lasso", {"card.cv.mse": [1]}, "`cv`"),
        ("lasso", {"card.cv": None}, "`cv`"),
        # These agree with themselves, and only the summary shows them up.
        ("linear", {"card.coefficients.0": nudged, "formula.coefficients.0.0": nudged}, "the summary and"),
        ("linear", {"card.intercept": nudged, "formula.offsets.0": nudged}, "intercept must"),
        ("wide", {"card.alpha": 2, "card.spec.alpha": 2}, "the summary and"),
        ("wide", {"summary.arrays.y.data.0": nudged}, "the summary and"),
        ("linear", {"formula.means.0": nudged}, "means"),
        ("linear", {"card.n_samples": 5}, "rows"),
        ("linear", {"card.metrics.train.r2": nudged}, "`r2`"),
        ("linear", {"summary.rss.0": nudged}, "`rss`"),
        ("linear", {"summary.sample_fitted": {"shape": [1, 1], "data": [0]}}, "sample"),
        ("lasso", {"summary.held_out_residuals": {"shape": [1], "data": [0]}}, "per target"),
    ],
)
def test_parts_that_disagree_are_refused(server, exports, model, edits, mention):
    problem(send(server, edited(exports[model], edits)), 422, "inconsistent_model", mention)


@pytest.mark.parametrize(
    ("edits", "code", "mention"),
    [
        ({"format_version": 3}, "newer_format", "Upgrade"),
        ({"format_version": 3, "card": 1, "novelty": 1}, "newer_format", "Upgrade"),
        ({"format": "other"}, "invalid_field", "format"),
        ({"novelty": 1}, "unknown_field", "novelty"),
        ({"name": "../other"}, "invalid_field", "name"),
        ({"formula.offsets.0": "1"}, "invalid_field", "offsets"),
        ({"formula.means": []}, "invalid_field", "features"),
        ({"card.spec.bounds": {"other": [0, 1]}}, "unknown_feature", "other"),
        ({"summary.arrays.cross.shape": [2**30, 2**30]}, "invalid_field", "shape"),
        ({"summary.arrays.cross.data.0": -1}, "invalid_summary", "cross"),
    ],
)
def test_malformed_exports_are_refused_and_store_nothing(server, exports, edits, code, mention):
    problem(send(server, edited(exports["linear"] | {"name": "refused"}, edits)), 422, code, mention)
    problem(server.get("/v1/models/refused"), 404, "model_not_found")


@pytest.mark.parametrize("content", [b"", b"\x80\x04pickle", b'{"format": ', b"[" * 10_000])
def test_what_is_no_json_is_refused(server, content):
    problem(server.post("/v1/models/import", content=content), 400, "invalid_json")


def mutated(document, rng):
    """Each field is as likely to change as any other, however many numbers it holds."""
    fields = {}
    for path, _ in leaves(document):
        fields.setdefault(tuple(step for step in path if isinstance(step, str)), []).append(path)
    path = rng.choice(rng.choice(list(fields.values())))
    if len(path) > 1 and rng.random() < 0.2:
        return changed(document, path[:-1], rng.choice([[], {}, None, shortened]))
    values = [
        None,
        0,
        1,
        -1,
        0.5,
        1e-300,
        1e200,
        -1e308,
        2**53,
        2**64,
        True,
        False,
        "",
        "x0",
        "a",
        "$\\x$",
        [],
        [1],
    ]
    return changed(document, path, rng.choice(values))


def shortened(value):
    return dict(list(value.items())[1:]) if isinstance(value, dict) else value[1:]


def use_every_route(server, card, rows, rng):
    found = answers(server, card, rows)
    assert max(answer["status"] for answer in found.values()) < 500
    plot = rng.choice(["path", "cv", "coefficients", "residuals", "geometry"])
    for route in (f"plots/{plot}.svg", "export?format=sql", "export?format=onnx", "export?summary=true"):
        assert server.get(f"/v1/models/{card['ref']}/{route}").status_code < 500, route
    for route in (f"/v2/models/{card['ref']}", f"/v1/models/{card['name']}/versions"):
        ok(server.get(route))
    assert server.get(f"/console/models/{card['ref']}").status_code < 500
    if "X" in rows and found["predict"]["status"] == 200:
        by_card = card["intercept"] + np.array(rows["X"]) @ card["coefficients"]
        assert found["predict"]["predictions"] == pytest.approx(by_card)


@pytest.mark.parametrize("model", MODELS)
def test_whatever_is_accepted_can_be_used(server, exports, model):
    rng, statuses = random.Random(model), []
    for _ in range(60):
        document = mutated(exports[model] | ({"summary": None} if rng.random() < 0.3 else {}), rng)
        reply = send(server, document)
        statuses.append(reply.status_code)
        if reply.status_code == 201:
            use_every_route(server, reply.json(), MODELS[model][0], rng)
    assert set(statuses) == {201, 422}


def test_import_without_summary_has_no_certificate(server, exports):
    edits = {"summary": None, "card.coefficients.0": nudged, "formula.coefficients.0.0": nudged}
    card = ok(send(server, edited(exports["linear"], edits)), 201)
    assert (card["source"], card["certificate"]) == ("import", None)


@pytest.mark.parametrize("relax", [False, True])
def test_edit_that_keeps_predictions_loses_certificate(server, relax):
    rows = matrix(30, 2)
    rows["X"] = [[first, first, second] for first, second in rows["X"]]
    document = exported(server, server.fit(rows, kind="lasso", alpha=0.1, relax=relax), summary=True)
    edits = {}
    for path in ("card.coefficients", "formula.coefficients.0"):
        edits |= {f"{path}.0": lambda value: value + 5, f"{path}.1": lambda value: value - 5}
    certificate = ok(send(server, edited(document, edits)), 201)["certificate"]
    assert certificate is None if relax else certificate["kkt"] > 0.01


@pytest.mark.parametrize("kkt", [-5.0, 123.0])
@pytest.mark.parametrize("spec", [{}, {"kind": "lasso", "alpha": 0.1, "relax": True}])
def test_edited_certificate_is_recomputed(server, spec, kkt):
    document = exported(server, server.fit(matrix(30, 2), **spec), summary=True)
    card = ok(send(server, edited(document, {"card.certificate.kkt": kkt})), 201)
    assert 0 <= card["certificate"]["kkt"] < 1e-12


def test_edited_multiplier_is_recomputed(server):
    card = server.fit(matrix(30, 2), bounds={"x0": [50, None]})
    document = edited(exported(server, card, summary=True), {"card.certificate.bound_multipliers.x0": 0.0})
    multipliers = ok(send(server, document), 201)["certificate"]["bound_multipliers"]
    assert multipliers == pytest.approx(card["certificate"]["bound_multipliers"])
