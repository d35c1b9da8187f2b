import numpy as np
import pytest
import statsmodels.formula.api as smf

from tests.api.support import A, B, D, W, Y, close, matrix, mixed_frame, records
from tests.server import ok, problem


def summary_of(server, card, **query):
    return ok(server.get(f"/v1/models/{card['ref']}/summary", params=query))


def test_zero_weights_do_not_count(server):
    summary = summary_of(server, server.fit(matrix([3, 4, 1e6, 8, 14, 12], W, a=A, b=B)))
    assert summary["df_residual"] == 2
    close([term["se"] for term in summary["terms"]], [0.59917693, 0.23496897, 0.27592075])


def test_p_values_do_not_hang_on_units(server):
    summary = summary_of(server, server.fit(matrix(Y, a=A, b=[1e-9 * b for b in B])))
    close([term["p"] for term in summary["terms"]], [0.81837566, 0.01430744, 0.00810502])


def test_categories_weights_and_a_log_target_match_statsmodels(server):
    frame = mixed_frame(0).assign(w=np.linspace(0.5, 2, 120))
    card = server.fit(records(frame), target="price", weight="w", target_transform="log")
    expected = smf.wls("np.log(price) ~ size + town + floors + garden", frame, weights=frame["w"]).fit()
    order = [0, 5, 1, 2, 3, 6, 4]
    close([term["se"] for term in summary_of(server, card)["terms"]], expected.bse.iloc[order])
    shuffled = records(frame.sample(frac=1, random_state=0))
    robust = ok(server.post(f"/v1/models/{card['ref']}/summary?covariance=hc1", json=shuffled))
    close([term["se"] for term in robust["terms"]], expected.HC1_se.iloc[order])
    reply = server.predict(card, records(frame[:5]), interval="prediction", level=0.8)
    bounds = expected.get_prediction(frame[:5], weights=frame["w"][:5]).conf_int(obs=True, alpha=0.2)
    close(np.column_stack([reply["lower"], reply["upper"]]), np.exp(bounds))


def test_posted_rows_must_be_the_training_rows(server):
    url = f"/v1/models/{server.fit(D)['ref']}"
    problem(server.get(f"{url}/summary?covariance=hc3"), 422, "rows_needed")
    problem(server.post(f"{url}/summary?covariance=hc3", json=D | {"y": Y[::-1]}), 422, "not_training_rows")
    problem(
        server.post(f"{url}/residuals", json=matrix(Y[:5], a=A[:5], b=B[:5])), 422, "not_training_rows", "5"
    )


@pytest.mark.parametrize("spec", [{"kind": "ridge", "alpha": 1}, {"positive": True}])
def test_invalid_inference_is_refused_with_the_remedy(server, spec):
    url = f"/v1/models/{server.fit(D, **spec)['ref']}"
    problem(server.get(f"{url}/summary"), 422, "invalid_inference", "`linear`")
    problem(server.post(f"{url}/predict?interval=confidence", json=D), 422, "invalid_inference")
    problem(server.post(f"{url}/predict?interval=prediction", json=D), 422, "no_residuals", "`holdout`")
    assert ok(server.post(f"{url}/residuals", json=D))["leverage"] is None


@pytest.mark.parametrize(
    ("spec", "method"),
    [
        ({}, "t"),
        ({"kind": "lasso"}, "conformal"),
        ({"kind": "ridge", "alpha": 1, "holdout": {}}, "conformal"),
    ],
)
def test_intervals_cover_what_they_promise(server, spec, method):
    covered = []
    for seed in range(25):
        frame = mixed_frame(seed, 700)
        card = server.fit(records(frame[:300]), target="price", **spec)
        reply = server.predict(card, records(frame[300:]), interval="prediction", level=0.9)
        assert reply["interval_method"] == method
        covered.append(frame["price"][300:].between(reply["lower"], reply["upper"]).mean())
    assert 0.88 <= np.mean(covered) <= 0.92


@pytest.mark.parametrize("target", ["price", ["price", "floors"]])
def test_contributions_add_up_and_centre_on_the_training_mean(server, target):
    frame = mixed_frame(0).assign(time=1.7e12 + np.arange(120))
    reply = server.predict(server.fit(records(frame), target=target), records(frame), contributions=True)
    parts = reply["contributions"]
    assert parts["columns"] == [name for name in frame if name not in np.atleast_1d(target)]
    close(parts["baseline"] + np.sum(parts["values"], axis=1), reply["predictions"], 1e-12)
    close(parts["baseline"], frame[target].mean(), 1e-12)
    close(np.mean(parts["values"], axis=0), 0, 1e-11)


def test_several_targets_need_one_named(server):
    card = server.fit(D | {"y": np.column_stack([Y, np.negative(Y)]).tolist()})
    problem(server.get(f"/v1/models/{card['ref']}/path"), 422, "unknown_target", "'y0', 'y1'")
    close(
        [term["estimate"] for term in summary_of(server, card, target="y1")["terms"][1:]],
        card["coefficients"][1],
    )
