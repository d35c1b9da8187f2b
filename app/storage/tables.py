"""The database's tables. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, Float, Integer, LargeBinary, MetaData, String, Table

FORMAT = "2"

metadata = MetaData()

# One row. Every change to models and aliases raises `revision` first, which puts the writers in line.
state = Table("state", metadata, Column("revision", BigInteger, nullable=False))

# A deleted version leaves its row, without `card`: its number stays taken, and other processes see it go.
models = Table(
    "models",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("created_at", String(32), nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("arrays_id", String(32), index=True),
    Column("request_key", String(255), unique=True, index=True),
    Column("fingerprint", String(64)),
    Column("card", LargeBinary),
    Column("formula", LargeBinary),
)

# A removed alias leaves its row too, without `version`.
aliases = Table(
    "aliases",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("alias", String(64), primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("version", Integer),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("owner", String(32), nullable=False),
    Column("status", String(16), nullable=False, index=True),
    Column("progress", Float, nullable=False),
    Column("created_at", String(32), nullable=False),
    Column("request_key", String(255), index=True),
    Column("fingerprint", String(64)),
    Column("result", String(80)),
    Column("error", LargeBinary),
)

JOB_IS_OPEN = jobs.c.status.in_(["queued", "running"])
# As a transaction's first statement, this puts it in line with the writers and changes nothing.
JOIN_WRITERS = state.update().values(revision=state.c.revision)
