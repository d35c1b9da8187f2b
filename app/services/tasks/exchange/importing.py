"""A JSON export, made a model again. Nothing in it is trusted."""

from typing import Any

import orjson

from ....errors import Invalid, Unreadable
from ....schemas.base import parse
from ....schemas.exchange import FORMAT_VERSION, Envelope, ImportBody, ImportForm
from ....schemas.replies import Fitted
from ....schemas.upgrades import upgrade_card_v1_to_v2
from ...model import Draft
from ...predictor import Predictor
from ...uploads import Upload
from ...workspace import Workspace
from ..objectives import objective_of
from ..training import save
from .agreement import check_card, check_formula, check_restrictions, check_spec, require
from .restoring import restore_model


def import_model(workspace: Workspace, upload: Upload) -> Draft:
    form = upload.form(ImportForm)
    body = _read(upload.read(workspace.max_json_bytes))
    card, formula = _upgrade_card(body), body.formula
    check_formula(formula)
    check_card(card, formula)
    check_spec(card, formula.encoding)
    predictor = Predictor(formula)
    objective = objective_of(card.spec, predictor.encoder, card.get_l1_ratio(0))
    check_restrictions(objective, predictor.coefficients)
    arrays = certificate = None
    if body.summary is not None:
        arrays, certificate = restore_model(body.summary, card, predictor, objective)
    card = card.model_copy(update={"source": "import", "certificate": certificate})
    return save(workspace, form.name or body.name, _document(card), formula, arrays)


def _upgrade_card(body: ImportBody) -> Fitted:
    if body.format_version > 1:
        return body.card
    categories = [category.name for category in body.formula.encoding.categories]
    document = upgrade_card_v1_to_v2(_document(body.card), categories, body.summary is not None)
    return parse(Fitted, orjson.dumps(document))


def _read(text: bytes) -> ImportBody:
    if not text.strip():
        raise Unreadable("invalid_json", "There is no model. Send a JSON export as the body, or as `file`.")
    try:
        body = parse(ImportBody, text)
    except Invalid:
        # The fields of another format say less than its name or its version.
        _check_version(parse(Envelope, text))
        raise
    _check_version(body)
    return body


def _check_version(envelope: Envelope) -> None:
    if envelope.format_version > FORMAT_VERSION:
        raise Invalid(
            "newer_format",
            f"The export has a newer format, and this server reads up to version {FORMAT_VERSION}. "
            "Upgrade it.",
        )


def _document(card: Fitted) -> dict[str, Any]:
    """`parent` and `origin` are refs on another server, which may name other models here."""
    document = card.model_dump(exclude_unset=True, exclude={"parent", "origin"}) | {
        "spec": card.spec.document()
    }
    try:
        orjson.dumps(document)
    except orjson.JSONEncodeError:
        require(False, "the card's whole numbers must fit in 64 bits")
    return document
