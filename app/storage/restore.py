"""Restoring a backup, where there is no data yet. Nothing in the archive is trusted."""

import re
import shutil
import zipfile
import zlib
from contextlib import ExitStack, closing
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import select

from ..errors import CannotStart, Unavailable, quote
from .backup import FORMAT_MEMBER, Contents, arrays_in, contents_of, copy_rows, staging
from .database import Database, check_format
from .files import ID_PATTERN, publish
from .folder import Folder
from .tables import JOIN_WRITERS, state

_PLAIN_NAME = r"[A-Za-z0-9][A-Za-z0-9.-]{0,63}"
_MEMBER = re.compile(rf"betahat\.sqlite|models/{ID_PATTERN}\.npz|datasets/{ID_PATTERN}/{_PLAIN_NAME}")


def restore(folder: Folder, url: SecretStr | None, file: Path) -> Contents:
    try:
        with zipfile.ZipFile(file) as archive:
            members = _members(archive)
            with closing(Database(folder, url)) as database, staging(folder) as stage:
                _check_empty(database, folder)
                _unpack(archive, members, stage)
                with closing(Database(stage)) as copy:
                    return _install(copy, stage, database, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise _refused(str(error)) from error


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    if FORMAT_MEMBER in archive.namelist():
        with archive.open(FORMAT_MEMBER) as stream:
            check_format(stream.read(9).decode(errors="replace"))
    if not {FORMAT_MEMBER, "betahat.sqlite"} <= set(archive.namelist()):
        raise _refused("It has no format number or no database")
    members = [member for member in archive.infolist() if member.filename != FORMAT_MEMBER]
    for member in members:
        if not _MEMBER.fullmatch(member.filename):
            raise _refused(f"It holds {quote(member.filename)}")
    return members


def _check_empty(database: Database, folder: Folder) -> None:
    with database.transaction() as connection:
        used = connection.scalar(select(state.c.revision))
    if used or any(folder.models.iterdir()) or any(folder.datasets.iterdir()):
        raise _occupied()


def _unpack(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], stage: Folder) -> None:
    """Every member becomes a plain file, no larger than it says, whatever else its entry claims."""
    stage.create()
    size = sum(member.file_size for member in members)
    if size > shutil.disk_usage(stage.root).free:
        raise CannotStart(f"The backup unpacks to {size:,} bytes, which the data folder's disk cannot hold.")
    for member in members:
        archive.extract(member, stage.root)


def _check_names(copy: Database, stage: Folder) -> None:
    """Rows name files too."""
    try:
        safe = all(re.fullmatch(ID_PATTERN, arrays_id) for arrays_id in arrays_in(copy))
    except (Unavailable, TypeError) as error:
        raise _refused("Its database cannot be read") from error
    if not safe:
        raise _refused("A model in it names a file outside the data folder")


def _install(copy: Database, stage: Folder, database: Database, folder: Folder) -> Contents:
    """The files go first, so that no model is ever without its arrays."""
    _check_names(copy, stage)
    contents = contents_of(copy, stage)
    with ExitStack() as undo:
        for draft in [*stage.models.iterdir(), *stage.datasets.iterdir()]:
            publish(draft, place := folder.root / draft.relative_to(stage.root))
            undo.callback(place.rename, draft)
        with copy.transaction() as source, database.transaction() as target:
            if target.scalar(JOIN_WRITERS.returning(state.c.revision)):
                raise _occupied()
            copy_rows(source, target)
        undo.pop_all()
    return contents


def _occupied() -> CannotStart:
    return CannotStart(
        "The data folder or the database has been used. Nothing was changed. Restore into empty ones."
    )


def _refused(cause: str) -> CannotStart:
    return CannotStart(f"The file is damaged, or is not a betahat backup. {cause}. Nothing was restored.")
