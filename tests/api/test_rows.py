"""Every way of sending rows, and what becomes of each sort of column."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import compose, datasets, impute, linear_model, model_selection, pipeline, preprocessing

from tests.api.support import (
    FILES,
    LEAST_SQUARES,
    A,
    B,
    D,
    Y,
    close,
    codes,
    line,
    matrix,
    mixed_frame,
    npy,
    records,
    saved,
)
from tests.operations.support import listed
from tests.server import ok, problem

LEVELS = matrix([1, 3, 5, 7, 10, 12], c=list("nnssee"))


def store(server, **request):
    return {"dataset": ok(server.post("/v1/datasets", **request), 201)["id"]}


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_the_same_model_and_predictions(server, tmp_path, seed):
    frame = mixed_frame(seed).round(9)
    frame.loc[seed::9, "size"] = frame.loc[seed::13, "garden"] = None
    spec = {"target": "price", "missing": "impute", "kind": ["linear", "ridge", "lasso"][seed]}
    card = server.fit(records(frame), **spec)
    expected = server.predict(card, records(frame))["predictions"]
    as_matrix = matrix(**{name: [row[name] for row in records(frame)["records"]] for name in frame})
    ways = [as_matrix, store(server, json=as_matrix), store(server, json=records(frame))]
    for name, write in FILES.items():
        ways += [saved(tmp_path, name, write(frame)), store(server, files={"file": (name, write(frame))})]
    for rows in ways:
        other = server.fit(rows, **spec)
        assert other["features"] == card["features"]
        close(line(other), line(card), 1e-11)
        request = (
            {"json": rows} if isinstance(rows, dict) else {"files": {"file": (rows.name, rows.read_bytes())}}
        )
        assert ok(server.post(f"/v1/models/{card['ref']}/predict", **request))["predictions"] == expected


def test_sparse_formats_equal_the_dense_fit(server, tmp_path):
    rng = np.random.default_rng(0)
    x = sparse.random_array((60, 1_500), density=0.02, rng=rng, format="csr")
    y = x @ rng.normal(size=1_500) + rng.normal(size=60)
    csr = {
        "shape": x.shape,
        "indptr": x.indptr.tolist(),
        "indices": x.indices.tolist(),
        "data": x.data.tolist(),
    }
    datasets.dump_svmlight_file(x, y, str(tmp_path / "t.svm"))
    sparse.save_npz(tmp_path / "t.npz", sparse.hstack([x, y[:, None]]))
    spec = {"kind": "lasso", "alphas": 8, "cv": {"folds": 3}, "standardize": False}
    dense = server.fit({"X": x.toarray().tolist(), "y": y.tolist()}, **spec)
    expected = x @ dense["coefficients"] + dense["intercept"]
    for rows, more in (
        ({"X": csr, "y": y.tolist()}, {}),
        (tmp_path / "t.npz", {"target": "y"}),
        (tmp_path / "t.svm", {}),
    ):
        card = server.fit(rows, **spec, **more)
        close(card["cv"]["mse"], dense["cv"]["mse"], 1e-9)
        close(line(card), line(dense)[: len(line(card))], 1e-9)
    close(server.predict(dense, {"X": csr})["predictions"], expected)
    # One row's svmlight does not reach the last column.
    first = {"file": ("t.svm", (tmp_path / "t.svm").read_text().splitlines()[0])}
    close(ok(server.post(f"/v1/models/{dense['ref']}/predict", files=first))["predictions"], expected[:1])
    close(ok(server.post(f"/v1/models/{dense['ref']}/score", files=first))["mae"], abs(y - expected)[0])


def test_thousands_of_levels(server):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.integers(3_000, size=12_000), "size": rng.normal(size=12_000)})
    frame["y"] = frame["shop"] % 7 + frame["size"]
    card = server.fit(records(frame), kind="ridge", alpha=0.5, categorical=["shop"])
    x = sparse.hstack(
        [preprocessing.OneHotEncoder().fit_transform(frame[["shop"]]), frame[["size"]]], format="csr"
    )
    expected = linear_model.Ridge(0.5, tol=1e-14, solver="sparse_cg").fit(x, frame["y"])
    close(card["coefficients"], expected.coef_, 1e-7)


def test_raw_bodies_and_reply_formats(server):
    url, x = f"/v1/models/{server.fit(D)['ref']}/predict", np.array(D["X"], float)
    frame, expected = (
        pd.DataFrame({"b": B, "extra": "x", "A": A}),
        np.column_stack([np.ones(6), x]) @ LEAST_SQUARES,
    )
    for body, headers in [
        (npy(x), {"Content-Type": "application/x-npy"}),
        (FILES["t.csv"](frame), {"Content-Type": "text/csv"}),
        (FILES["t.csv.gz"](frame), {"Content-Type": "text/csv", "Content-Encoding": "gzip"}),
        (FILES["t.parquet"](frame), {"Content-Type": "application/vnd.apache.parquet"}),
        (FILES["t.arrows"](frame), {"Content-Type": "application/vnd.apache.arrow.stream"}),
        (json.dumps(D), {"Content-Type": "application/x-www-form-urlencoded"}),
        (
            gzip.compress(json.dumps(D).encode()),
            {"Content-Type": "application/json", "Content-Encoding": "gzip"},
        ),
    ]:
        close(ok(server.post(url, content=body, headers=headers))["predictions"], expected, 1e-7)
    exact = ok(server.post(url, json=D))["predictions"]
    for accept, read in {
        "text/csv": lambda body: pd.read_csv(io.BytesIO(body))["prediction"],
        "application/x-npy": lambda body: np.load(io.BytesIO(body)),
        "application/json;q=0.5, application/vnd.apache.arrow.stream": lambda body: pa.ipc.open_stream(
            body
        ).read_pandas()["prediction"],
    }.items():
        assert read(server.post(url, json=D, headers={"Accept": accept}).content).tolist() == exact
    problem(server.post(url, json=D, headers={"Accept": "application/xml"}), 406, "not_acceptable")


def test_large_bodies_take_the_other_road_to_the_same_answer(server):
    x = np.random.default_rng(0).normal(size=(600_000, 2))
    card = server.fit(D)
    url, expected = f"/v1/models/{card['ref']}/predict", x @ card["coefficients"] + card["intercept"]
    close(ok(server.post(url, json={"X": x.tolist()}))["predictions"], expected, 1e-13)
    close(ok(server.post(url, files={"file": ("x.npy", npy(x))}))["predictions"], expected, 1e-13)
    assert not list((server.data_dir / "scratch").glob("*/*/*"))


def test_form_fields(server):
    data = {
        "target": "price",
        "kind": "ridge",
        "alpha": ".5",
        "fit_intercept": "False",
        "exclude": "garden, town",
    }
    data |= {"spec": '{"kind": "lasso", "standardize": true}', "weight": "", "na_values": "-200"}
    card = ok(server.post("/v1/models", files={"file": FILES["t.csv"](mixed_frame(0))}, data=data), 201)
    assert card["features"] == ["size", "floors"]
    wanted = {
        "kind": "ridge",
        "alpha": 0.5,
        "fit_intercept": False,
        "standardize": True,
        "na_values": ["-200"],
    }
    assert card["spec"].items() >= wanted.items()


def test_columns_match_by_name(server):
    card = server.fit(D)
    close(server.predict(card, {"records": [{"b": 0, "a": 10, "note": [1]}]})["predictions"], [11.00328228])
    url = f"/v1/models/{card['ref']}/predict"
    problem(
        server.post(url, json={"records": [{"a": 1, "bb": 2}]}),
        422,
        "unknown_column",
        "'b'",
        "Did you mean 'bb'",
    )
    problem(server.post(url, json={"X": [[1, 2, 3]]}), 422, "column_count", "3 columns", "needs 2")
    problem(
        server.post(url, json={"X": [[1, 2, 3]], "columns": ["a", "b", "a"]}), 422, "duplicate_column", "'a'"
    )
    cased = server.fit(matrix(Y, a=A, A=B))
    problem(
        server.post(f"/v1/models/{cased['ref']}/predict", json=matrix(a=[1])), 422, "unknown_column", "'A'"
    )


def test_an_input_called_y_is_never_taken_for_the_target(server):
    rows = D | {"columns": ["x", "y"]}
    url = f"/v1/models/{server.fit(rows)['ref']}/score"
    assert ok(server.post(url, json=rows))["r2"] > 0.99
    problem(server.post(url, json={"records": [{"x": 1, "y": 2}]}), 422, "no_target", "`y`")


def test_levels(server):
    card = server.fit(LEVELS)
    assert card["features"] == ["c=n", "c=s"]
    close(server.predict(card, matrix(c=["s"]))["predictions"], [6])
    reply = server.post(f"/v1/models/{card['ref']}/predict", json=matrix(c=["s", "w", "x"]))
    problem(reply, 422, "unseen_level", "'c'", "'w'", "row 2")
    assert server.fit(LEVELS, reference={"c": "s"})["features"] == ["c=e", "c=n"]
    assert server.fit(LEVELS, kind="ridge", alpha=1)["features"] == ["c=e", "c=n", "c=s"]
    problem(server.try_fit(LEVELS, reference={"c": "w"}), 422, "unknown_level", "'w'")

    weights = [1, 1, 1, 1, 3, 3]
    average = server.fit(LEVELS | {"sample_weight": weights}, unseen="average")
    close(server.predict(average, matrix(c=["w"]))["predictions"], [np.average(LEVELS["y"], weights=weights)])
    problem(
        server.post(f"/v1/models/{average['ref']}/update", json=matrix([1], c=["w"])), 422, "unseen_level"
    )


def test_a_declared_category_keeps_its_spelling(server, tmp_path):
    text = "code,y\n01,1\n1,2\n01,1\n1,2\n2.0,3\n2,3\n2.5,4\n"
    as_json = matrix([1, 2, 1, 2, 3, 3, 4], code=["01", 1, "01", "1", 2.0, 2, 2.5])
    for rows in (saved(tmp_path, "t.csv", text), store(server, files={"file": text}), as_json):
        for categorical in (["code"], [0]):
            card = server.fit(rows, categorical=categorical, fit_intercept=False)
            assert card["features"] == ["code=01", "code=1", "code=2", "code=2.5"]
            close(card["coefficients"], [1, 2, 3, 4])


def test_long_ids_stay_apart_or_are_refused(server):
    ids = [2**60, 2**60 + 1] * 2
    card = server.fit({"records": [{"id": id, "y": id % 2} for id in ids]}, categorical=["id"])
    assert card["features"] == [f"id={ids[1]}"]
    problem(server.try_fit(matrix([0, 1, 0, 1], id=ids), categorical=["id"]), 422, "not_a_level", "as text")


def test_a_wide_dataset_equals_its_file(server, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 1_200))).add_prefix("gene")
    frame.iloc[3, 5] = None
    file, spec = saved(tmp_path, "t.csv", FILES["t.csv"](frame)), {"target": "gene7", "missing": "impute"}
    assert line(server.fit(store(server, files={"file": file.read_bytes()}), **spec)) == line(
        server.fit(file, **spec)
    )


def test_mixed_rows_are_read_by_the_models_types(server):
    card = server.fit(matrix(LEVELS["y"], a=A, c=list("nnssee")))
    close(server.predict(card, {"X": [[1.5, "n"], ["1.5", "n"]]})["predictions"], [2, 2])


def test_columns_that_are_no_features(server, tmp_path):
    days = pd.date_range("2024-01-10", periods=30)
    frame = pd.DataFrame({"id": [f"r{n}" for n in range(30)], "day": days.strftime("%d/%m/%Y"), "none": None})
    file = saved(tmp_path, "t.csv", frame.assign(x=np.arange(30) % 4, y=np.arange(30)).to_csv())
    card = server.fit(file)
    assert card["features"] == ["x"]
    assert codes(card).keys() == {"index_column", "identifier_column", "date_column", "empty_column"}
    dated = server.fit(file, features=["day"])
    close(line(dated), [-(days[0] - pd.Timestamp(0)).days, 1])
    close(server.predict(dated, matrix(day=["2024-01-12", "02/03/2024"]))["predictions"], [2, 52])
    iso = server.fit(matrix([0, 1], day=["2024-01-10", "2024-01-11"]), features=["day"])
    url = f"/v1/models/{iso['ref']}/predict"
    problem(server.post(url, files={"file": "day\n02/03/2024"}), 422, "ambiguous_date", "`date_order`")
    close(
        ok(server.post(url, files={"file": "day\n02/03/2024"}, data={"date_order": "mdy"}))["predictions"],
        [24],
    )
    # Another row's date must not decide how this one is read.
    problem(server.post(url, files={"file": "day\n02/03/2024\n13/01/2024"}), 422, "ambiguous_date")


@pytest.mark.parametrize("name", ["european.csv", "t.parquet"])
@pytest.mark.parametrize("index", [[[9, 4, 7, 1, 0, 3]], [list("aabbcc"), [1, 2, 1, 2, 1, 2]]])
def test_a_saved_row_index_is_left_out(server, tmp_path, name, index):
    card = server.fit(saved(tmp_path, name, FILES[name](pd.DataFrame({"a": A, "b": B, "y": Y}, index=index))))
    close(line(card), LEAST_SQUARES)
    assert codes(card).keys() == {"index_column"}


def test_text_among_numbers_is_named(server):
    problem(
        server.try_fit(matrix(Y, a=[1, 2, "tree", 4, 5, 6])), 422, "not_a_number", "'a'", "'tree'", "row 3"
    )


def test_gaps(server):
    rows = matrix([*Y, 9, None], a=[*A, "NA", 1], b=[*B, -200, 1])
    problem(server.try_fit(rows), 422, "missing_value", "row 8")
    dropped = server.fit(rows, missing="drop")
    close(line(dropped), LEAST_SQUARES)
    assert "2 of 8" in codes(dropped)["rows_dropped"]
    reply = server.post(f"/v1/models/{dropped['ref']}/predict", json=matrix(a=[1, 2], b=[1, None]))
    problem(reply, 422, "missing_value", "'b'", "row 2")
    imputed = server.fit(rows, missing="impute", na_values=[-200])
    close(line(imputed), line(server.fit(matrix([*Y, 9], a=[*A, np.mean(A)], b=[*B, np.mean(B)]))))
    close(server.predict(imputed, matrix(a=[None], b=[-200.0]))["predictions"], [np.mean([*Y, 9])])


def test_rows_of_zero_weight_are_dropped_before_anything_else(server):
    card = server.fit(matrix([*Y, None], [1] * 6 + [0], a=[*A, "?!"], b=[*B, 3]))
    close(line(card), LEAST_SQUARES)
    problem(server.try_fit(D | {"sample_weight": [1, -1, 1, 1, 1, 1]}), 422, "negative_weight", "row 2")
    problem(server.try_fit(D | {"sample_weight": [0] * 6}), 422, "no_rows", "zero weight")


def test_folds_and_holdouts_impute_from_their_own_training_rows(server):
    frame = mixed_frame(1)
    frame.loc[::4, "size"] = None
    numbers = (impute.SimpleImputer(), ["size", "floors"])
    columns = compose.make_column_transformer(
        numbers, (preprocessing.OneHotEncoder(sparse_output=False), ["town", "garden"])
    )
    model = pipeline.make_pipeline(columns, preprocessing.StandardScaler(), linear_model.Ridge(3))
    train, test = model_selection.train_test_split(np.arange(len(frame)), random_state=4)
    train, test = frame.iloc[np.sort(train)], frame.iloc[test]
    folds = model_selection.KFold(5, shuffle=True, random_state=0)
    errors = model_selection.cross_val_score(
        model, train, train["price"], cv=folds, scoring="neg_mean_squared_error"
    )
    spec = {"kind": "ridge", "alphas": [3], "cv": {"folds": 5}, "holdout": {"seed": 4}, "missing": "impute"}
    card = server.fit(records(frame), target="price", **spec)
    close(card["cv"]["mse"], [-errors.mean()])
    close(card["metrics"]["holdout"]["r2"], model.fit(train, train["price"]).score(test, test["price"]))


def test_derived_features_and_the_log_target(server):
    a, b = np.array(A, float), np.array(B, float)
    y = np.exp(1 + 2 * np.log(a) - 0.1 * (a / b) ** 2)
    derived = [
        {"name": "ln", "op": "log", "of": ["a"]},
        {"name": "r", "op": "ratio", "of": ["a", "b"]},
        {"name": "r2", "op": "power", "of": ["r"], "degree": 2},
    ]
    card = server.fit(D | {"y": y.tolist()}, derived=derived, exclude=["a", "b", "r"], target_transform="log")
    close(line(card), [1, 2, -0.1])
    close(server.predict(card, D)["predictions"], y)
    url = f"/v1/models/{card['ref']}/predict"
    problem(server.post(url, json=matrix(a=[1, 0], b=[1, 1])), 422, "out_of_domain", "'a'", "row 2")
    problem(server.post(url, json=matrix(a=[1], b=[0])), 422, "out_of_domain", "'r'", "row 1")
    problem(
        server.try_fit(D | {"y": [1, 2, -3, 4, 5, 6]}, target_transform="log"), 422, "out_of_domain", "row 3"
    )


def test_a_dataset_is_described_listed_and_deleted(server):
    frame = mixed_frame(0, 30).assign(day="2024-01-01", key=[f"k{n}" for n in range(30)])
    frame.loc[:2, "size"] = None
    reply = server.post("/v1/datasets", content=FILES["t.csv"](frame), headers={"Content-Type": "text/csv"})
    about, url = ok(reply, 201), reply.headers["location"]
    types = ["number", "category", "number", "category", "number", "date", "identifier"]
    assert about["n_rows"] == 30
    assert about["columns"] == [
        {"name": name, "type": sort, "missing": 3 * (name == "size")}
        for name, sort in zip(frame, types, strict=True)
    ]
    assert ok(server.get(url)) == about
    assert about in listed(server, "/v1/datasets")
    assert server.delete(url).status_code == 204
    problem(server.try_fit({"dataset": about["id"]}), 404, "dataset_not_found")
    problem(server.try_fit({"dataset": ".."}), 404, "dataset_not_found")
