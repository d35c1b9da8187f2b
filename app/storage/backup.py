"""A backup: one zip archive, taken while servers run, without holding up any of them.

format              the format's number, as text
betahat.sqlite      models and aliases, also where they came from PostgreSQL
models/ID.npz       as in the data folder
datasets/ID/FILE
"""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Connection, Table, select, text

from ..errors import CannotStart
from .database import Database
from .files import new_id, publish
from .folder import Folder, Owner
from .tables import aliases, models, state

FORMAT_MEMBER = "format"
_SET_FORMAT = text("UPDATE alembic_version SET version_num = :format")


@dataclass(frozen=True)
class Contents:
    versions: int
    datasets: int
    # Versions whose file of arrays was missing from the data folder.
    incomplete: list[str]


def back_up(folder: Folder, url: SecretStr | None, file: Path) -> Contents:
    if not (folder.models if url else folder.database).exists():
        raise CannotStart(f"{folder.root} is not a data folder. Set --data-dir or BETAHAT_DATA_DIR.")
    with closing(Database(folder, url, upgrade=False)) as database, staging(folder) as stage:
        with closing(Database(stage)) as copy:
            _copy_models(database, folder, copy, stage)
            for dataset in folder.datasets.iterdir():
                _pin_dataset(dataset, stage.datasets / dataset.name)
            contents = contents_of(copy, stage)
            # All formats have the same tables, so the copy differs only in this label.
            with copy.transaction() as connection:
                connection.execute(_SET_FORMAT, {"format": database.format})
        _write(stage, database.format, file)
    return contents


@contextmanager
def staging(folder: Folder) -> Iterator[Folder]:
    """A data folder within the scratch space, which a server clears up if this process dies."""
    with closing(Owner(folder)) as owner:
        stage = Folder(owner.scratch / "stage")
        try:
            yield stage
        finally:
            shutil.rmtree(stage.root, ignore_errors=True)


def copy_rows(source: Connection, target: Connection, seen: int = 0) -> int:
    """Copies what has changed since a revision, and returns the present one."""
    revision: int = source.execute(select(state.c.revision)).scalar_one()
    for table in (models, aliases):
        changed = select(table).where(table.c.revision > seen).execution_options(yield_per=100)
        for row in source.execute(changed).mappings():
            _replace(target, table, dict(row))
    target.execute(state.update().values(revision=revision))
    return revision


def arrays_in(database: Database) -> dict[str, str]:
    """The ref of the version that each file of arrays belongs to."""
    query = select(*models.c["arrays_id", "name", "version"]).where(models.c.arrays_id.is_not(None))
    with database.transaction() as connection:
        return {row.arrays_id: f"{row.name}@{row.version}" for row in connection.execute(query)}


def contents_of(database: Database, folder: Folder) -> Contents:
    with database.transaction() as connection:
        versions = len(connection.execute(select(models.c.version).where(models.c.card.is_not(None))).all())
    incomplete = [
        ref for arrays_id, ref in arrays_in(database).items() if not folder.arrays(arrays_id).exists()
    ]
    return Contents(versions, len(list(folder.datasets.iterdir())), incomplete)


def _replace(connection: Connection, table: Table, row: dict[str, Any]) -> None:
    connection.execute(table.delete().where(*(column == row[column.name] for column in table.primary_key)))
    connection.execute(table.insert(), row)


def _copy_models(database: Database, folder: Folder, copy: Database, stage: Folder) -> None:
    """A file that is gone was deleted after the snapshot, so the snapshot moves on until none is.

    One that a later snapshot still names is not deleted but lost.
    """
    seen, tried = 0, set[str]()
    while True:
        with copy.transaction() as target, database.transaction(snapshot=True) as source:
            seen = copy_rows(source, target, seen)
        needed = arrays_in(copy).keys()
        if all([_pin(folder.arrays(name), stage.arrays(name)) for name in needed - tried]):  # noqa: C419
            break
        tried.update(needed)
    for name in tried - needed:
        stage.arrays(name).unlink(missing_ok=True)


def _pin_dataset(dataset: Path, place: Path) -> None:
    """A dataset is renamed before any of its files goes, so one that is still there was linked whole."""
    place.mkdir()
    for file in dataset.glob("*"):
        _pin(file, place / file.name)
    if not dataset.is_dir():
        shutil.rmtree(place)


def _pin(file: Path, place: Path) -> bool:
    """Stored files never change, so a hard link is a copy that no delete can touch."""
    try:
        try:
            os.link(file, place)
        except OSError:
            shutil.copyfile(file, place)
    except FileNotFoundError:
        return False
    return True


def _write(stage: Folder, data_format: str, file: Path) -> None:
    draft = file.with_name(f".{file.name}.{new_id()}")
    try:
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
            archive.writestr(FORMAT_MEMBER, data_format)
            for path in [
                stage.database,
                *sorted(stage.models.iterdir()),
                *sorted(stage.datasets.glob("*/*")),
            ]:
                archive.write(path, path.relative_to(stage.root))
        publish(draft, file)
    finally:
        draft.unlink(missing_ok=True)
