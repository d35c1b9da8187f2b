"""Connections to PostgreSQL that give up on a server which has stopped answering."""

from time import monotonic
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Engine, create_engine, event

Result = TypeVar("Result")
SILENCE_SECONDS = 10


class _Connection(psycopg.Connection[Any]):
    """The machine of a frozen server still acknowledges packets, so no timeout of TCP would notice it."""

    def wait(self, gen: PQGen[Result], *arguments: Any, **options: Any) -> Result:
        return super().wait(self._unless_silent(gen), *arguments, **options)

    def _unless_silent(self, steps: PQGen[Result]) -> PQGen[Result]:
        ready: Any = None
        heard = monotonic()
        while monotonic() - heard < SILENCE_SECONDS:
            try:
                awaited = steps.send(ready)
            except StopIteration as end:
                result: Result = end.value
                return result
            if ready := (yield awaited):
                heard = monotonic()
        self.pgconn.finish()
        raise psycopg.OperationalError(f"No answer in {SILENCE_SECONDS} seconds.")


def postgres_engine(url: URL) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, pool_timeout=5, hide_parameters=True
    )

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: dict[str, Any]) -> _Connection:
        options.setdefault("connect_timeout", 3)
        connection = _Connection.connect(*arguments, **options)
        # A replica that freezes in the middle of a change must not keep the others' writers in line.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s'")
        connection.commit()
        return connection

    return engine
