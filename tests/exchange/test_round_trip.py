import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from betahat.api.example_export import EXPORT
from tests.exchange.cases import CASES
from tests.exchange.engines import export
from tests.exchange.support import answers, assert_alike, exported, leaves, matrix, send
from tests.server import Server, ok, problem, wait_for

TALL, WIDE = matrix(40, 4), matrix(12, 30)
_X, _CSR = np.array(TALL["X"]), sparse.random_array((30, 60), density=0.2, format="csr", rng=0)
SPARSE = {
    "X": {"shape": _CSR.shape}
    | {name: getattr(_CSR, name).tolist() for name in ("indptr", "indices", "data")},
    "y": TALL["y"][:30],
}
SUM_IS_ONE = [{"terms": {"x0": 1, "x1": 1}, "op": "==", "value": 1}]
MODELS = {
    name: ({"records": case.training}, case.spec) for name, case in CASES.items() if name != "many levels"
} | {
    "weights": (TALL | {"sample_weight": [0, 1, 2, 0.5] * 10}, {}),
    "holdout": (TALL, {"kind": "ridge", "alpha": 1, "holdout": {}}),
    "cv": (TALL, {"kind": "elastic_net", "l1_ratio": [0.2, 1], "cv": {"rule": "1se"}}),
    "knots": (TALL, {"kind": "lasso", "alphas": "knots", "relax": True}),
    "listed alphas": (TALL, {"kind": "ridge", "alphas": [1, 10, 0, 1], "cv": {"folds": "loo"}}),
    "budget": (TALL, {"kind": "lasso", "budget": 1}),
    "constraints": (TALL, {"constraints": SUM_IS_ONE, "bounds": {"x2": [0.5, None]}}),
    "collinear": (TALL | {"X": np.column_stack([_X, _X[:, 0], np.full(40, 0.1)]).tolist()}, {}),
    "polynomial": (TALL | {"X": np.vander(np.linspace(1, 3, 40), 10)[:, :-1].tolist()}, {}),
    "perfect": (TALL | {"y": (_X @ [1, 2, 3, 4]).tolist()}, {}),
    "constant target": (TALL | {"y": [0.1] * 40}, {}),
    "one row": ({"X": [[1, 2]], "y": [3]}, {}),
    "saturated": (WIDE, {}),
    "wide lasso": (WIDE, {"kind": "lasso", "cv": {"folds": 3}}),
    "sparse": (SPARSE, {"kind": "lasso", "alpha": 0.01}),
}


def fitted_part(card):
    return {
        name: card[name]
        for name in card.keys() - {"name", "version", "ref", "created_at", "parent", "origin", "source"}
    }


@pytest.fixture(scope="module")
def card(server):
    return server.fit(TALL)


@pytest.mark.parametrize("name", MODELS)
def test_an_import_answers_as_the_original(server, name):
    rows, spec = MODELS[name]
    original = server.fit(rows, **spec)
    copy = ok(send(server, exported(server, original, summary=True)), 201)
    assert fitted_part(copy) == fitted_part(original)
    assert server.predict(copy, rows)["predictions"] == server.predict(original, rows)["predictions"]
    expected = answers(server, original, rows)
    assert expected["update"]["status"] == 201
    assert_alike(answers(server, copy, rows), expected)

    updated = ok(server.get(f"/v1/models/{copy['name']}"))
    again = ok(send(server, exported(server, updated, summary=True)), 201)
    assert fitted_part(again) == fitted_part(updated)
    assert again.keys().isdisjoint({"parent", "origin"})
    assert [each["source"] for each in (original, copy, updated, again)] == [
        "fit",
        "import",
        "update",
        "import",
    ]


def test_without_a_summary_the_routes_that_need_one_answer_409(server, card):
    copy = ok(send(server, exported(server, card)), 201)
    expected = answers(server, card, TALL)
    for route, answer in answers(server, copy, TALL).items():
        if route in ("coefficients", "predict", "predict?contributions=true", "score"):
            assert answer == expected[route]
        else:
            assert (answer["status"], answer["code"]) == (409, "no_summary"), route
    problem(server.get(f"/v1/models/{copy['ref']}/export?summary=true"), 409, "no_summary")
    document = exported(server, card)
    unverified_card = document["card"] | {"source": "import", "certificate": None}
    assert exported(server, copy) == document | {"source": copy["ref"], "card": unverified_card}


@pytest.mark.parametrize("shape", [(12, 30), (100, 3)])
def test_only_the_summary_reveals_rows(server, shape):
    rows = matrix(*shape)
    rows["X"] = (np.array(rows["X"]) + 1e9 * (np.arange(shape[1]) == 0)).tolist()
    card, cells = server.fit(rows, kind="ridge", alpha=1), {cell for _, cell in leaves(rows)}
    document = exported(server, card)
    assert document.keys() == {"format", "format_version", "source", "card", "formula"}
    assert cells.isdisjoint(value for _, value in leaves(document) if isinstance(value, float))
    assert "summary" in exported(server, card, summary=True)


def test_the_summary_needs_the_full_key_and_onnx_its_extra(tmp_path):
    # Python takes a module that is None for one that is not installed.
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnx'] = None\n")
    prefix = ["env", f"PYTHONPATH={tmp_path}"]
    with Server(tmp_path / "data", prefix=prefix, api_key="full", read_key="read") as server:
        card, reader = server.fit(TALL), {"Authorization": "Bearer read"}
        route = f"/v1/models/{card['ref']}/export"
        document = ok(server.get(route, headers=reader))
        problem(server.get(f"{route}?summary=true", headers=reader), 403, "read_only_key")
        problem(send(server, document, headers=reader), 403, "read_only_key")
        assert "summary" in ok(server.get(f"{route}?summary=true"))
        problem(server.get(f"{route}?format=onnx"), 409, "onnx_not_installed", "betahat[onnx]")


def test_the_serving_process_does_not_import_onnx():
    script = "import sys, betahat.main; print('onnx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("format", ["json", "onnx", "sql"])
def test_an_export_is_a_named_file(server, card, format):
    reply = server.get(f"/v1/models/{card['ref']}/export", params={"format": format})
    assert reply.headers["content-disposition"] == f'attachment; filename="{card["name"]}-1.{format}"'


@pytest.mark.parametrize(
    "query", ["format=pickle", "format=sql&summary=true", "table=t", "format=sql&table="]
)
def test_options_must_fit_the_format(server, card, query):
    problem(server.get(f"/v1/models/{card['ref']}/export?{query}"), 422, "invalid_field")


def test_every_way_to_send_it(server, card):
    content, name = export(server, card), f"{card['name']}-copy"
    requests = [
        {"json": json.loads(content) | {"name": name}},
        {"content": content, "params": {"name": name}},
        {
            "content": gzip.compress(content),
            "params": {"name": name},
            "headers": {"Content-Encoding": "gzip"},
        },
        {"files": {"file": ("model.json", content)}, "data": {"name": name}},
    ]
    for version, request in enumerate(requests, 1):
        reply = server.post("/v1/models/import", **request)
        assert ok(reply, 201)["ref"] == f"{name}@{version}"
        assert reply.headers["location"] == f"/v1/models/{name}@{version}"
    unnamed = server.post("/v1/models/import", files={"file": ("model.json", content)}, data={"name": ""})
    assert ok(unnamed, 201)["name"] not in (name, card["name"])


def test_an_import_can_be_repeated_or_be_a_job(server, card):
    document, key = exported(server, card), {"Idempotency-Key": card["name"]}
    first = ok(send(server, document, headers=key), 201)
    assert ok(send(server, document, headers=key), 201) == first
    assert send(server, document, headers=key, params={"name": "other"}).is_client_error
    job = ok(send(server, document, headers={"Prefer": "respond-async"}), 202)
    result = wait_for(lambda: ok(server.get(f"/v1/jobs/{job['id']}"))["result"])
    assert result["coefficients"] == card["coefficients"]


def test_the_example_of_the_docs_imports(server):
    predictions = server.predict(ok(send(server, EXPORT), 201), {"X": [[3, 75]]})["predictions"]
    assert predictions == pytest.approx([14 + 60 + 210])


def test_an_export_of_the_first_format_still_imports(server):
    """Of y = 1 + 2 a + 3 [c = s], which fits exactly."""
    content = Path(__file__).with_name("format_1.json").read_bytes()
    card = ok(server.post("/v1/models/import", content=content), 201)
    assert server.predict(card, {"records": [{"a": 10, "c": "s"}]})["predictions"] == pytest.approx([24])
    assert ok(server.get(f"/v1/models/{card['ref']}/diagnostics"))["rank"] == 2


def test_export_of_first_format_keeps_positive_levels(server):
    content = Path(__file__).with_name("format_1_positive.json").read_bytes()
    card = ok(server.post("/v1/models/import", content=content), 201)
    assert card["certificate"]["kkt"] < 1e-12
    rows = {"records": [{"x": 0, "z": 0, "month": "mar", "y": -100}]}
    updated = ok(server.post(f"/v1/models/{card['ref']}/update", json=rows), 201)
    assert updated["coefficients"][updated["features"].index("month=mar")] == 0


def test_export_of_format_2_imports(server):
    content = Path(__file__).with_name("format_2.json").read_bytes()
    card, expected = ok(server.post("/v1/models/import", content=content), 201), json.loads(content)["card"]
    for field in ("alpha", "l1_ratio", "coefficients", "cv"):
        assert card[field] == expected[field]
    assert card["certificate"]["kkt"] < 1e-9
