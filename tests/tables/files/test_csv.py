import csv
import io

import numpy as np
import pandas as pd
import pytest

from betahat.errors import Invalid, Unreadable, UnsupportedFormat
from betahat.tables.files.csv_dialect import open_quote
from betahat.tables.table import Cell
from tests.tables.files.support import HOUSES, assert_holds, labels, numbers, read, refusal

DIALECTS = [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", ".")]
# Each takes the text of a file and its delimiter.
MESSES = {
    "none": lambda text, mark: text,
    "CRLF": lambda text, mark: text.replace("\n", "\r\n"),
    "CR": lambda text, mark: text.replace("\n", "\r"),
    "no last line end": lambda text, mark: text[:-1],
    "spaces": lambda text, mark: text.replace(mark, f" {mark} ").replace("\n", " \n"),
    "title": lambda text, mark: f"House prices, 2024; draft\n\n{text}",
    "padded title": lambda text, mark: f"House prices{mark * 3}\n{mark * 3}\n{text}",
    "long preamble": lambda text, mark: "A line of notes\n" * 15 + text,
    "comments": lambda text, mark: f"# exported\n# by the registry\n{text}",
    "Excel's hint": lambda text, mark: f"sep={mark}\n{text}",
    "empty lines": lambda text, mark: "\n" + text.replace("\n", "\n\n"),
    "empty rows": lambda text, mark: text.replace("\n", f"\n{mark * 3}\n"),
    "empty columns": lambda text, mark: "".join(f"{mark}{line}{mark * 2}\n" for line in text.splitlines()),
    "delimiter ends rows": lambda text, mark: text.replace("\n", f"{mark}\n").replace(f"{mark}\n", "\n", 1),
}


@pytest.mark.parametrize(("delimiter", "decimal"), DIALECTS)
@pytest.mark.parametrize("mess", MESSES)
def test_messy_forms(mess, delimiter, decimal):
    text = HOUSES.to_csv(index=False, sep=delimiter, decimal=decimal)
    assert_holds(read(MESSES[mess](text, delimiter)), HOUSES)


@pytest.mark.parametrize(("delimiter", "decimal"), [*DIALECTS, (",", ",")])
@pytest.mark.parametrize(
    "options",
    [{}, {"index_label": False}, {"index_label": "Unnamed: 0"}, {"index": False, "quoting": csv.QUOTE_ALL}],
    ids=["index", "R's short header", "index saved twice", "quoted"],
)
def test_row_names_and_quotes(options, delimiter, decimal):
    frame = HOUSES.set_axis(range(1, 7))
    assert_holds(read(frame.to_csv(sep=delimiter, decimal=decimal, **options)), HOUSES)


@pytest.mark.parametrize(("delimiter", "decimal"), DIALECTS)
def test_a_file_without_headings(delimiter, decimal):
    matrix = np.random.default_rng(0).normal(size=(20, 3)).round(2)
    tables = read(pd.DataFrame(matrix).to_csv(index=False, header=False, sep=delimiter, decimal=decimal))
    assert not tables[0].named
    np.testing.assert_array_equal(numbers(tables), matrix)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(encoding):
    assert_holds(read(HOUSES.to_csv(index=False).encode(encoding)), HOUSES)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["é", "año", "£", "€€€€", "°C", "µg/m³", "Tromsø", "ÖÄÜ", "“q”", "×", "½"])
def test_a_single_accent_is_enough(word, encoding):
    assert labels(read(f"a,b\n{word},1\nplain,2\n".encode(encoding)), 0) == [word, "plain"]


def test_an_accent_in_the_last_byte():
    assert labels(read("a,b\n1,tea\n2,café".encode("cp1252")), 1) == ["tea", "café"]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("東京都", "shift_jis"), ("北京", "gb18030")],
)
def test_other_scripts_need_their_encoding(word, encoding):
    body = f"town,price\n{word},1\n".encode(encoding)
    assert "`encoding`" in refusal(UnsupportedFormat, body).detail
    assert labels(read(body, encoding=encoding), 0) == [word]


def test_a_wrong_encoding_is_placed():
    assert refusal(Unreadable, b"a\n1\ncaf\xe9\n", encoding="utf-8").detail.startswith("Line 3 ")


@pytest.mark.parametrize("options", [{"encoding": "zlib"}, {"encoding": "klingon"}, {"delimiter": "::"}])
def test_a_bad_override_is_named(options):
    assert f"`{next(iter(options))}`" in refusal(Invalid, "a\n1\n", **options).detail


def test_columns_aligned_with_spaces():
    assert numbers(read("  a    b\n1.5   20\n -3    4 \n", delimiter=" ")).tolist() == [[1.5, 20], [-3, 4]]


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [("a;b\n1,234;1\n", 1234, 1.234), ('a,b\n"1,234",1\n', 1234, 1.234), ("a;b\n1.234;1\n", 1.234, 1234)],
)
def test_a_mark_before_three_digits_needs_decimal(text, with_point, with_comma):
    error = refusal(Invalid, text)
    assert error.code == "ambiguous_decimal"
    assert all(part in error.detail for part in ("Column 'a'", "row 1", "`decimal`"))
    assert numbers(read(text, decimal="."))[0, 0] == with_point
    assert numbers(read(text, decimal=","))[0, 0] == with_comma


@pytest.mark.parametrize(
    ("text", "first"), [("a;b\n1.234;2,5\n", 1234), ("a;b\n1.234;2.5\n", 1.234), ("a,b\n1.234,2\n", 1.234)]
)
def test_the_rest_of_the_file_settles_the_mark(text, first):
    assert numbers(read(text))[0, 0] == first


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n" + "1.250;2\n" * 100 + "1,2;3\n",
        "a;b\n" + "1,250;10.30\n" * 100,
        "a,b\n" + '1.250,"1,2"\n' * 100,
        "a,b\n" + "1.250,3\n" * 100 + '1.250,"1,2"\n' * 100,
    ],
    ids=["a slip", "against semicolons", "against commas", "against commas, late"],
)
def test_thousands_are_not_assumed_on_weak_evidence(text):
    assert refusal(Invalid, text).code == "ambiguous_decimal"


@pytest.mark.parametrize("text", ['a,b\n1.250,"1.000,5"\n', "a;b\n1,250;1,000.5\n"])
def test_a_cell_with_both_marks_shows_the_thousands(text):
    assert numbers(read(text)).tolist() == [[1250, 1000.5]]


@pytest.mark.parametrize("row", [0, 90])
def test_one_point_shows_the_thousands_between_commas(row):
    lines = [f'"1,{place:03}",{2.5 if place == row else 2}\n' for place in range(100)]
    assert numbers(read("a,b\n" + "".join(lines)))[:, 0].tolist() == list(range(1_000, 1_100))


def test_two_delimiters_in_every_line_need_delimiter():
    text = "mass, kg;height, m\n70,5;1,8\n62,5;1,7\n"
    assert "`delimiter`" in refusal(Invalid, text).detail
    assert_holds(read(text, delimiter=";"), pd.DataFrame({"mass, kg": [70.5, 62.5], "height, m": [1.8, 1.7]}))


def test_spaces_around_quoted_cells():
    assert labels(read('a, "b"\n1,   "x, ""y""" \n2, "z"\n'), 1) == ['x, "y"', "z"]


def test_two_decimal_marks_are_refused():
    assert "'4.5' in row 3" in refusal(Invalid, "a;b\n1,5;1\n2,5;2\n4.5;3\n").detail


def test_unquoted_decimal_commas_are_not_taken_for_cells():
    for text in ("a\n1,5\n2,5\n", "a,b\n7,5,3\n8,5,4\n"):
        assert "`delimiter`" in refusal(Unreadable, text).detail


def test_day_and_month_need_an_order():
    (table,) = read("day,a\n01/02/1970,1\n")
    with pytest.raises(Invalid, match=r"'01/02/1970' in row 1.*`date_order`"):
        table.days(0, None)
    assert (table.days(0, "dmy")[0], table.days(0, "mdy")[0]) == (31, 1)


def test_repeated_headings_are_left_for_the_caller_to_refuse():
    assert read("a,a\n1,2\n")[0].names == ["a", "a"]


@pytest.mark.parametrize("name", ["Total", ""])
def test_a_row_of_totals_is_refused(name):
    rows = "".join(f"r{row},{row},{row * row}\n" for row in range(12))
    error = refusal(Invalid, f"name,a,b\n{rows}{name},66,506\n")
    assert (error.code, error.detail[:6]) == ("totals_row", "Row 13")


def test_declared_categories_keep_their_spelling():
    text = "Zip Code,a\n" + "1,1\n" * 50 + "01,2\n"
    assert labels(read(text, text_columns=lambda header: [header.find("zip code")]), 0)[-2:] == ["1", "01"]


def test_cells_with_quotes_delimiters_and_line_breaks():
    frame = pd.DataFrame({"note": ['a, "b"', "c, d; e", "f\ng", '"', 'h,"\n"i'], "a": range(5)})
    assert_holds(read(frame.to_csv(index=False)), frame)
    assert labels(read('size,a\n12" pipe,1\n3" nail,2\n5" bolt,3\n'), 0) == ['12" pipe', '3" nail', '5" bolt']


@pytest.mark.parametrize("last", ["z,3", '"z",3'])
def test_an_unclosed_quote_does_not_swallow_rows(last):
    assert "line 3 " in refusal(Unreadable, f'a,b\n"x",1\n"y,2\n{last}\n').detail


def test_open_quotes_agree_with_the_csv_module():
    random = np.random.default_rng(0)
    for _ in range(2_000):
        text = "".join(random.choice(list('"",a\n'), 12)) + "\n"
        closed = list(csv.reader(io.StringIO(f"{text}end")))[-1] == ["end"]
        assert (open_quote(text.encode(), len(text), ",") is None) == closed, text


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("hitters.csv", {}),
        ("ames.csv", {}),
        ("messy/Auto.csv", {}),
        ("messy/winequality-red.csv", {"sep": ";"}),
        ("messy/AirQualityUCI.csv", {"sep": ";", "decimal": ","}),
    ],
)
def test_published_files_agree_with_pandas(name, options, reference_data):
    frame = pd.read_csv(reference_data / name, na_values="?", **options)
    frame = frame.dropna(how="all").filter(regex="^(?!Unnamed)")
    spelt = pd.read_csv(reference_data / name, dtype=str, na_filter=False, nrows=len(frame), **options)
    for column in frame.select_dtypes("str"):
        frame[column] = spelt[column].str.strip()
    assert_holds(read(reference_data / name), frame)


def test_air_quality(reference_data):
    (table,) = read(reference_data / "messy/AirQualityUCI.csv")
    assert (len(table), len(table.names)) == (9_357, 15)
    counts = table.count_cells()[:, 0]
    assert (counts[Cell.DATE], counts[Cell.MONTH_FIRST]) == (9_357, 0)
    values = table.numbers(range(2, 15))
    np.testing.assert_array_equal(np.isnan(table.blank(["-200"]).numbers(range(2, 15))), values == -200)
