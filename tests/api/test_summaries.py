"""Aliased terms, robust tests, implicit constants and the scale of a log target."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.api.support import A, D, Y, close, codes, matrix, mixed_frame, records
from tests.server import ok


def get_summary(server, card, rows=None, **query):
    url = f"/v1/models/{card['ref']}/summary"
    return ok(server.get(url, params=query) if rows is None else server.post(url, json=rows, params=query))


def get_term_values(summary, field):
    return {term["name"]: term[field] for term in summary["terms"]}


@pytest.mark.parametrize("reference", ["p00", "p39"])
def test_aliased_term_has_no_estimate(server, reference):
    rng, person = np.random.default_rng(0), np.arange(160) // 4
    frame = pd.DataFrame({"person": [f"p{index:02}" for index in person], "educ": 8 + person / 4})
    frame["hours"] = rng.normal(size=160)
    frame["y"] = 0.3 * frame["educ"] + 2 * frame["hours"] + rng.normal(size=160)
    card = server.fit(records(frame), reference={"person": reference})
    estimates = get_term_values(get_summary(server, card), "estimate")
    assert [name for name, estimate in estimates.items() if estimate is not None] == ["hours"]
    close(estimates["hours"], smf.ols("y ~ person + hours", frame).fit().params["hours"])
    assert codes(card)["collinear"].startswith("'person', 'educ' depend")
    assert None not in card["coefficients"]
    plot = server.get(f"/v1/models/{card['ref']}/plots/coefficients.svg").text
    assert ["hours" in plot, "educ" in plot, "person=" in plot] == [True, False, False]


def test_constant_column_has_no_estimate(server):
    estimates = get_term_values(get_summary(server, server.fit(matrix(Y, a=A, c=[5] * 6))), "estimate")
    assert estimates == {
        "intercept": pytest.approx(np.polyfit(A, Y, 1)[1]),
        "a": pytest.approx(np.polyfit(A, Y, 1)[0]),
        "c": None,
    }


@pytest.mark.parametrize(("feature_count", "null_count"), [(3, 0), (10, 11), (300, 301)])
def test_saturated_fit_has_estimates_only_at_full_rank(server, feature_count, null_count):
    rng = np.random.default_rng(0)
    card = server.fit({"X": rng.normal(size=(4, feature_count)).tolist(), "y": rng.normal(size=4).tolist()})
    assert list(get_term_values(get_summary(server, card), "estimate").values()).count(None) == null_count
    assert server.get(f"/v1/models/{card['ref']}/plots/coefficients.svg").status_code == 200


def test_f_statistic_uses_robust_covariance(server):
    rows = matrix(Y, a=A)
    summary = get_summary(server, server.fit(rows), rows, covariance="hc3")
    close([summary["f"], summary["f_p"]], [13.91524216, 0.02029133])


@pytest.mark.parametrize("covariance", ["hc0", "hc1", "hc2", "hc3"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_robust_f_matches_statsmodels(server, covariance, fit_intercept):
    """Without an intercept, the levels of `town` span the constant."""
    frame = mixed_frame(0).drop(columns="garden").assign(w=np.linspace(0.5, 2, 120))
    card = server.fit(records(frame), target="price", weight="w", fit_intercept=fit_intercept)
    expected = smf.wls("price ~ size + town + floors", frame, weights=frame["w"]).fit(
        cov_type=covariance.upper()
    )
    summary = get_summary(server, card, records(frame), covariance=covariance)
    close([summary["f"], summary["df_model"], summary["adj_r2"]], [expected.fvalue, 5, expected.rsquared_adj])


def test_row_of_leverage_one_nulls_only_its_own_term(server):
    rows = matrix([1, 3, 2, 5, 7, 6, 9, 20], x=list(range(1, 9)), g=list("aaaabbbc"))
    summary = get_summary(server, server.fit(rows), rows, covariance="hc3")
    errors = get_term_values(summary, "se")
    assert (errors.pop("g=c"), summary["f"]) == (None, None)
    assert errors == pytest.approx({"intercept": 0.953420, "x": 0.444969, "g=b": 2.224171}, abs=1e-6)
    assert None not in get_term_values(summary, "estimate").values()


def test_r2_is_centered_when_columns_span_constant(server):
    card = server.fit(
        matrix([101, 102, 103, 101, 102, 104, 100, 103, 101], g=list("aabbccabc")), fit_intercept=False
    )
    summary = get_summary(server, card)
    close([summary["r2"], card["metrics"]["train"]["r2"], summary["f"]], [0.27586207, 0.27586207, 1.14285714])
    assert summary["df_model"] == 2


def test_column_with_large_mean_is_no_constant(server):
    frame = pd.DataFrame({"t": 1.7e9 + 100 * np.array(A), "y": Y})
    summary = get_summary(server, server.fit(records(frame), fit_intercept=False))
    t, y = frame.to_numpy().T
    close([summary["r2"], summary["df_model"]], [(t @ y) ** 2 / (t @ t) / (y @ y), 1])


def test_log_target_states_scale(server):
    card = server.fit(D, target_transform="log")
    ridge = server.fit(D, target_transform="log", kind="ridge", holdout={"test_size": 2})
    url = f"/v1/models/{card['ref']}"
    on_log_scale = [
        *(ok(server.get(f"{url}/{route}")) for route in ("summary", "path", "coefficients")),
        ok(server.post(f"{url}/residuals", json=D)),
        server.predict(card, D, contributions=True)["contributions"],
        ridge["cv"],
    ]
    assert {document["scale"] for document in on_log_scale} == {"log"}
    on_original_scale = [*ridge["metrics"].values(), ok(server.post(f"{url}/score", json=D))]
    assert [document["scale"] for document in on_original_scale] == ["original"] * 3
    assert "log('y')" in server.get(f"{url}/summary", headers={"Accept": "text/plain"}).text
    for plot in ("path", "cv", "coefficients", "residuals", "geometry"):
        text = server.get(f"/v1/models/{ridge['ref']}/plots/{plot}.svg?width=1600").text
        assert "log(y)" in text or "log scale" in text, plot


@pytest.mark.parametrize("scale", [1e4, 1e7, 1e9])
def test_small_term_of_exact_sum_has_no_estimate(server, scale):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(scale, size=200), "b": rng.integers(2, size=200)})
    frame = frame.assign(total=frame["a"] + frame["b"], c=rng.normal(size=200))
    frame["y"] = 3 * frame["b"] + frame["c"] + rng.normal(size=200)
    estimates = get_term_values(get_summary(server, server.fit(records(frame))), "estimate")
    assert [name for name, estimate in estimates.items() if estimate is not None] == ["intercept", "c"]
