"""Jobs in the database, where every serving process can read and cancel them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, select

from .catalog import Request, made_by
from .database import Database
from .files import now
from .tables import JOB_IS_OPEN, JOIN_WRITERS, jobs

KEPT_DAYS = 30


@dataclass(frozen=True)
class JobRecord:
    id: str
    status: str
    progress: float
    result: str | None  # a ref
    error: bytes | None  # a problem, as JSON


class JobStore:
    def __init__(self, database: Database) -> None:
        self.database = database

    def open(self, job: str, owner: str, request: Request | None) -> str | None:
        """Returns the job that answers the request, if `job` need not run. One that failed is tried again."""
        row = {"id": job, "owner": owner, "status": "queued", "progress": 0, "created_at": now()}
        with self.database.transaction() as connection:
            if request is None:
                connection.execute(jobs.insert(), row)
                return None
            connection.execute(JOIN_WRITERS)
            made = made_by(connection, request)
            alive = JOB_IS_OPEN | (jobs.c.status == "succeeded")
            query = select(jobs.c.id, jobs.c.fingerprint).where(jobs.c.request_key == request.request_key)
            if earlier := connection.execute(query.where(alive)).first():
                request.check(earlier.fingerprint)
                return str(earlier.id)
            if made:
                row |= {"status": "succeeded", "progress": 1, "result": made.ref}
            connection.execute(jobs.insert(), row | asdict(request))
            return job if made else None

    def busy_owners(self) -> set[str]:
        with self.database.transaction() as connection:
            return set(connection.scalars(select(jobs.c.owner).where(JOB_IS_OPEN)))

    def get(self, job: str) -> JobRecord | None:
        query = select(jobs.c.id, jobs.c.status, jobs.c.progress, jobs.c.result, jobs.c.error)
        with self.database.transaction() as connection:
            row = connection.execute(query.where(jobs.c.id == job)).first()
        return None if row is None else JobRecord(*row)

    def report(self, owner: str, progress: Mapping[str, float]) -> set[str]:
        """Records the progress of running jobs. Returns those of the owner's jobs that are still open."""
        with self.database.transaction() as connection:
            for job, share in progress.items():
                running = jobs.update().where(jobs.c.id == job, JOB_IS_OPEN)
                connection.execute(running.values(status="running", progress=share))
            return set(connection.scalars(select(jobs.c.id).where(jobs.c.owner == owner, JOB_IS_OPEN)))

    def cancel(self, job: str) -> None:
        self._end(jobs.c.id == job, "cancelled", None)

    def fail(self, job: str, error: bytes) -> None:
        self._end(jobs.c.id == job, "failed", error)

    def fail_all(self, owner: str, error: bytes) -> None:
        self._end(jobs.c.owner == owner, "failed", error)

    def forget_old(self) -> None:
        oldest = (datetime.now(UTC) - timedelta(days=KEPT_DAYS)).isoformat()
        with self.database.transaction() as connection:
            connection.execute(jobs.delete().where(jobs.c.created_at < oldest, ~JOB_IS_OPEN))

    def _end(self, chosen: ColumnElement[bool], status: str, error: bytes | None) -> None:
        with self.database.transaction() as connection:
            connection.execute(jobs.update().where(chosen, JOB_IS_OPEN).values(status=status, error=error))
