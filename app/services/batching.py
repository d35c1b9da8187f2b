"""Small requests to one model that came at the same moment, predicted as one table.

Most of the cost of a few rows is per table, and a row's prediction never depends on its batch.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import accumulate, chain, pairwise
from typing import Any

from ..errors import BetahatError
from ..schemas.base import parse
from ..schemas.bodies import RowsBody
from ..tables.json_body import LIFT_BYTES
from ..tables.json_rows import table_of
from ..tables.source import Source
from .documents import per_target, to_json
from .model import Model
from .prediction import predict
from .uploads import Upload
from .workspace import Workspace

_RECORDS, _MATRIX = {"records"}, {"X", "columns"}


def answer_together(workspace: Workspace, uploads: Sequence[Upload], model: Model) -> list[bytes | None]:
    """Plain predictions as JSON. None for a request that is to be answered by itself, as any wrong one is."""
    replies: list[bytes | None] = [None] * len(uploads)
    batches: dict[Hashable, dict[int, RowsBody]] = defaultdict(dict)
    for place, upload in enumerate(uploads):
        try:
            if upload.size < LIFT_BYTES:
                body = parse(RowsBody, upload.read(workspace.max_json_bytes))
                batches[_layout(body)][place] = body
        except BetahatError:
            continue
    batches.pop(None, None)
    for batch in batches.values():
        with suppress(BetahatError):
            for place, reply in zip(batch, _answer(workspace, list(batch.values()), model), strict=True):
                replies[place] = reply
    return replies


def _layout(body: RowsBody) -> Hashable:
    """The same for bodies whose rows can be stacked. A key that only others have must not pass for a gap."""
    given = body.model_fields_set
    if body.records and given == _RECORDS:
        layouts = set(map(tuple, body.records))
        return layouts.pop() if len(layouts) == 1 else None
    if body.X and isinstance(body.X, list) and given <= _MATRIX:
        return len(body.X[0]), None if body.columns is None else tuple(body.columns)
    return None


def _answer(workspace: Workspace, bodies: list[RowsBody], model: Model) -> Sequence[bytes | None]:
    field = "records" if bodies[0].records else "X"
    rows: list[Any] = [getattr(body, field) for body in bodies]
    table, _ = table_of(bodies[0].model_copy(update={field: list(chain.from_iterable(rows))}))
    result = predict(workspace, model, Source.of(table))
    if result.warnings:
        # A warning belongs only to the requests that caused it.
        return [None] * len(bodies)
    values = per_target(result.arrays["predictions"]).tolist()
    spans = pairwise(accumulate(map(len, rows), initial=0))
    return [to_json({"model": model.ref, "predictions": values[first:end]}) for first, end in spans]
