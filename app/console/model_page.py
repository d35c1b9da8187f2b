"""What a model's page shows."""

from heapq import nlargest
from typing import Any

from ..services.families import Family
from ..services.model import Model, target_place
from ..services.registry import Registry
from ..services.tasks.plots.obstacles import drawable
from .commands import curl_commands
from .inputs import inputs_of

ALIAS = "production"
MOST_VERSIONS, MOST_CHOICES = 30, 500


def model_values(model: Model, target: str | None, origin: str, with_key: bool) -> dict[str, Any]:
    card, inputs = model.fitted, inputs_of(model.predictor)
    target = card.targets[0] if target is None else target
    place = target_place(card.targets, target)
    coefficients = model.predictor.coefficients[place]
    choices = sorted(nlargest(MOST_CHOICES, range(len(coefficients)), key=lambda j: coefficients[j] != 0))
    has_residuals = card.spec.is_least_squares or card.cv or card.metrics.holdout
    return {
        "model": model,
        "card": card,
        "target": target,
        "target_place": place,
        "alpha": card.get_alpha(place),
        "l1_ratio": card.get_l1_ratio(place),
        "selected": int((coefficients != 0).sum()),
        "choices": [card.features[feature] for feature in choices],
        "plots": drawable(model),
        "inputs": inputs,
        "has_interval": bool(has_residuals and model.arrays_file),
        "commands": curl_commands(model, inputs, origin, with_key),
    }


def version_values(registry: Registry, family: Family) -> dict[str, Any]:
    """The newest versions, and any that has an alias."""
    shown = {*nlargest(MOST_VERSIONS, family.versions), *family.aliases.values()} & family.versions.keys()
    models = [family.versions[version] for version in sorted(shown, reverse=True)]
    return {
        "versions": [model.listed(registry.aliases_of(model)) for model in models],
        "older": len(family.versions) - len(models),
        "alias": ALIAS,
        "promoted": family.aliases.get(ALIAS),
    }
