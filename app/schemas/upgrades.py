"""Upgrades of stored and exported documents from earlier formats."""

from typing import Any


def upgrade_card_v1_to_v2(
    card: dict[str, Any], category_names: list[str], has_summary: bool
) -> dict[str, Any]:
    """Return the card that describes the same model, with the same restrictions, in format 2."""
    spec = dict(card["spec"])
    if spec.get("positive") and category_names:
        # In format 1, `positive` also held the levels of every category.
        bounds = dict(spec.get("bounds") or {})
        for name in category_names:
            low, high = bounds.get(name, (None, None))
            bounds[name] = [max(low or 0.0, 0.0), high]
        spec["bounds"] = bounds
    if spec.get("holdout"):
        spec["holdout"] = spec["holdout"] | {"split": "shuffle"}
    upgraded = card | {"spec": spec, "source": "update" if card.get("parent") else "fit"}
    # Only an import can lack its summary. One that has it cannot be told from a fit.
    if not has_summary:
        upgraded |= {"source": "import", "certificate": None}
    if spec.get("target_transform"):
        upgraded["metrics"] = {
            name: scores and scores | {"scale": "original"} for name, scores in card["metrics"].items()
        }
        if card.get("cv"):
            upgraded["cv"] = card["cv"] | {"scale": "log"}
    return upgraded
