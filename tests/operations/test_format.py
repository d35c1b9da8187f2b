from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import SecretStr
from sqlalchemy import inspect

from betahat.storage.database import Database
from betahat.storage.folder import Folder
from betahat.storage.tables import FORMAT, metadata
from tests.operations.support import command, contents, sql
from tests.server import free_port


def test_the_tables_are_what_the_migrations_make(tmp_path, new_database):
    url = new_database().get("database_url")
    with (
        closing(Database(Folder(tmp_path), url and SecretStr(url))) as database,
        database.transaction() as connection,
    ):
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert context.get_current_revision() == FORMAT
        assert compare_metadata(context, metadata) == []
        for name, table in metadata.tables.items():
            assert (
                inspect(connection).get_pk_constraint(name)["constrained_columns"]
                == table.primary_key.columns.keys()
            )


@pytest.mark.parametrize("arguments", [["serve"], ["serve", "--workers", "2"], ["backup", "{}/backup.zip"]])
def test_a_newer_format_is_refused_and_left_alone(tmp_path, arguments):
    folder = tmp_path / "data"
    Database(Folder(folder)).close()
    sql(folder, "UPDATE alembic_version SET version_num = ?", str(int(FORMAT) + 1))
    (folder / "datasets").rename(folder / "renamed in the newer format")
    before = contents(tmp_path)
    result = command(
        *(argument.format(tmp_path) for argument in arguments), data_dir=folder, port=free_port()
    )
    assert result.returncode == 1
    assert result.stderr.startswith(f"betahat: The data has format {int(FORMAT) + 1}")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("address", ["127.0.0.1:port", "127.0.0.1:{}"])
def test_a_wrong_database_url_is_refused_without_its_password(tmp_path, address):
    url = f"postgresql://user:hush-hush@{address.format(free_port())}/name"
    result = command("serve", data_dir=tmp_path, port=free_port(), database_url=url)
    assert (result.returncode, result.stderr[:9]) == (1, "betahat: ")
    assert "hush" not in result.stderr
