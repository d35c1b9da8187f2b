import stat
import zipfile

import pytest

from betahat.storage import backup
from betahat.storage.folder import Folder
from tests.operations.support import (
    all_refs,
    arrays_file,
    command,
    meanwhile,
    point,
    rows,
    sql,
    upload,
)
from tests.operations.traffic import Writer, check_whole
from tests.server import Server, ok, wait_for

AN_ID = "0" * 28


def succeeds(*arguments, **settings):
    result = command(*arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result


def refusal(*arguments, **settings):
    result = command(*arguments, **settings)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def members(own_server, tmp_path_factory):
    """Those of a small backup, by name."""
    own_server.fit(rows(), "saved")
    ok(upload(own_server, rows()), 201)
    file = tmp_path_factory.mktemp("backup") / "backup.zip"
    succeeds("backup", file, "--data-dir", own_server.data_dir)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(folder, members):
    with zipfile.ZipFile(folder / "backup.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "backup.zip"


def stored_files(folder):
    return [path for place in ("models", "datasets", "scratch") for path in folder.glob(f"{place}/*")]


def test_a_backup_of_a_busy_server_restores_everything(tmp_path, new_database):
    file, source, target = tmp_path / "backup.zip", new_database(), new_database()
    repeated = {"json": rows() | {"name": "kept"}, "headers": {"Idempotency-Key": "first"}}
    with Server(tmp_path / "old", **source) as server:
        ok(server.post("/v1/models", **repeated), 201)
        for seed in (2, 3):
            server.fit(rows(seed), "kept")
        server.delete("/v1/models/kept@3")
        ok(point(server, "kept", "live", 1))
        dataset = upload(server, rows()).headers["location"]
        routes = [dataset, *(f"/v1/models/kept{tail}" for tail in ("", "@live", "@2/summary", "/versions"))]
        before = [ok(server.get(route)) for route in routes]
        writers = [Writer(server, name, most=3) for name in "ab"]
        with meanwhile(*(writer.step for writer in writers)):
            wait_for(lambda: all(writer.deleted for writer in writers))
            assert succeeds("backup", file, data_dir=server.data_dir, **source).stderr == ""
        assert len(list((server.data_dir / "scratch").iterdir())) == 2
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    succeeds("restore", file, data_dir=tmp_path / "new", **target)
    with Server(tmp_path / "new", **target) as server:
        assert [ok(server.get(route)) for route in routes] == before
        check_whole(server)
        assert len(list((server.data_dir / "models").iterdir())) == len(all_refs(server))
        assert ok(server.post("/v1/models", **repeated), 201)["ref"] == "kept@1"
        assert server.fit(rows(), "kept")["version"] == 4
    assert "has been used" in refusal("restore", file, data_dir=tmp_path / "new", **target)


def test_deletes_just_after_the_snapshot(tmp_path, monkeypatch):
    with Server(tmp_path / "old") as server:
        doomed = [
            server.try_fit(rows(), "doomed").headers["location"],
            upload(server, rows()).headers["location"],
        ]
        pin = backup._pin

        def delete_and_pin(file, place):
            if doomed and ("datasets" in file.parts) == ("datasets" in doomed[0]):
                assert server.delete(doomed.pop(0)).status_code == 204
                server.fit(rows(), "later")
            return pin(file, place)

        monkeypatch.setattr(backup, "_pin", delete_and_pin)
        saved = backup.back_up(Folder(server.data_dir), None, tmp_path / "backup.zip")
    assert (saved.versions, saved.datasets, saved.incomplete, doomed) == (1, 0, [], [])


def test_a_lost_file_is_named_and_the_rest_is_saved(own_server, members, tmp_path):
    own_server.fit(rows(), "lost")
    arrays_file(own_server, "lost").unlink()
    result = succeeds("backup", tmp_path / "backup.zip", data_dir=own_server.data_dir)
    assert "2 model versions" in result.stdout
    assert "lost@1" in result.stderr


def test_a_backup_from_sqlite_restores_into_postgres(members, postgres, tmp_path):
    url = postgres.new_database()
    succeeds("restore", zipped(tmp_path, members), data_dir=tmp_path / "new", database_url=url)
    with Server(tmp_path / "new", database_url=url) as server:
        assert all_refs(server) == ["saved@1"]
        check_whole(server)
    assert "has been used" in refusal(
        "restore", tmp_path / "backup.zip", data_dir=tmp_path / "b", database_url=url
    )


def test_no_backup_is_made_of_nothing(tmp_path):
    assert "not a data folder" in refusal("backup", tmp_path / "backup.zip", data_dir=tmp_path / "typo")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["../escape", "{}/escape", f"datasets/{AN_ID}/../../../escape", "api_key"])
def test_a_member_with_a_strange_path_is_refused(members, tmp_path, name):
    file = zipped(tmp_path, members | {name.format(tmp_path): b"content"})
    assert "not a betahat backup" in refusal("restore", file, data_dir=tmp_path / "new")
    assert list(tmp_path.iterdir()) == [file]


def test_a_member_that_is_a_link_becomes_a_plain_file(members, tmp_path):
    link = zipfile.ZipInfo(f"models/{AN_ID}.npz")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    succeeds("restore", zipped(tmp_path, members | {link: str(tmp_path)}), data_dir=tmp_path / "new")
    assert stat.S_ISREG((tmp_path / "new" / link.filename).lstat().st_mode)


def test_a_row_with_a_strange_path_is_refused(members, tmp_path):
    (database := tmp_path / "betahat.sqlite").write_bytes(members["betahat.sqlite"])
    sql(tmp_path, "UPDATE models SET arrays_id = '../../escape'")
    file = zipped(tmp_path, members | {"betahat.sqlite": database.read_bytes()})
    assert "outside the data folder" in refusal("restore", file, data_dir=tmp_path / "new")
    assert stored_files(tmp_path / "new") == []


def test_a_newer_backup_is_refused(members, tmp_path):
    file = zipped(tmp_path, members | {"format": b"99", "novelty": b""})
    assert "has format 99" in refusal("restore", file, data_dir=tmp_path / "new")
    assert list(tmp_path.iterdir()) == [file]


def test_a_damaged_backup_leaves_room_for_a_whole_one(members, tmp_path):
    file = zipped(tmp_path, members)
    whole = file.read_bytes()
    for damaged in (whole[:-100], whole.replace(b'"n_rows":30', b'"n_rows":31')):
        file.write_bytes(damaged)
        assert "damaged" in refusal("restore", file, data_dir=tmp_path / "new")
        assert stored_files(tmp_path / "new") == []
    file.write_bytes(whole)
    assert "1 model versions and 1 datasets" in succeeds("restore", file, data_dir=tmp_path / "new").stdout
