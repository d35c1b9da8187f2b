"""The connection to SQLite or PostgreSQL, brought to the present format."""

import asyncio
import errno
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import SecretStr
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url, text

from ..errors import CannotStart, Unavailable, disk_error
from ..schemas.upgrades import upgrade_card_v1_to_v2
from .folder import Folder
from .tables import FORMAT

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Database:
    def __init__(self, folder: Folder, url: SecretStr | None = None, *, upgrade: bool = True) -> None:
        """Without `upgrade`, data of an earlier format is left in that format."""
        folder.root.mkdir(0o700, parents=True, exist_ok=True)
        self.engine = _postgres(url.get_secret_value()) if url else _sqlite(folder.database)
        # Calls that wait for a stalled database must not take the threads that predictions use.
        self.threads = ThreadPoolExecutor(8, "betahat-database")
        try:
            with folder.lock():
                found = _read_format(self.engine)
                self.format = FORMAT if upgrade or found is None else found
                if found != self.format:
                    _migrate(self.engine)
        except BaseException as error:
            self.close()
            if isinstance(error, exc.DBAPIError):
                raise CannotStart(f"The database cannot be opened: {error.orig}") from error
            raise
        folder.create()

    async def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.wrap_future(self.threads.submit(function, *arguments))

    @contextmanager
    def transaction(self, *, snapshot: bool = False) -> Iterator[Connection]:
        """One that writes must begin with a write: SQLite cannot wait for the lock after a read.

        With `snapshot`, all its statements see one moment, as they always do on SQLite.
        """
        try:
            with self.engine.begin() as connection:
                if snapshot and self.engine.name == "postgresql":
                    connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            log.debug("The database failed: %s", getattr(error, "orig", error))
            if getattr(getattr(error, "orig", None), "sqlite_errorname", None) == "SQLITE_FULL":
                raise disk_error(OSError(errno.ENOSPC, "")) from error
            raise Unavailable(
                "database_unavailable", "The database does not answer, or cannot write. Try again shortly."
            ) from error

    def close(self) -> None:
        self.threads.shutdown()
        self.engine.dispose()


def _sqlite(path: Path) -> Engine:
    if not path.exists():
        path.touch(0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 20, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def make_durable(connection: Any, _record: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        # On macOS, a plain fsync leaves the data in the drive's cache. Elsewhere this has no effect.
        connection.execute("PRAGMA fullfsync = ON")

    # Python's own BEGIN would leave changes to the schema outside the transaction.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _postgres(url: str) -> Engine:
    if not url.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        raise CannotStart("BETAHAT_DATABASE_URL must start with postgresql://. Leave it unset for SQLite.")
    try:
        from .postgres import postgres_engine
    except ImportError as error:
        raise CannotStart("PostgreSQL needs the extra `postgres`: pip install '.[postgres]'") from error
    try:
        return postgres_engine(make_url(url))
    except (ValueError, exc.ArgumentError):
        # The library's message may quote the password.
        raise CannotStart("BETAHAT_DATABASE_URL is not like postgresql://USER:PASSWORD@HOST/NAME.") from None


def check_format(found: str) -> None:
    if not (found.isdecimal() and int(found) <= int(FORMAT)):
        raise CannotStart(
            f"The data has format {found}, and this release reads formats up to {FORMAT}. Nothing was "
            "changed. Upgrade betahat."
        )


def _read_format(engine: Engine) -> str | None:
    """Return the format of the stored data, or None for an empty database."""
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found = str(connection.scalar(text("SELECT version_num FROM alembic_version")))
    check_format(found)
    return found


def _migrate(engine: Engine) -> None:
    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option(
        "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
    )
    # Alembic loads migrations by path, outside the package, so they cannot import from it.
    settings.attributes["upgrade_card_v1_to_v2"] = upgrade_card_v1_to_v2
    with engine.begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, FORMAT)
