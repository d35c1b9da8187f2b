"""The fields of the form that predicts, filled in with a typical row."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from ..schemas.encoding import Category
from ..services.predictor import Predictor

MOST_FIELDS, MOST_OPTIONS = 300, 200


@dataclass(frozen=True)
class Input:
    name: str
    sort: Literal["number", "date", "level"]
    value: float | str | None
    options: list[str] | None = None


def inputs_of(predictor: Predictor) -> list[Input]:
    """Training means and commonest levels. There are none where a form would be too long to fill in."""
    encoding, encoder = predictor.encoding, predictor.encoder
    if len(encoding.inputs) > MOST_FIELDS:
        return []
    means = dict(zip(encoder.numeric_terms, predictor.means[encoder.numeric_features].tolist(), strict=True))
    fields = {
        name: _date(name, means.get(name)) if name in encoding.dates else _number(name, means.get(name))
        for name in encoder.numeric_inputs
    }
    for category, features in zip(encoding.categories, encoder.level_features, strict=True):
        fields[category.name] = _level(category, predictor.means[features].tolist())
    return [fields[name] for name in encoding.inputs]


def _number(name: str, mean: float | None) -> Input:
    if mean is None:
        return Input(name, "number", None)
    rounded = float(f"{mean:.3g}")
    return Input(name, "number", round(mean) if abs(mean) >= 100 or rounded.is_integer() else rounded)


def _date(name: str, days: float | None) -> Input:
    return Input(name, "date", None if days is None else str(date(1970, 1, 1) + timedelta(round(days))))


def _level(category: Category, shares: list[float]) -> Input:
    share_of = dict(zip(category.levels, shares, strict=True))
    if category.reference is not None:
        share_of[category.reference] = 1 - sum(shares)
    options = sorted(share_of) if len(share_of) <= MOST_OPTIONS else None
    return Input(category.name, "level", max(share_of, key=share_of.__getitem__, default=""), options)
