"""Models and aliases in the database. Each method is one transaction."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, LargeBinary, bindparam, cast, func, null, select, union_all

from ..errors import Conflict, Invalid, NotFound, listing
from .database import Database
from .files import now
from .preconditions import Precondition
from .tables import JOB_IS_OPEN, aliases, jobs, models, state


@dataclass(frozen=True)
class Request:
    """An Idempotency-Key, with a digest of the request that it came with."""

    request_key: str
    fingerprint: str

    def check(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise Invalid(
                "idempotency_key_reused",
                "This Idempotency-Key came with a different request before. Use a new key.",
            )


class ParentChangedError(Exception):
    """The parent of an update was deleted or superseded before the commit."""


@dataclass(frozen=True)
class CommitOptions:
    """The conditions under which a version is added, and the job that succeeds with it."""

    request: Request | None
    # Evaluated against the newest version of the name. For an update, the parent stands in for it.
    precondition: Precondition
    job: str | None = None
    parent_version: int | None = None
    # The parent must exist, but need not be the newest version.
    branch: bool = False


@dataclass(frozen=True)
class Change:
    """A version or, with `alias`, an alias. What is gone has no `card`, or no `version`."""

    revision: int
    name: str
    version: int | None
    alias: str | None
    created_at: str
    checksum: int
    arrays_id: str | None
    card: bytes | None
    formula: bytes

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"


_LIVE = models.c.card.is_not(None)
# SQLite lets a damaged row hold any type. As bytes, it fails its checksum and not the reading of all rows.
_DOCUMENT = [
    *models.c["created_at", "checksum", "arrays_id"],
    cast(models.c.card, LargeBinary),
    cast(func.coalesce(models.c.formula, b""), LargeBinary),
]
_VERSIONS = select(*models.c["revision", "name", "version"], null(), *_DOCUMENT)
# One statement, so that models and aliases are seen as of one moment.
_CHANGES = union_all(
    _VERSIONS.where(models.c.revision > bindparam("seen")),
    select(*aliases.c["revision", "name", "version", "alias"], *[null()] * len(_DOCUMENT)).where(
        aliases.c.revision > bindparam("seen")
    ),
)
_NEXT_REVISION = state.update().values(revision=state.c.revision + 1).returning(state.c.revision)
_LAST_VERSION = select(func.max(models.c.version)).where(models.c.name == bindparam("name"))
_LIVE_VERSIONS = select(models.c.version).where(models.c.name == bindparam("name"), _LIVE)
_NEWEST_VERSION = _LIVE_VERSIONS.order_by(models.c.version.desc()).limit(1)
_LIVE_VERSION = _LIVE_VERSIONS.where(models.c.version == bindparam("version"))


def checksum(card: bytes, formula: bytes) -> int:
    return zlib.crc32(formula, zlib.crc32(card))


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database

    def changes(self, seen: int) -> list[Change]:
        with self.database.transaction() as connection:
            return [Change(*row) for row in connection.execute(_CHANGES, {"seen": seen})]

    def answered(self, request: Request) -> Change | None:
        """The version that this request has made before."""
        with self.database.transaction() as connection:
            return made_by(connection, request)

    def add(
        self, name: str, card: bytes, formula: bytes, arrays_id: str | None, options: CommitOptions
    ) -> Change:
        """Returns the new version. A job succeeds in the same step, or else nothing is added."""
        request, job = options.request, options.job
        with self._change() as (connection, revision):
            made = made_by(connection, request) if request else None
            if made is None:
                _check_commit(connection, name, options)
                version = (connection.scalar(_LAST_VERSION, {"name": name}) or 0) + 1
                made = Change(
                    revision, name, version, None, now(), checksum(card, formula), arrays_id, card, formula
                )
                row = {column: value for column, value in vars(made).items() if column in models.c}
                connection.execute(models.insert(), row | (asdict(request) if request else {}))
            if job is not None:
                finish = jobs.update().where(jobs.c.id == job, JOB_IS_OPEN)
                finish = finish.values(status="succeeded", progress=1, result=made.ref)
                if not connection.execute(finish).rowcount:
                    raise Conflict("cancelled", "The job was cancelled.")
            return made

    def delete(
        self,
        name: str,
        version: int | None,
        delete_all: bool,
        precondition: Precondition,
        before_commit: Callable[[list[str]], object],
    ) -> None:
        """Delete `version` or, if that is None, the versions that the name has within this transaction.

        `before_commit` receives the ids of their array files.
        """
        selected, pointing = (models.c.name == name) & _LIVE, aliases.c.name == name
        if version is not None:
            selected &= models.c.version == version
            pointing &= aliases.c.version == version
        pointing &= aliases.c.version.is_not(None)
        with self._change() as (connection, revision):
            rows = connection.execute(select(models.c.version, models.c.arrays_id).where(selected)).all()
            if not rows:
                raise NotFound("model_not_found", "The model has just been deleted.")
            newest = max(row.version for row in rows)
            precondition.check_version(name, newest)
            if len(rows) > 1 and not delete_all:
                raise Conflict(
                    "several_versions",
                    f"{name} has several versions. Delete one, as {name}@{newest}, or all with ?all=true.",
                )
            alias_names = connection.scalars(select(aliases.c.alias).where(pointing)).all()
            if alias_names and not delete_all:
                raise build_aliased_error(alias_names)
            before_commit([row.arrays_id for row in rows if row.arrays_id])
            connection.execute(aliases.update().where(pointing).values(version=None, revision=revision))
            cleared = {"card": None, "formula": None, "arrays_id": None, "revision": revision}
            connection.execute(models.update().where(selected).values(cleared))

    def move_alias(
        self, name: str, alias: str, version: int | None, precondition: Precondition
    ) -> int | None:
        """Returns the version before. None removes the alias."""
        this = (aliases.c.name == name) & (aliases.c.alias == alias)
        with self._change() as (connection, revision):
            row = connection.execute(select(aliases.c.version).where(this)).first()
            previous: int | None = row.version if row else None
            if version is None and previous is None:
                raise NotFound("alias_not_found", f"The model {name} has no alias {alias}.")
            if version is not None and not _is_live(connection, name, version):
                raise NotFound("model_not_found", f"There is no version {name}@{version}.")
            precondition.check_version(f"the alias {name}@{alias}", previous, "alias_moved")
            change = aliases.update().where(this) if row else aliases.insert().values(name=name, alias=alias)
            connection.execute(change.values(version=version, revision=revision))
            return previous

    def without_model(self, arrays_ids: Sequence[str]) -> list[str]:
        with self.database.transaction() as connection:
            # On PostgreSQL this waits for a commit that is still under way.
            connection.execute(select(state).with_for_update())
            holder = select(models.c.name).where(models.c.arrays_id == bindparam("id"))
            return [name for name in arrays_ids if connection.scalar(holder, {"id": name}) is None]

    @contextmanager
    def _change(self) -> Iterator[tuple[Connection, int]]:
        with self.database.transaction() as connection:
            yield connection, connection.execute(_NEXT_REVISION).scalar_one()


def build_aliased_error(alias_names: Sequence[str]) -> Conflict:
    return Conflict("aliased", f"The version has the alias {listing(alias_names)}. Move or delete it first.")


def _check_commit(connection: Connection, name: str, options: CommitOptions) -> None:
    newest = connection.scalar(_NEWEST_VERSION, {"name": name})
    if options.parent_version is None:
        options.precondition.check_version(name, newest)
    elif newest != options.parent_version and not (
        options.branch and _is_live(connection, name, options.parent_version)
    ):
        raise ParentChangedError


def _is_live(connection: Connection, name: str, version: int) -> bool:
    return connection.scalar(_LIVE_VERSION, {"name": name, "version": version}) is not None


def made_by(connection: Connection, request: Request) -> Change | None:
    query = _VERSIONS.add_columns(models.c.fingerprint).where(models.c.request_key == request.request_key)
    row = connection.execute(query).first()
    if row is None:
        return None
    request.check(row.fingerprint)
    made = Change(*row[:-1])
    if made.card is None:
        raise Conflict(
            "model_deleted", f"This request made {made.ref}, since deleted. Use a new Idempotency-Key."
        )
    return made
