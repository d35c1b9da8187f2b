"""Published answers, from files as they are."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.api.support import codes, line, matrix, records
from tests.server import ok


@pytest.fixture
def case(reference_data):
    cases = json.loads((reference_data / "published.json").read_text())["cases"]
    return lambda name: (reference_data / cases[name]["file"], cases[name]["published"])


def assert_printed(actual, printed):
    """Equal to the digits that were printed."""
    for value, text in zip(np.ravel(actual), np.ravel(printed), strict=True):
        assert abs(value - float(text)) <= 0.5000001 * 10.0 ** Decimal(str(text)).as_tuple().exponent, (
            value,
            text,
        )


def assert_like_r(summary, published):
    columns = {"coefficients": "estimate", "standard_errors": "se", "t": "t", "p": "p"}
    for theirs in columns.keys() & published.keys():
        assert_printed([term[columns[theirs]] for term in summary["terms"]], published[theirs])
    for name in {"residual_sd", "r2", "adj_r2", "f", "f_p"} & published.keys():
        assert_printed(summary[name], published[name])
    if "p_slopes" in published:
        assert_printed([term["p"] for term in summary["terms"][1:]], published["p_slopes"])


def read(server, card, route, file=None, **query):
    url = f"/v1/models/{card['ref']}/{route}"
    return ok(
        server.post(url, params=query, files={"file": file.read_bytes()})
        if file
        else server.get(url, params=query)
    )


def test_boston_holdout(server, case):
    file, published = case("boston_split")
    card = server.fit(file, target="MEDV", holdout={"seed": 0})
    assert card["n_samples"] == 379
    assert card["metrics"]["holdout"]["r2"] == pytest.approx(float(published["test_r2"]), abs=1e-12)
    assert_printed(card["coefficients"], published["coefficients"])
    assert_printed(server.predict(card, {"X": [[7, 5]]})["predictions"], published["prediction_at_7_5"])
    assert len(read(server, card, "residuals", file)["leverage"]) == 379


def test_boston_intervals(server, case):
    file, published = case("r_lm_boston_intervals")
    card = server.fit(file, target="MEDV", features=["LSTAT"])
    summary = read(server, card, "summary")
    # The source prints 61.4151 as 61.41.
    assert_like_r(summary, published | {"t": ["61.4151", published["t"][1]]})
    assert_printed([[term["lower"], term["upper"]] for term in summary["terms"]], published["confint"])
    for interval in ("confidence", "prediction"):
        reply = server.predict(card, matrix(LSTAT=[5, 10, 15]), interval=interval)
        assert reply["interval_method"] == "t"
        assert_printed(reply["predictions"], published["fit"])
        assert_printed(np.column_stack([reply["lower"], reply["upper"]]), published[f"{interval}_interval"])


def test_mtcars(server, case):
    file, published = case("r_lm_mtcars")
    card = server.fit(file, target="mpg", features=["wt", "hp"])
    assert_like_r(read(server, card, "summary"), published)
    text = server.get(f"/v1/models/{card['ref']}/summary", headers={"Accept": "text/plain"}).text
    assert "Residual standard error: 2.593 on 29 degrees of freedom" in text
    assert "F-statistic: 69.21 on 2 and 29 DF" in text

    weighted = records(pd.read_csv(file).eval("w = 1 / wt"))
    card = server.fit(weighted, target="mpg", features=["wt", "hp"], weight="w")
    assert_like_r(read(server, card, "summary"), case("r_lm_mtcars_weighted")[1])

    published = case("r_vif_mtcars")[1]
    card = server.fit(file, target="mpg", features=published["terms"], kind="ridge")
    assert_printed(read(server, card, "diagnostics")["vif"], published["vif"])


def test_leverage_and_cooks_distance(server, case):
    file, published = case("r_lm_lifecyclesavings")
    card = server.fit(file, target="sr")
    assert_like_r(read(server, card, "summary"), published)
    rows = pd.read_csv(file, index_col="country").index.get_indexer(published["countries"])
    influence = read(server, card, "residuals", file)
    assert_printed(np.take(influence["leverage"], rows), published["leverage"])
    assert_printed(np.take(influence["cooks_distance"], rows), published["cooks_d"])


def test_carseats_with_interactions(server, case):
    file, published = case("r_lm_carseats_factors")
    products = [{"name": name, "op": "product", "of": name.split(":")} for name in published["terms"][-2:]]
    card = server.fit(file, target="Sales", derived=products)
    assert [name.replace("=", "") for name in card["features"]] == published["terms"][1:]
    assert_like_r(read(server, card, "summary"), published)


def test_robust_errors(server, case):
    file, published = case("r_sandwich_journals")
    derived = [
        {"name": "cost", "op": "ratio", "of": ["price", "citations"]},
        {"name": "ln", "op": "log", "of": ["cost"]},
    ]
    card = server.fit(
        file, target="subs", target_transform="log", derived=derived, features=["ln"], exclude=["cost"]
    )
    assert_like_r(read(server, card, "summary"), published)
    for covariance in ("HC0", "HC1", "HC2", "HC3"):
        summary = read(server, card, "summary", file, covariance=covariance.lower())
        assert_printed([term["se"] for term in summary["terms"]], published[covariance])


def test_hitters(server, reference_data):
    card = server.fit(reference_data / "hitters.csv", target="Salary", missing="drop")
    frame = pd.get_dummies(pd.read_csv(reference_data / "hitters.csv", index_col=0).dropna(), drop_first=True)
    x = frame[[name.replace("=", "_") for name in card["features"]]].to_numpy(float)
    assert x.shape == (263, 19)
    expected = np.linalg.lstsq(np.column_stack([np.ones(263), x]), frame["Salary"])[0]
    np.testing.assert_allclose(line(card), expected, rtol=1e-8)


def test_messy_files_fit_as_they_are(server, reference_data):
    auto = server.fit(reference_data / "messy/Auto.csv", target="mpg", missing="drop")
    assert (auto["n_samples"], "horsepower" in auto["features"]) == (392, True)
    assert "'name'" in codes(auto)["identifier_column"]
    air = server.fit(reference_data / "messy/AirQualityUCI.csv", target="C6H6(GT)")
    assert air["n_samples"] == 9_357
    assert {"CO(GT)", "AH"} <= set(air["features"])
    wine = server.fit(reference_data / "messy/winequality-red.csv", target="quality")
    assert (wine["n_samples"], len(wine["features"])) == (1_599, 11)


def test_ames(server, reference_data):
    spec = {"target": "SalePrice", "missing": "impute"}
    cards = [
        server.fit(reference_data / "ames.csv", kind="lasso", holdout={"seed": seed}, **spec)
        for seed in range(3)
    ]
    assert np.mean([card["metrics"]["holdout"]["r2"] for card in cards]) >= 0.87
    assert "collinear" in codes(server.fit(reference_data / "ames.csv", **spec))


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_gasoline_chooses_an_alpha_inside_its_grid(server, reference_data, kind):
    file = reference_data / "wide/gasoline.csv"
    card = server.fit(file, kind=kind, target=pd.read_csv(file).columns[0])
    assert card["cv"]["alphas"][-1] < card["alpha"] < card["cv"]["alphas"][0]
