"""Checksums of stored datasets, and flushing on macOS."""

import errno
import fcntl
import os
from contextlib import closing

import numpy as np
import pytest

from betahat.storage.database import Database
from betahat.storage.files import flush
from betahat.storage.folder import Folder
from tests.operations.support import rows, upload
from tests.server import ok, problem

BODY = rows()
VALUE = BODY["X"][3][1]


@pytest.mark.parametrize(
    ("file_name", "content", "bit", "spec"),
    [
        ("0-0.arrow", np.float64(VALUE).tobytes(), 0x80, {}),
        ("original", repr(VALUE)[:5].encode(), 0x01, {"delimiter": ","}),
        ("manifest.json", b'"x1', 0x04, {}),
    ],
    ids=["sign bit", "original", "manifest"],
)
def test_flipped_bit_in_dataset_is_detected(own_server, file_name, content, bit, spec):
    dataset = ok(upload(own_server, BODY), 201)["id"]
    own_server.fit({"dataset": dataset}, **spec)
    path = own_server.data_dir / "datasets" / dataset / file_name
    stored = bytearray(path.read_bytes())
    stored[stored.index(content) + len(content) - 1] ^= bit
    path.write_bytes(stored)
    problem(own_server.try_fit({"dataset": dataset}, **spec), 409, "damaged_dataset")


def test_damaged_description_affects_only_its_dataset(own_server):
    damaged, intact = (ok(upload(own_server, BODY), 201)["id"] for _ in range(2))
    path = own_server.data_dir / "datasets" / damaged / "about.json"
    path.write_bytes(path.read_bytes().replace(b"columns", b"bolumns"))
    problem(own_server.get(f"/v1/datasets/{damaged}"), 409, "damaged_dataset")
    listed_ids = {dataset["id"] for dataset in ok(own_server.get("/v1/datasets"))["datasets"]}
    assert listed_ids & {damaged, intact} == {intact}


@pytest.mark.parametrize(("error_number", "expected"), [(None, ["full"]), (errno.ENOTSUP, ["full", "plain"])])
def test_flush_uses_full_fsync_where_it_exists(tmp_path, monkeypatch, error_number, expected):
    calls = []

    def record_fcntl(descriptor, command):
        calls.append("full" if command == 51 else command)
        if error_number:
            raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", record_fcntl)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
    flush(tmp_path)
    assert calls == expected


def test_sqlite_uses_full_fsync(tmp_path):
    with closing(Database(Folder(tmp_path))) as database, database.transaction() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
