"""Files as other programs save them give the fit of the clean file, or a refusal that says why."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.api.support import FILES, LEAST_SQUARES, A, B, Y, close, line, matrix
from tests.api.test_misreads import predict, send
from tests.server import ok, problem
from tests.tables.files.support import written


def stored(server, content):
    return ok(send(server, content, "/v1/datasets"), 201)["id"]


@pytest.mark.parametrize("edge", ["", ","], ids=["plain", "empty columns"])
@pytest.mark.parametrize("spec", ['["zip"]', "[1]", "[-2]", '["1"]', '["ZIP,zip"]', '{"start": 1}'])
def test_a_category_keeps_its_spelling_however_it_is_named(server, spec, edge):
    lines = ["a,zip,y", *(f"{row},1,{row % 7}" for row in range(50)), "3,01,2"]
    text, fields = "".join(f"{edge}{line}{edge}\n" for line in lines), {"spec": f'{{"categorical": {spec}}}'}
    assert ok(send(server, text, **fields), 201)["features"] == ["a", "zip=1"]
    reply = server.post("/v1/models", params={"dataset": stored(server, text), **fields})
    assert ok(reply, 201)["features"] == ["a", "zip=1"]


def measurements(count=30):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(50, 10, (count, 3)).round(2), columns=["a", "b", "y"])
    return frame.set_axis([f"site {row}" for row in range(count)]).rename_axis("site")


def with_summary(frame, **statistics):
    rows = pd.DataFrame({label: frame.agg(how) for label, how in statistics.items()}).T
    return pd.concat([frame, rows]).rename_axis("site").reset_index()


@pytest.mark.parametrize("name", FILES)
def test_a_row_of_means_is_refused_in_every_format(server, name):
    content = FILES[name](with_summary(measurements(), Average="mean").round(1))
    for route, remedy in (("/v1/models", "`categorical`"), ("/v1/datasets", "change its label")):
        problem(send(server, content, route), 422, "totals_row", "Row 31", "'Average'", remedy)


@pytest.mark.parametrize(
    "statistics",
    [
        {"Total": "sum", "Mean": "mean"},
        {"Range": np.ptp, "Column mean": "mean", "SD": "std", "Min": "min", "Max": "max"},
        {"Total": "sum", "Count": "count", "Skew": "skew", "Kurtosis": "kurt", "Error": "sem"},
        {"Median": "median"},
        {"Std. Dev.": "std"},
        {"All": "mean"},
        {"Keskiarvo": "mean", "Keskihajonta": "std"},
        {"": "mean"},
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("count", [8, 30])
def test_blocks_of_statistics_are_refused(server, statistics, count):
    text = with_summary(measurements(count), **statistics).round(3).to_csv(index=False)
    problem(send(server, text), 422, "totals_row")


def test_means_without_a_label_or_among_gaps(server):
    frame = measurements()
    problem(send(server, with_summary(frame, m="mean")[["a", "y"]].to_csv(index=False)), 422, "totals_row")
    frame.iloc[[2, 3, 4], :] *= np.where(np.eye(3), np.nan, 1)
    text = with_summary(frame, Mean="mean").to_csv(index=False, na_rep="NA")
    problem(send(server, text, missing="drop"), 422, "totals_row", "means")


def test_a_mean_among_row_numbers_needs_no_proof(server):
    text = pd.DataFrame({"a": A, "b": B, "y": Y}).to_csv() + "Mean,4,4,9\n"
    problem(send(server, text), 422, "totals_row", "Row 7")


def test_rows_of_data_that_look_like_statistics_are_fitted(server):
    frame = measurements().reset_index()
    for label in ("Max", "SD", "Average", "All Saints"):
        frame.loc[29, "site"] = label
        assert ok(send(server, frame.to_csv(index=False)), 201)["n_samples"] == 30
    graded = frame.assign(site=["Poor", "Good", "Average"] * 10)
    graded.loc[29, ["a", "b", "y"]] = graded.loc[:28, ["a", "b", "y"]].mean().round()
    assert ok(send(server, graded.to_csv(index=False)), 201)["n_samples"] == 30
    centre_point = "a,b,y\n100,1,10.5\n200,1,20.5\n100,2,12.5\n200,2,22.5\n150,1.5,16.5\n"
    assert ok(send(server, centre_point), 201)["n_samples"] == 5


def test_a_model_predicts_the_average_row_but_is_not_scored_on_it(server):
    card, frame = server.fit(matrix(Y, a=A, b=B)), with_summary(measurements(), Mean="mean")
    assert len(ok(predict(server, card, frame.drop(columns="y").to_csv(index=False)))["predictions"]) == 31
    problem(send(server, frame.to_csv(index=False), f"/v1/models/{card['ref']}/score"), 422, "totals_row")


@pytest.mark.parametrize("levels", [[1, 2, 10], [0.5, 2.0, 10.0], ["1", "2", "10"]], ids=str)
@pytest.mark.parametrize("name", ["t.parquet", "t.arrows"])
def test_a_saved_categorical_is_a_category(server, name, levels):
    frame = pd.DataFrame({"g": pd.Categorical(levels * 2), "a": A, "y": Y}, index=B)
    content = FILES[name](frame)
    expected = ok(send(server, frame.to_csv(index=False), categorical="g"), 201)
    card = ok(send(server, content), 201)
    for fitted in (card, server.fit({"dataset": stored(server, content)})):
        assert fitted["features"] == expected["features"] == ["g=2", "g=10", "a"]
        close(line(fitted), line(expected))
    assert ok(predict(server, card, content)) == ok(predict(server, card, frame.to_csv()))
    numeric = ok(send(server, frame.to_csv(index=False)), 201)
    assert ok(predict(server, numeric, content)) == ok(predict(server, numeric, frame.to_csv()))


def test_either_kind_of_metadata_marks_a_category(server):
    frame = pd.DataFrame({"g": pd.Categorical([1, 2] * 3), "a": A, "y": Y})
    table = pa.table(frame)

    def as_fastparquet(file):
        with parquet.ParquetWriter(file, table.schema, store_schema=False) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata(table.schema.metadata)

    for write in (as_fastparquet, lambda file: parquet.write_table(table.replace_schema_metadata(), file)):
        assert ok(send(server, written(write)), 201)["features"] == ["g=2", "a"]
    assert ok(send(server, frame.astype(int).to_parquet()), 201)["features"] == ["g", "a"]


@pytest.mark.parametrize("delimiter", [",", ", ", "\t", " "])
def test_the_headings_of_savetxt(server, delimiter):
    file = io.StringIO()
    np.savetxt(file, np.column_stack([A, B, Y]), delimiter=delimiter, header=delimiter.join("aby"))
    card = ok(send(server, file.getvalue(), **({"delimiter": " "} if delimiter == " " else {})), 201)
    assert card["features"] == ["a", "b"]
    close(line(card), LEAST_SQUARES)


def test_a_number_sign_that_is_part_of_a_name(server):
    rows = pd.DataFrame({"a": A, "b": B, "y": Y}).to_csv(index=False, header=False)
    for names in ("# of rooms,b", "# beds,# baths", "# b,b", "#,b", '"# a",b'):
        assert ok(send(server, f"{names},y\n{rows}"), 201)["features"] == names.replace('"', "").split(",")
    card = server.fit(matrix(Y, **{"# a": A, "b": B}))
    close(ok(predict(server, card, "# a,b\n1,2\n"))["predictions"], [3.52406999], 1e-7)


@pytest.mark.parametrize(
    ("label", "statistic"), [("Total", "sum"), ("National average", "mean"), ("", "sum")]
)
def test_a_summary_in_the_first_row(server, label, statistic):
    frame = with_summary(measurements(), **{label: statistic}).round(2)
    problem(send(server, frame[::-1].to_csv(index=False)), 422, "totals_row", "Row 1 ")
    frame.loc[30, ["a", "b", "y"]] = [41.5, 62.25, 55.75]
    assert ok(send(server, frame[::-1].to_csv(index=False)), 201)["n_samples"] == 31


@pytest.mark.parametrize("spelling", ["{:.2f} sqft", "{:.0f}0 sq m", "np.float64({})", '="{}"', "'{}", "{}K"])
def test_numbers_in_words_are_not_left_out_as_identifiers(server, spelling):
    frame = measurements(80)
    text = frame.assign(a=frame["a"].map(spelling.format)).to_csv(index=False)
    problem(send(server, text), 422, "not_a_number", "'a'", "`categorical`")
    assert ok(send(server, text, exclude="a"), 201)["features"] == ["b"]


@pytest.mark.parametrize("spelling", ["id{}", "site {}", "{}.jpg", "{}@example.com"])
def test_keys_with_numbers_are_identifiers(server, spelling):
    text = measurements().assign(a=list(map(spelling.format, range(30)))).to_csv(index=False)
    assert ok(send(server, text), 201)["features"] == ["b"]


@pytest.mark.parametrize("cells", [[".", ".a"] * 10, ["#DIV/0!", "#VALUE!"] * 10, ["#####"] * 30], ids=min)
def test_several_markers_make_no_category(server, cells):
    frame = measurements()
    text = frame.assign(a=[*cells, *frame["a"][len(cells) :]]).to_csv(index=False)
    problem(send(server, text), 422, "not_a_number", cells[0], "`na_values`")


@pytest.mark.parametrize("name", ["...1", "rownames"])
def test_an_index_that_was_read_and_saved_again(server, name):
    text = pd.DataFrame({"a": A, "b": B, "y": Y}, index=[3, 9, 4, 1, 7, 2]).to_csv(index_label=name)
    close(line(ok(send(server, text), 201)), LEAST_SQUARES)
    card = ok(send(server, text, features=f"{name},a"), 201)
    assert (card["features"], len(ok(predict(server, card, text))["predictions"])) == ([name, "a"], 6)


def test_an_arrow_file_that_only_its_footer_describes(server):
    content = written(pd.DataFrame({"a": A, "b": B, "y": Y}).to_feather)
    # polars leaves out the eight bytes that announce the first message.
    content = content[:8] + content[16 : (end := content.index(b"\xff" * 4, 16))] + bytes(8) + content[end:]
    close(line(ok(send(server, content), 201)), LEAST_SQUARES)
