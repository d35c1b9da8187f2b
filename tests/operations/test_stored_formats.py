"""Every release must open each fixture's data, and answer as the release that wrote it. Never regenerate one.

`format_1_upgraded` holds the models and datasets of format 1 that the upgrade to format 2 has to handle.
"""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from alembic import command, config
from sqlalchemy import create_engine

import betahat.storage
from betahat.storage.backup import copy_rows
from tests.operations.support import command as run_command
from tests.operations.support import listed, sql
from tests.server import Server, ok, problem

FIXTURES = Path(__file__).parent


def assert_holds(found, expected, path):
    """A later release may add fields, and may round differently."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{path} {name}")
    elif isinstance(expected, list):
        for item, value in zip(found, expected, strict=True):
            assert_holds(item, value, path)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-11), path
    else:
        assert found == expected, path


def copy_data(fixture, tmp_path):
    return shutil.copytree(FIXTURES / fixture / "data", tmp_path / "data")


def assert_gives_answers(server, fixture):
    exchanges = [json.loads(line) for line in (FIXTURES / fixture / "answers.jsonl").read_text().splitlines()]
    assert exchanges
    for exchange in exchanges:
        # Format 1 was served by a release that updated a superseded version without `branch`.
        route = exchange["route"].replace("@1/update", "@1/update?branch=true")
        response = server.request(exchange["method"], route, json=exchange["body"])
        assert_holds(ok(response, exchange["status"]), exchange["reply"], route)


@pytest.mark.parametrize("fixture", ["format_1", "format_1_upgraded", "format_2"])
def test_data_directory_gives_recorded_answers(tmp_path, fixture):
    with Server(copy_data(fixture, tmp_path)) as server:
        assert_gives_answers(server, fixture)


def test_postgresql_database_of_format_1_is_migrated(tmp_path, postgres):
    data_dir, url = copy_data("format_1_upgraded", tmp_path), postgres.new_database()
    engines = (
        create_engine(f"sqlite:///{data_dir}/betahat.sqlite"),
        create_engine(url.replace("://", "+psycopg://")),
    )
    settings = config.Config()
    settings.set_main_option("script_location", str(Path(betahat.storage.__file__).with_name("migrations")))
    with engines[0].begin() as source, engines[1].begin() as target:
        settings.attributes["connection"] = target
        command.upgrade(settings, "1")
        copy_rows(source, target)
    for engine in engines:
        engine.dispose()
    with Server(data_dir, database_url=url) as server:
        assert_gives_answers(server, "format_1_upgraded")


def test_upgrade_states_what_format_1_implied(tmp_path):
    data_dir = copy_data("format_1_upgraded", tmp_path)
    sql(data_dir, "UPDATE models SET checksum = checksum + 1 WHERE name = 'cased'")
    with Server(data_dir) as server:
        positive, imported, weighted = (
            ok(server.get(f"/v1/models/{name}")) for name in ("positive", "imported", "weighted")
        )
        assert (positive["source"], positive["spec"]["bounds"]) == (
            "fit",
            {"month=jan": [None, 3], "month": [0, None]},
        )
        assert (imported["source"], imported["certificate"]) == ("import", None)
        assert (weighted["spec"]["holdout"]["split"], weighted["cv"]["scale"]) == ("shuffle", "log")
        problem(server.get("/v1/models/cased"), 409, "damaged_model")

        records, blank_line = ({"dataset": dataset["id"]} for dataset in listed(server, "/v1/datasets"))
        assert server.fit(records, **positive["spec"])["coefficients"] == pytest.approx(
            positive["coefficients"]
        )
        assert [value is None for value in server.predict(positive, blank_line)["predictions"]] == [
            False,
            True,
            False,
        ]
        assert server.fit(blank_line, features=["zip"])["features"] == ["zip=10001"]


def test_backup_does_not_migrate_its_source(tmp_path):
    data_dir, archive = copy_data("format_1_upgraded", tmp_path), tmp_path / "backup.zip"
    assert run_command("backup", archive, "--data-dir", data_dir).returncode == 0
    assert sql(data_dir, "SELECT version_num FROM alembic_version") == [("1",)]
    assert zipfile.Path(archive, "format").read_text() == "1"
    assert run_command("restore", archive, "--data-dir", tmp_path / "restored").returncode == 0
    with Server(tmp_path / "restored") as server:
        assert_gives_answers(server, "format_1_upgraded")


def test_format_1_prediction_prefers_checksummed_parts(tmp_path):
    data_dir = copy_data("format_1_upgraded", tmp_path)
    (path,) = data_dir.glob("datasets/*/original")
    with Server(data_dir) as server:
        card, dataset = {"ref": "positive"}, {"dataset": path.parent.name}
        expected = server.predict(card, dataset)["predictions"][::2]
        for original in ("x,z,month,zip,y\n9,2,jan,1,3\n9,5,feb,1,4\n", 'x,z\n"1\\" a",2\n'):
            path.write_text(original)
            assert server.predict(card, dataset)["predictions"] == pytest.approx(expected)
