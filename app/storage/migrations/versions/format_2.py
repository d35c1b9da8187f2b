"""Format 2: cards gain `source`, and their specs state the restrictions that format 1 implied."""

import zlib

import orjson
from alembic import context, op
from sqlalchemy import LargeBinary, cast, column, select, table

revision = "2"
down_revision = "1"

_MODELS = table(
    "models",
    *map(column, ("name", "version", "checksum", "arrays_id")),
    column("card", LargeBinary),
    column("formula", LargeBinary),
)


def upgrade() -> None:
    connection, upgrade_card = op.get_bind(), context.config.attributes["upgrade_card_v1_to_v2"]
    keys = connection.execute(
        select(_MODELS.c.name, _MODELS.c.version).where(_MODELS.c.card.is_not(None))
    ).all()
    for name, version in keys:
        selected = (_MODELS.c.name == name) & (_MODELS.c.version == version)
        documents = (cast(_MODELS.c.card, LargeBinary), cast(_MODELS.c.formula, LargeBinary))
        card, formula, checksum, arrays_id = connection.execute(
            select(*documents, _MODELS.c.checksum, _MODELS.c.arrays_id).where(selected)
        ).one()
        # A damaged row stays as it is, so that it is still reported as damaged.
        if formula is None or zlib.crc32(formula, zlib.crc32(card)) != checksum:
            continue
        categories = [category["name"] for category in orjson.loads(formula)["encoding"]["categories"]]
        card = orjson.dumps(upgrade_card(orjson.loads(card), categories, arrays_id is not None))
        checksum = zlib.crc32(formula, zlib.crc32(card))
        connection.execute(_MODELS.update().where(selected).values(card=card, checksum=checksum))
