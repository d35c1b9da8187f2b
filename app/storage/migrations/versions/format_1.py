"""Format 1: models, aliases and jobs."""

from alembic import op
from sqlalchemy import BigInteger, Column, Float, Integer, LargeBinary, String

revision = "1"
down_revision = None


def upgrade() -> None:
    state = op.create_table("state", Column("revision", BigInteger, nullable=False))
    op.bulk_insert(state, [{"revision": 0}])
    op.create_table(
        "models",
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
    op.create_table(
        "aliases",
        Column("name", String(64), primary_key=True),
        Column("alias", String(64), primary_key=True),
        Column("revision", BigInteger, nullable=False, index=True),
        Column("version", Integer),
    )
    op.create_table(
        "jobs",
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
