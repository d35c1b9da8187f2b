"""How well a model predicts rows whose targets are known."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from ..arrays import Floats, dense
from ..schemas.replies import Notice
from ..tables.binding import Binding, Purpose
from ..tables.encoder import Encoder, Unseen
from ..tables.source import Source
from ..tables.table import Table
from ..tables.usable_rows import (
    build_dropped_warnings,
    build_imputed_warnings,
    weights_of,
    with_weight,
    without_gaps,
)
from .decoding import model_rows
from .documents import describe_scale, describe_warnings, to_json
from .model import Model
from .predictor import Predictor, check_finite
from .uploads import Upload
from .workspace import Workspace


@dataclass(frozen=True)
class Errors:
    """Weighted sums, with an entry per target."""

    count: int
    weight: float
    means: Floats
    spreads: Floats
    squares: Floats
    absolutes: Floats

    def merge(self, other: "Errors") -> "Errors":
        weight, step = self.weight + other.weight, other.means - self.means
        spreads = self.spreads + other.spreads + step**2 * self.weight * other.weight / weight
        means = self.means + step * other.weight / weight
        sums = (self.squares + other.squares, self.absolutes + other.absolutes)
        return Errors(self.count + other.count, weight, means, spreads, *sums)

    def scores(self) -> dict[str, Any]:
        mae = float(np.mean(self.absolutes / self.weight))
        return fit_scores(self.squares, self.spreads, self.weight) | {"mae": mae, "n_samples": self.count}


def fit_scores(squares: Floats, spreads: Floats, weight: float) -> dict[str, float]:
    r2 = 1 - squares / np.where(spreads > 0, spreads, np.nan)
    return {"r2": float(r2.mean()), "rmse": float(np.sqrt(squares / weight).mean())}


def labelled_rows(
    workspace: Workspace,
    upload: Upload,
    encoder: Encoder,
    purpose: Purpose,
    *,
    keep_row_numbers: bool = False,
) -> tuple[Source, Binding, list[Notice]]:
    """The rows that the model's training would have kept, with warnings of dropped and imputed values."""
    source = model_rows(workspace, upload, encoder.encoding, purpose, keep_row_numbers=keep_row_numbers)
    binding = encoder.bind(source.header, purpose)
    weighted = with_weight(source, binding.weight)
    source = without_gaps(weighted, encoder, binding)
    warnings = build_dropped_warnings(len(weighted), len(source))
    if encoder.fills is not None:
        warnings += build_imputed_warnings(source.reduce(partial(encoder.count_missing, binding), add))
    return source.with_room_for(len(encoder.encoding.derived)), binding, warnings


def measure(predictor: Predictor, source: Source, binding: Binding, unseen: Unseen = None) -> dict[str, Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = source.reduce(partial(_errors, predictor, binding, unseen), Errors.merge).scores()
    return scores | describe_scale(predictor.encoding, "original")


def answer(workspace: Workspace, upload: Upload, model: Model) -> bytes:
    predictor = model.predictor
    source, binding, warnings = labelled_rows(workspace, upload, predictor.encoder, "score")
    return to_json({"model": model.ref} | measure(predictor, source, binding) | describe_warnings(warnings))


def _errors(predictor: Predictor, binding: Binding, unseen: Unseen, table: Table) -> Errors:
    linear = predictor.linear(predictor.encoder.encode(table, binding, unseen))
    targets, weights = dense(table.numbers(binding.targets)), weights_of(table, binding.weight)
    residuals = targets - check_finite(predictor.in_target_units(linear), table)
    # Measured from one of its values, a constant target has no spread at all.
    shifted, weight = targets - targets[0], float(weights.sum())
    offset = weights @ shifted / weight
    spreads = weights @ (shifted - offset) ** 2
    return Errors(
        len(table), weight, targets[0] + offset, spreads, weights @ residuals**2, weights @ np.abs(residuals)
    )
