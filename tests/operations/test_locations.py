import os
import socket

import numpy as np
import pandas as pd
import pytest

from tests.operations.support import csv_of, rows
from tests.server import Server, ok, problem


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("locations") / "root"
    root.mkdir()
    # Its path starts with the root's.
    (outside := root.with_name("root-outside")).mkdir()
    (outside / "rows.csv").write_bytes(csv_of(rows()))
    return root


@pytest.fixture(scope="module")
def rooted(root):
    with Server(root.with_name("data"), data_roots=root) as server:
        yield server
    assert "Internal error" not in server.log.read_text()


@pytest.fixture
def folder(root, tmp_path):
    (folder := root / tmp_path.name).mkdir()
    (folder / "a.csv").write_bytes(csv_of(rows()))
    return folder


def register(server, location):
    return server.post("/v1/datasets", json={"location": str(location)})


def test_none_is_allowed_by_default(own_server, folder):
    problem(register(own_server, folder), 403, "location_forbidden", "BETAHAT_DATA_ROOTS")


def test_a_folder_of_parquet_and_csv_is_one_dataset(rooted, folder):
    more = rows(1, count=50)
    (folder / "nested").mkdir()
    pd.DataFrame(more["X"]).add_prefix("x").assign(y=more["y"]).to_parquet(folder / "nested" / "b.parquet")
    for ignored in ("_SUCCESS", ".hidden.csv", "notes.txt"):
        (folder / ignored).write_text("no rows")
    os.mkfifo(folder / "pipe.csv")
    dataset = ok(register(rooted, folder.name), 201)
    expected = rooted.fit({name: rows()[name] + more[name] for name in more})["coefficients"]
    np.testing.assert_allclose(
        rooted.fit({"dataset": dataset["id"]}, target="y")["coefficients"], expected, 1e-9
    )
    assert dataset["n_rows"] == 80
    assert rooted.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert (folder / "a.csv").exists()


@pytest.mark.parametrize("path", ["..", "../root-outside", "{}-outside/rows.csv", "{}/../absent"])
def test_no_path_leaves_the_root(rooted, root, path):
    problem(register(rooted, path.format(root)), 403, "location_forbidden")


@pytest.mark.parametrize("target", ["root-outside", "root-outside/rows.csv"])
def test_no_link_leaves_the_root(rooted, root, folder, target):
    (folder / "link.csv").symlink_to(root.parent / target)
    for location in (folder, folder / "link.csv"):
        problem(register(rooted, location), 403, "location_forbidden")


def test_a_link_that_is_made_later_is_not_followed(rooted, root, folder):
    dataset = ok(register(rooted, folder), 201)["id"]
    folder.symlink_to(folder.rename(root.with_name("moved")))
    problem(rooted.try_fit({"dataset": dataset}, target="y"), 403, "location_forbidden")


def test_no_url_is_fetched(rooted):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/rows.csv"
        problem(register(rooted, url), 422, "invalid_field", "No URL")
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "change",
    [
        os.unlink,
        lambda path: path.write_bytes(path.read_bytes().replace(b"1", b"2").replace(b"x2", b"x1", 1)),
    ],
    ids=["removed", "same size"],
)
def test_a_changed_file_is_noticed(rooted, folder, change):
    dataset = {"dataset": ok(register(rooted, folder), 201)["id"]}
    rooted.fit(dataset, target="y")
    change(folder / "a.csv")
    problem(rooted.try_fit(dataset, target="y"), 409, "location_changed", "a.csv")


def test_odd_folders_are_refused_clearly(rooted, folder):
    for location in (folder / "absent", "a" * 300):
        problem(register(rooted, location), 422, "no_rows")
    (folder / "loop.csv").symlink_to("loop.csv")
    (folder / "b.csv").write_bytes(csv_of(rows(width=2)))
    problem(register(rooted, folder), 422, "columns_differ", "b.csv")
    (folder / "b.csv").rename(folder / os.fsdecode(b"\xff.csv"))
    problem(register(rooted, folder), 422, "unreadable_location")


@pytest.mark.parametrize("keeps_column", [False, True])
def test_partition_directories_are_columns(rooted, root, tmp_path, keeps_column):
    frame = pd.DataFrame(
        {"region": ["north/east", "süd", None] * 4, "year": [2023, 2024] * 6, "x": np.arange(12) ** 2}
    )
    frame["y"] = frame["x"] + 5 * (frame["region"] == "süd") + 2 * frame["year"]
    frame.to_parquet(directory := root / tmp_path.name, partition_cols=["region", "year"], index=False)
    for path in directory.rglob("*.parquet") if keeps_column else ():
        pd.read_parquet(path).assign(year=int(path.parent.name[5:])).to_parquet(path)
    dataset = ok(register(rooted, directory), 201)
    assert {column["name"]: column["missing"] for column in dataset["columns"]} == {
        "x": 0,
        "y": 0,
        "region": 4,
        "year": 0,
    }
    card = rooted.fit({"dataset": dataset["id"]}, missing="drop", features=["x", "region", "year"])
    assert card["features"] == ["x", "region=süd", "year"]
    np.testing.assert_allclose(card["coefficients"], [1, 5, 2])


def test_partitioned_csv_keeps_levels_and_empty_rows(rooted, root, tmp_path):
    for year in (2023, 2024):
        (directory := root / tmp_path.name / f"year={year}").mkdir(parents=True)
        (directory / "part.csv").write_text("grade,y\n" + "1,1\n" * 12 + "\n01,5\n")
    dataset = {"dataset": ok(register(rooted, tmp_path.name), 201)["id"]}
    card = rooted.fit(dataset, categorical=["grade", "year"])
    assert card["features"] == ["grade=1", "year=2024"]
    assert rooted.predict(card, dataset)["predictions"] == pytest.approx([*[1] * 12, None, 5] * 2)


@pytest.mark.parametrize(
    "marker",
    ["_delta_log/00000000000000000000.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"],
)
@pytest.mark.parametrize("location", [".", "table", "table/data"])
def test_table_with_transaction_log_is_unsupported(rooted, root, tmp_path, marker, location):
    (table := root / tmp_path.name / "table").joinpath("data").mkdir(parents=True)
    for name in ("overwritten", "current"):
        pd.DataFrame({"x": [1, 2], "y": [3, 5]}).to_parquet(table / "data" / f"{name}.parquet")
    registered = ok(register(rooted, table.parent / location), 201)["id"]
    (table / marker).parent.mkdir()
    (table / marker).write_text("{}")
    problem(register(rooted, table.parent / location), 415, "unsupported_format", "'table'")
    problem(rooted.try_fit({"dataset": registered}), 415, "unsupported_format")


def test_partition_values_have_decimal_points(rooted, root, tmp_path):
    for dose in (1.25, 2.5):
        (directory := root / tmp_path.name / f"_dose={dose:.3f}").mkdir(parents=True)
        text = "x;y\n" + "".join(f"{x};{x + 2 * dose}\n" for x in (1.5, 2.75, 3.25))
        (directory / "part.csv").write_text(text.replace(".", ","))
    (directory / "_old_v=1.csv").write_text("not;data\n")
    (metadata := directory.parent / "metadata").mkdir()
    (metadata / "sales.metadata.json").write_text("{}")
    card = rooted.fit({"dataset": ok(register(rooted, tmp_path.name), 201)["id"]})
    assert card["features"] == ["x", "_dose"]
    np.testing.assert_allclose(card["coefficients"], [1, 2])


def test_categorical_partition_column_is_category(rooted, root, tmp_path):
    frame = pd.DataFrame({"store": pd.Categorical([1, 2, 3] * 2), "y": [0, 9, 4] * 2})
    frame.assign(x=range(6)).to_parquet(root / tmp_path.name, partition_cols=["store"])
    card = rooted.fit({"dataset": ok(register(rooted, tmp_path.name), 201)["id"]})
    assert card["features"] == ["x", "store=2", "store=3"]
