"""The summary table, the diagnostics of collinearity, and residuals."""

from operator import add

import numpy as np

from ...arrays import Floats, Indices
from ...errors import Invalid
from ...regression.archive import unpack_summary
from ...regression.diagnostics import diagnose
from ...regression.fingerprint import are_training_rows
from ...regression.inference import coefficient_table, influence
from ...regression.rows import Rows
from ...schemas.queries import SummaryQuery, TargetQuery
from ...tables.source import Source
from ...tables.table import Table
from ..documents import JSON, describe_scale
from ..model import Model, target_place
from ..payloads import Payload, build_json_payload, build_payload, check_response_size
from ..scoring import labelled_rows
from ..uploads import Upload
from ..workspace import Workspace
from .blocks import rows_of
from .row_split import split_rows
from .summary_text import summary_text

_PER_TERM = ("estimate", "se", "t", "p", "lower", "upper")


def summary(
    workspace: Workspace, upload: Upload | None, model: Model, query: SummaryQuery, media_type: str
) -> Payload:
    uncertainty, card = model.uncertainty, model.fitted
    target = target_place(card.targets, query.target)
    rows = None if upload is None else _training_rows(workspace, upload, model)[1]
    table = vars(
        coefficient_table(
            uncertainty,
            lambda: unpack_summary(model.arrays("summary")),
            *_line(model, target),
            target,
            query.level,
            query.covariance,
            rows,
        )
    )
    names = ["intercept"] * card.spec.fit_intercept + card.features
    columns = zip(names, *(table[name].tolist() for name in _PER_TERM), strict=True)
    document = {
        "model": model.ref,
        "target": card.targets[target],
        "covariance": query.covariance,
        "level": query.level,
        "n_samples": card.n_samples,
        "fit_intercept": card.spec.fit_intercept,
        "terms": [dict(zip(("name", *_PER_TERM), term, strict=True)) for term in columns],
    } | {name: value for name, value in table.items() if name not in _PER_TERM}
    document |= describe_scale(model.predictor.encoding, "log")
    if media_type == JSON:
        return build_json_payload(workspace, document)
    return build_payload(workspace, [summary_text(document).encode()], media_type)


def diagnostics(workspace: Workspace, model: Model) -> Payload:
    names = model.fitted.features
    found = diagnose(unpack_summary(model.arrays("summary")), model.fitted.spec.fit_intercept)
    named = {
        "aliased": [[names[feature] for feature in group] for group in found.aliased],
        "constant": [names[feature] for feature in found.constant],
    }
    return build_json_payload(workspace, {"model": model.ref, "features": names} | vars(found) | named)


def residuals(workspace: Workspace, upload: Upload, model: Model, query: TargetQuery) -> Payload:
    check_response_size(workspace, model.fitted.n_samples, "Use `predict` on fewer rows at a time.")
    target = target_place(model.fitted.targets, query.target)
    source, rows = _training_rows(workspace, upload, model)
    has_uncertainty = model.fitted.spec.is_least_squares and model.arrays("uncertainty")
    uncertainty = model.uncertainty if has_uncertainty else None
    found = influence(uncertainty, *_line(model, target), target, rows)
    document = {"model": model.ref, "rows": np.concatenate(source.reduce(_row_numbers, add))} | vars(found)
    return build_json_payload(workspace, document | describe_scale(model.predictor.encoding, "log"))


def _line(model: Model, target: int) -> tuple[Floats, float]:
    return model.predictor.coefficients[target], model.intercept(target)


def _row_numbers(table: Table) -> list[Indices]:
    return [np.asarray(table.row_numbers)]


def _training_rows(workspace: Workspace, upload: Upload, model: Model) -> tuple[Source, Rows]:
    """The posted rows, without those that the fit dropped or held out."""
    card, encoder = model.fitted, model.predictor.encoder
    stored = unpack_summary(model.arrays("summary"))
    source, binding, _ = labelled_rows(workspace, upload, encoder, "train", keep_row_numbers=True)
    if len(source) > card.n_samples:
        source = split_rows(source, card.spec).training
    if len(source) != card.n_samples:
        cause = f"there are {len(source):,}, and it had {card.n_samples:,}"
    elif not are_training_rows(stored, rows := rows_of(source, encoder, binding)):
        cause = "their values or weights differ"
    else:
        return source, rows
    raise Invalid(
        "not_training_rows",
        f"These are not the model's training rows: {cause}. Send the rows that it was fitted to.",
    )
