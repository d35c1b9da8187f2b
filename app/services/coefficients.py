"""The coefficients of a model, without the rest of its card."""

from .documents import describe_scale
from .model import Model
from .payloads import Payload, build_json_payload
from .workspace import Workspace


def describe_coefficients(workspace: Workspace, model: Model) -> Payload:
    card = model.fitted
    document = {
        "model": model.ref,
        "features": card.features,
        "intercept": card.intercept,
        "coefficients": card.coefficients,
    }
    return build_json_payload(workspace, document | describe_scale(card.spec, "log"))
