import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse

from tests.server import ok, problem

DIABETES = Path(__file__).parents[2] / "examples" / "diabetes.csv"
PLOTS = ["path", "cv", "coefficients", "residuals", "geometry"]
NAMES = ["<b>a & b</b>", r"$\frac{x$", "面積（平米）", "_hidden", "bell\x07"]


def fetch(server, card, file, **query):
    return server.get(f"/v1/models/{card['ref']}/plots/{file}", params=query)


def texts(server, card, plot, **query):
    reply = fetch(server, card, f"{plot}.svg", **query)
    assert reply.headers["content-type"] == "image/svg+xml", reply.text
    return [element.text for element in ElementTree.fromstring(reply.content).iterfind(".//{*}text")]


def random_rows(count, width, **more):
    random = np.random.default_rng(0)
    x = random.normal(size=(count, width))
    return {
        "X": x.tolist(),
        "y": (x @ (4 / np.arange(1, width + 1)) + random.normal(size=count)).tolist(),
    } | more


@pytest.fixture(scope="module")
def lasso(server):
    return server.fit(DIABETES, target="progression", kind="lasso")


@pytest.mark.parametrize("plot", PLOTS)
def test_a_png_has_two_pixels_to_the_point(server, lasso, plot):
    reply = fetch(server, lasso, f"{plot}.png", width=400, theme="dark")
    assert reply.headers["content-type"] == "image/png"
    assert struct.unpack(">4s12xI", reply.content[:20]) == (b"\x89PNG", 800)


def test_the_path_names_its_lines_and_the_chosen_alpha(server, lasso):
    found = texts(server, lasso, "path")
    assert set(lasso["features"]) <= set(found)
    assert f"alpha {lasso['alpha']:.4g}" in " ".join(found)


def test_the_curve_marks_the_rule_that_chose(server):
    card = server.fit(DIABETES, target="progression", kind="lasso", cv={"rule": "1se"})
    assert f"within one s.e.: {card['alpha']:.4g} (chosen)" in texts(server, card, "cv")


def test_coefficients_are_ranked_by_effect_and_have_intervals_only_where_valid(server, lasso):
    card = server.fit(DIABETES, target="progression")
    deviations = np.loadtxt(DIABETES, delimiter=",", skiprows=1)[:, :-1].std(axis=0)
    for scale, steps in (("deviation", deviations), ("unit", 1)):
        found = texts(server, card, "coefficients", top=4, level=0.9, scale=scale)
        largest = np.array(card["features"])[np.argsort(-np.abs(card["coefficients"]) * steps)[:4]]
        assert [text for text in found if text in card["features"]] == largest.tolist()
        assert "90% intervals" in " ".join(found)
    assert "no valid intervals" in " ".join(texts(server, lasso, "coefficients"))


def test_a_picture_is_repeatable_and_inert(server, lasso):
    first, second = (fetch(server, lasso, "geometry.svg") for _ in range(2))
    assert first.content == second.content
    assert "default-src 'none'" in first.headers["content-security-policy"]


def test_names_stay_text(server):
    card = server.fit(random_rows(40, len(NAMES), columns=NAMES), kind="ridge")
    for plot in ("path", "coefficients"):
        assert {*NAMES[:-1], "bell "} <= set(texts(server, card, plot))
        assert fetch(server, card, f"{plot}.png").status_code == 200
    assert any(NAMES[1] in text for text in texts(server, card, "geometry", x=NAMES[1], y=NAMES[2]))
    assert not any(word in server.log.read_text() for word in ("Glyph", "findfont"))


def test_many_features_get_few_labels(server):
    card = server.fit(random_rows(400, 300), kind="ridge", alpha=1)
    assert len(set(texts(server, card, "path")) & set(card["features"])) == 10
    assert len(set(texts(server, card, "coefficients")) & set(card["features"])) == 20


def test_two_hundred_thousand_features_make_small_pictures(server):
    x = sparse.random_array((60, 200_000), density=2e-4, format="csr", rng=0)
    matrix = {name: getattr(x, name).tolist() for name in ("indptr", "indices", "data")} | {"shape": x.shape}
    card = server.fit({"X": matrix, "y": list(range(60))}, kind="lasso", alpha=0.01)
    for plot in ("path", "coefficients", "geometry"):
        reply = fetch(server, card, f"{plot}.svg")
        assert reply.status_code == 200, reply.text
        assert len(reply.content) < 500_000


TWINS = {"X": [[1, 1], [2, 2], [3, 3], [5, 5]], "y": [1, 3, 2, 6]}
SMALL = random_rows(12, 3)


@pytest.mark.parametrize(
    ("rows", "spec"),
    [
        (SMALL, {"kind": "lasso", "alpha": 1e6}),
        (SMALL, {"kind": "lasso", "alphas": "knots", "relax": True}),
        (SMALL, {"kind": "ridge", "alphas": [0]}),
        (SMALL, {"kind": "elastic_net", "l1_ratio": [0.2, 0.9], "penalty_factors": {"x0": 0}}),
        (SMALL | {"y": [4] * 12}, {"kind": "lasso"}),
        (TWINS, {}),
        ({"X": [[1, 2]], "y": [3]}, {"fit_intercept": False}),
    ],
    ids=["all zero", "relaxed knots", "alpha zero", "unpenalised", "constant target", "twins", "one row"],
)
def test_degenerate_models_are_drawn(server, rows, spec):
    card = server.fit(rows, **spec)
    for plot in PLOTS:
        assert (plot == "cv" and "cv" not in card) or texts(server, card, plot)
    assert "Warning" not in server.log.read_text()


def test_several_targets_need_one_named(server):
    card = server.fit(DIABETES, target=["progression", "bmi"])
    problem(fetch(server, card, "residuals.svg"), 422, "unknown_target")
    assert "fitted bmi" in texts(server, card, "residuals", target="bmi")


def test_plots_that_do_not_apply_say_why(server):
    card = server.fit(random_rows(10, 1))
    problem(fetch(server, card, "cv.svg"), 422, "no_such_plot", "not cross-validated")
    problem(fetch(server, card, "geometry.png"), 422, "no_such_plot", "two features")
    card = server.fit({"X": [[1, 7], [2, 7], [4, 7]], "y": [1, 2, 3]})
    problem(fetch(server, card, "geometry.svg"), 422, "no_such_plot", "that vary")


@pytest.mark.parametrize(
    ("file", "query", "code", "mention"),
    [
        ("pie.svg", {}, "invalid_field", "residuals"),
        ("path.gif", {}, "invalid_field", "png"),
        ("path.svg", {"width": 10**6}, "invalid_field", "`width`"),
        ("geometry.svg", {"x": "bmj"}, "unknown_feature", "'bmi'"),
        ("geometry.svg", {"x": "bp", "y": "bp"}, "invalid_field", "different"),
    ],
)
def test_wrong_requests_name_their_cause(server, lasso, file, query, code, mention):
    problem(fetch(server, lasso, file, **query), 422, code, mention)


def test_the_schema_has_the_plots_and_not_the_console(server):
    paths = ok(server.get("/openapi.json"))["paths"]
    assert "/v1/models/{ref}/plots/{plot}.{format}" in paths
    assert not [path for path in paths if path == "/" or path.startswith(("/console", "/static"))]
