"""Regularisation paths, of a stored model or of posted rows."""

from typing import Any

import numpy as np

from ...errors import Invalid
from ...regression.archive import unpack_summary
from ...regression.fit import summarise
from ...regression.paths import compute_path
from ...regression.summary import Summary
from ...schemas.queries import PathQuery
from ...schemas.spec import Spec
from ...tables.encoder import Encoder
from ..decoding import fit_request, training_rows
from ..documents import describe_scale
from ..model import Model, target_place
from ..payloads import Payload, build_json_payload
from ..uploads import Upload
from ..workspace import Workspace
from .objectives import objective_of
from .preparation import prepare
from .training import grid_of


def model_path(workspace: Workspace, model: Model, query: PathQuery) -> Payload:
    l1_ratio = model.fitted.get_l1_ratio(target_place(model.fitted.targets, query.target))
    spec = model.fitted.spec.model_copy(update={"l1_ratio": l1_ratio})
    return build_json_payload(
        workspace, _path(unpack_summary(model.arrays("summary")), spec, model.predictor.encoder, query)
    )


def posted_path(workspace: Workspace, upload: Upload, query: PathQuery) -> Payload:
    body = fit_request(workspace, upload)
    # Nothing chooses alpha here, so columns are scaled only if the spec says so, or says "cv".
    scaled = body.spec.alpha == "cv" if body.spec.standardize is None else body.spec.standardize
    spec = body.spec.filled().model_copy(update={"standardize": scaled})
    if spec.target is None and not upload.is_json:
        spec = spec.model_copy(update={"target": query.target})
    if isinstance(spec.l1_ratio, list):
        raise Invalid("invalid_field", "A path has one `l1_ratio`. Give a number, not a list.")
    prepared = prepare(training_rows(workspace, upload, body), spec, folded=False)
    return build_json_payload(workspace, _path(summarise(prepared.rows), spec, prepared.encoder, query))


def _path(summary: Summary, spec: Spec, encoder: Encoder, query: PathQuery) -> dict[str, Any]:
    alphas = spec.alphas if query.alphas is None else query.alphas
    if alphas == "knots" and not spec.has_knots:
        raise Invalid(
            "invalid_field", "Only a lasso without bounds or constraints has `knots`. Give a count."
        )
    target = target_place(encoder.encoding.targets, query.target)
    path = compute_path(summary, objective_of(spec, encoder), grid_of(alphas), target)
    names = encoder.encoding.features
    return vars(path) | {
        "features": [names[feature] for feature in path.features.tolist()],
        "coefficients": np.ascontiguousarray(path.coefficients) + 0.0,
        "events": [vars(event) | {"feature": names[event.feature]} for event in path.events],
        **describe_scale(encoder.encoding, "log"),
    }
