"""What a request leaves unused, and the format that its rows come in, change no number."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.api.support import FILES, close, line, matrix, npy, post_file, records
from tests.server import Server, ok, problem

# Every cell could be a thousand times as large, with the mark between thousands.
OPEN = pd.DataFrame({"a": 1 + np.arange(100) / 8}).eval("y = 1 + 2 * a")
GAPPED = pd.DataFrame({"a": [1, 2, None, 4, 5], "b": [0, 1, None, 1, 3], "y": [1, 2, None, 4, 7]})
DOSES = "dose,y\n0.50,1\n0.50,1\n1.00,5\n1.00,5\n2.50,9\n2.50,9\n"


def send(server, content, route="/v1/models", *, stored=False, **fields):
    if stored:
        dataset = ok(post_file(server, "/v1/datasets", content), 201)["id"]
        return server.post(route, params={"dataset": dataset, **fields})
    return post_file(server, route, content, **fields)


def predictions(server, card, content, **options):
    return ok(send(server, content, f"/v1/models/{card['ref']}/predict", **options))["predictions"]


def three_decimals(frame, **options):
    return frame.to_csv(index=False, float_format="%.3f", **options)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("row", [0, 70, 99])
def test_a_note_does_not_set_the_decimal_mark(server, row, stored):
    frame = OPEN.assign(note=np.where(OPEN.index == row, "1,2", "ok"))
    card = ok(send(server, three_decimals(frame), stored=stored, exclude="note"), 201)
    close(line(card), [1, 2])
    close(predictions(server, card, three_decimals(frame.drop(columns="y")), stored=stored), frame["y"])
    assert ok(send(server, three_decimals(frame), stored=stored), 201)["coefficients"][0] == pytest.approx(2)
    problem(send(server, three_decimals(frame, sep="\t"), stored=stored), 422, "ambiguous_decimal")


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("choice", [{"exclude": "other"}, {"features": "a"}, {"categorical": "other"}])
@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize(("decimal", "other"), [(",", "10.30"), (".", "1,2")])
def test_a_column_that_is_not_read_as_numbers_has_no_say(server, decimal, other, delimiter, choice, stored):
    text = three_decimals(OPEN.assign(other=other), sep=delimiter, decimal=decimal)
    problem(send(server, text, stored=stored, **choice), 422, "ambiguous_decimal", "`decimal`")
    close(line(ok(send(server, text, stored=stored, decimal=decimal, **choice), 201))[:2], [1, 2])


def test_an_extra_column_does_not_change_a_prediction(server):
    card = server.fit(records(OPEN))
    close(predictions(server, card, 'note,a\nok,1.250\n"2,3",2.125\n'), [3.5, 5.25])
    url = f"/v1/models/{card['ref']}/predict"
    for text in ("answers\ta\n1,2\t1.250\n", 'answers,a\n"1,2",1.250\n'):
        problem(send(server, text, url), 422, "ambiguous_decimal")
    close(predictions(server, card, "y;a\n0,5;1,250\n"), [3.5])


def test_a_note_in_a_sheet_does_not_set_the_decimal_mark(server):
    frame = OPEN.map("{:.3f}".format).assign(note=["1,2", *["ok"] * 99])
    close(line(ok(send(server, FILES["t.xlsx"](frame), exclude="note"), 201)), [1, 2])


@pytest.mark.parametrize("name", ["t.csv", "european.csv", "t.xlsx", "t.parquet", "t.jsonl"])
@pytest.mark.parametrize("stored", [False, True])
def test_an_empty_row_is_skipped_in_a_fit_and_answered_by_a_model_that_imputes(server, name, stored):
    clean, file = server.fit(records(GAPPED.dropna()), missing="impute"), FILES[name]
    # A saved index would fill the row.
    frame = GAPPED.set_axis([""] * len(GAPPED)) if name == "european.csv" else GAPPED
    card = ok(send(server, file(frame), stored=stored), 201)
    close(line(card), line(clean))
    for model in (card, clean):
        score = ok(send(server, file(frame), f"/v1/models/{model['ref']}/score", stored=stored))
        assert (score["n_samples"], score["r2"]) == (4, pytest.approx(clean["metrics"]["train"]["r2"]))
    expected = GAPPED.fillna(GAPPED.mean())[["a", "b"]] @ clean["coefficients"] + clean["intercept"]
    close(predictions(server, clean, file(frame), stored=stored), expected)


def test_an_empty_row_is_skipped_in_json_and_npy(server):
    expected = line(server.fit(records(GAPPED.dropna())))
    cells = pd.DataFrame(records(GAPPED)["records"], dtype=object)
    close(line(server.fit(records(GAPPED))), expected)
    close(line(server.fit(matrix(list(cells["y"]), a=cells["a"], b=cells["b"]))), expected)
    close(line(ok(send(server, npy(GAPPED.to_numpy()), target="y"), 201)), expected)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_row_with_any_cell_is_not_empty(server, name):
    file = FILES[name](GAPPED.assign(note=pd.Categorical([None, None, "lost", None, None])))
    problem(send(server, file, exclude="note"), 422, "missing_value", "row 3")
    problem(send(server, FILES[name](GAPPED.fillna(-200)), na_values="-200"), 422, "missing_value", "row 3")


def test_a_located_file_with_an_empty_row_is_scored_and_predicted(tmp_path):
    (tmp_path / "rows").mkdir()
    GAPPED.to_csv(tmp_path / "rows" / "t.csv", index=False)
    with Server(tmp_path / "data", data_roots=tmp_path / "rows") as server:
        rows = {"dataset": ok(server.post("/v1/datasets", json={"location": "t.csv"}), 201)["id"]}
        card = server.fit(rows, missing="impute")
        score = ok(server.post(f"/v1/models/{card['ref']}/score", json=rows))
        assert (score["n_samples"], score["r2"]) == (4, pytest.approx(card["metrics"]["train"]["r2"]))
        assert len(server.predict(card, rows)["predictions"]) == 5


@pytest.mark.parametrize("unseen", ["error", "average"])
def test_a_number_finds_the_level_that_has_more_zeros(server, unseen):
    card = ok(send(server, DOSES, categorical="dose", unseen=unseen), 201)
    close(server.predict(card, matrix(dose=[0.5, 1, 2.5]))["predictions"], [1, 5, 9])
    for text in ("dose\n0.5\n1.0\n2.5\n", "dose;n\n0,5;1\n1,00;1\n2,50;1\n"):
        close(predictions(server, card, text), [1, 5, 9])


def test_more_zeros_than_a_level_has_are_taken_only_in_place_of_the_average(server):
    rows = matrix([1, 5, 9], dose=[0.5, 1, 2.5])
    close(
        predictions(server, server.fit(rows, categorical=["dose"], unseen="average"), DOSES)[::2], [1, 5, 9]
    )
    url = f"/v1/models/{server.fit(rows, categorical=['dose'])['ref']}/predict"
    problem(send(server, DOSES, url), 422, "unseen_level", "'0.50'")


def test_levels_of_one_value_stay_apart(server):
    card = ok(send(server, 'v,y\n1.1,1\n1.10,2\n"1,000",9\n', categorical="v", unseen="average"), 201)
    close(predictions(server, card, "v\n1.1\n1.10\n1.100\n1\n"), [1, 2, 4, 4])


@pytest.mark.parametrize("stored", [False, True])
def test_levels_with_decimal_commas_need_no_number_beside_them(server, stored):
    text = "dose;y\n" + "0,5;1\n1,125;9\n2,5;3\n" * 3
    spec = {"categorical": "dose", "unseen": "average", "reference": '{"dose": 2.5}'}
    card = ok(send(server, text, stored=stored, **spec), 201)
    assert card["features"] == ["dose=0.5", "dose=1.125"]
    close(predictions(server, card, text, stored=stored), [1, 9, 3] * 3)
    close(predictions(server, card, "id;dose\n1;1,125\n", stored=stored), [9])


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_a_weight_or_a_target_shows_the_mark_to_a_prediction_too(server, named, stored):
    a = np.arange(1_100, 1_120)
    frame = pd.DataFrame({"a": [f"{value / 1000:.3f}" for value in a], "w": "1,5", "y": a})
    frame = frame if named else frame.assign(y=[f"{value},0" for value in a]).drop(columns="w")
    sheet = io.BytesIO()
    frame.to_excel(sheet, index=False, header=named)
    for file in (sheet.getvalue(), frame.to_csv(sep=";", index=False, header=named)):
        card = ok(send(server, file, target="y", **{"weight": "w"} if named else {}), 201)
        close(predictions(server, card, file, stored=stored), a)


@pytest.mark.parametrize("marker", ["-", "not taken"])
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_numbers_among_many_markers_show_the_mark(server, name, marker):
    def fit(cells):
        frame = pd.DataFrame({"a": [marker] * 50 + cells, "y": [0] * 50 + [1, 3, 5]})
        return send(server, FILES[name](frame), na_values=marker, missing="drop")

    close(line(ok(fit(["0,5", "1,5", "2,5"]), 201)), [0, 2])
    problem(fit(["1,250", "2,250", "3,250"]), 422, "ambiguous_decimal")


@pytest.mark.parametrize("stored", [False, True])
def test_a_dataset_is_read_as_the_file_is_when_a_column_is_left_out(server, stored):
    frame = OPEN.map("{:.3f}".format).assign(answers="1,4")
    for file in (FILES["t.csv"], FILES["t.xlsx"]):
        problem(send(server, file(frame), stored=stored, exclude="answers"), 422, "ambiguous_decimal")
        shown = file(frame.assign(y=OPEN["y"].map("{:.2f}".format)))
        close(line(ok(send(server, shown, stored=stored, exclude="answers"), 201)), [1, 2])
    text = three_decimals(OPEN.assign(answers="1,4", slip=["1,2", *range(99)]), sep="\t")
    problem(send(server, text, stored=stored, exclude="answers"), 422, "ambiguous_decimal")


def test_a_row_of_nan_is_empty_to_a_fit(server):
    rows = npy(GAPPED.to_records(index=False))
    close(line(ok(send(server, rows), 201)), line(server.fit(records(GAPPED.dropna()))))


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        'x,y\n800,"160,000"\n900,"180,000"\n"1,200","240,000"\n"1,500","3000,00"\n',
        "x\ty\n800\t160.000\n900\t180.000\n1.200\t240.000\n1.500\t3000.00\n",
        "month;x;y\n01.2024;800;1.600\n02.2024;900;1.800\n03.2024;1.200;2.400\n04.2024;1.500;3.000\n",
        ";x;y\n1.1;800;1.600\n1.2;900;1.800\n1.3;1.200;2.400\n1.4;1.500;3.000\n",
        "x;y\n" + "-99.9;1.600\n" * 3 + "1.200;2.400\n1.500;3.000\n",
        "x;y\n" + "0.5;6\n" * 5 + "1,250;2.5\n",
        "x;y\n" + "0.5;6\n" * 50 + "1,250;2.5\n",
        "x,y\n" + '"0,5",6\n' * 50 + '1.250,"2,5"\n',
    ],
)
def test_weak_signs_of_the_mark_change_no_number_by_a_thousand(server, text, stored):
    problem(send(server, text, stored=stored), 422, "ambiguous_decimal")


@pytest.mark.parametrize("stored", [False, True])
def test_a_model_of_decimal_commas_assumes_no_point(server, stored):
    card = ok(
        send(server, 'x,r,y\n"1.200,5","2,5","2.401,0"\n800,3,1.600\n900,"1,5",1.800\n1.500,4,3.000\n'), 201
    )
    close(predictions(server, card, 'x,r\n1.500,4\n"1.200,5","2,5"\n', stored=stored), [3000, 2401])
    close(predictions(server, card, "x,r\n1.500,4.5\n", stored=stored), [3])
    url = f"/v1/models/{card['ref']}/predict"
    problem(send(server, "x,r\n1.500,4\n", url, stored=stored), 422, "ambiguous_decimal")


def test_a_lone_column_keeps_its_decimal_commas(server):
    card, cells = ok(send(server, "x;y\n1,5;3\n2,5;5\n3,5;7\n"), 201), "1,5\n2,5\n3,25\n"
    close(predictions(server, card, f"x\n{cells}"), [3, 5, 6.5])
    close(predictions(server, card, cells, decimal=","), [3, 5, 6.5])
    close(predictions(server, card, f"x,y\n{cells}"), [2, 4, 6])
    problem(send(server, cells, f"/v1/models/{card['ref']}/predict"), 422, "ambiguous_delimiter")


def test_a_marker_and_a_reference_may_be_spelt_as_in_the_file(server):
    card = ok(send(server, "x;y\n1,5;3\n-999,9;5\n3,5;7\n", na_values='["-999,9"]', missing="impute"), 201)
    close(server.predict(card, matrix(x=[-999.9]))["predictions"], [5])
    card = ok(send(server, "c;y\n38,5;1,5\n37,5;2,5\n", categorical="c", reference='{"c": "38,5"}'), 201)
    assert card["features"] == ["c=37.5"]


def test_a_true_number_in_a_sheet_is_never_ambiguous(server):
    frame = pd.DataFrame(
        {"x": [1.234, "NA", 2.5, 4], "note": ["ok", "1,500", "late", "ok"], "y": [2.468, 0, 5, 8]}
    )
    close(line(ok(send(server, FILES["t.xlsx"](frame), missing="drop"), 201))[:2], [0, 2])


def test_keys_and_values_may_stand_above_wider_headings(server):
    card = ok(send(server, "Datum;01.02.2024\nOrt;Bonn\n\nx;z;y\n1;0;2\n2;1;4\n3;0;6\n4;5;8\n"), 201)
    close(line(card), [0, 2, 0])
