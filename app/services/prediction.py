"""Predictions, with their intervals and contributions, and the response that carries them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Mask
from ..schemas.queries import PredictQuery
from ..schemas.replies import Notice
from ..tables.binding import Binding
from ..tables.encoder import BLOCK_CELLS
from ..tables.source import Source, split_table
from ..tables.table import Table
from ..tables.usable_rows import build_imputed_warnings
from .decoding import model_rows
from .documents import JSON, describe_scale, describe_warnings, per_target
from .intervals import Intervals, build_intervals
from .model import Model
from .payloads import Payload, build_json_payload, build_payload, check_response_size
from .predictor import check_finite
from .uploads import Upload
from .workspace import Workspace

PLAIN = PredictQuery.model_construct()
WARNINGS_HEADER = "Betahat-Warnings"
_SIZE_REMEDY = "Send fewer rows at a time."


@dataclass(slots=True)
class PredictionResult:
    # `predictions` and, if requested, `lower`, `upper` and `contributions`: rows first and targets last.
    arrays: dict[str, Floats]
    warnings: list[Notice]

    @property
    def warning_headers(self) -> dict[str, str] | None:
        """The codes of the warnings, for a response format that has no field for them."""
        return (
            {WARNINGS_HEADER: ", ".join(warning.code for warning in self.warnings)} if self.warnings else None
        )


def predict(
    workspace: Workspace, model: Model, source: Source, query: PredictQuery = PLAIN
) -> PredictionResult:
    """Predict one output row for each row of `source`."""
    encoder, encoding = model.predictor.encoder, model.predictor.encoding
    binding = encoder.bind(source.header, "predict")
    row_cells = len(encoding.targets) * (
        1 + 2 * bool(query.interval) + len(encoding.terms) * query.contributions
    )
    check_response_size(workspace, len(source) * row_cells, _SIZE_REMEDY)
    intervals = build_intervals(model, query, binding) if query.interval else None
    block_rows = max(BLOCK_CELLS // (row_cells + len(encoding.derived)), 1)

    parts, imputed, empty_count, row_count = [], dict[str, int](), 0, 0
    for table in source.tables():
        # The length of a location does not count the empty rows of its files.
        if (row_count := row_count + len(table)) > len(source):
            check_response_size(workspace, row_count * row_cells, _SIZE_REMEDY)
        for block in split_table(table, block_rows):
            is_empty = block.empty_rows() if table.has_empty_rows and encoder.fills is None else None
            filled = block if is_empty is None else block.take(np.flatnonzero(~is_empty))
            arrays, missing = _predict_table(model, binding, intervals, query.contributions, filled)
            if is_empty is not None:
                arrays = {name: _insert_nulls(values, is_empty) for name, values in arrays.items()}
                empty_count += len(block) - len(filled)
            if missing:
                imputed = Counter(imputed) + missing
            parts.append(arrays)

    warnings = build_imputed_warnings(imputed)
    if empty_count:
        message = f"{empty_count:,} of the {row_count:,} rows are empty, and their predictions are null."
        warnings.append(Notice(code="empty_rows", message=message))
    if skipped_count := source.header.leading_empty_count:
        message = f"Empty rows before the first row of data have no prediction: {skipped_count:,} skipped."
        warnings.append(Notice(code="leading_empty_rows", message=message))
    if len(parts) == 1:
        return PredictionResult(parts[0], warnings)
    return PredictionResult(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, warnings
    )


def answer(
    workspace: Workspace, upload: Upload, model: Model, query: PredictQuery, media_type: str
) -> Payload:
    encoding = model.predictor.encoding
    result = predict(workspace, model, model_rows(workspace, upload, encoding), query)
    if media_type != JSON:
        from ..tables.files.writing import serialize_table

        chunks = serialize_table(list(_list_columns(model, result.arrays)), media_type)
        return build_payload(workspace, chunks, media_type, result.warning_headers)
    document: dict[str, Any] = {"model": model.ref}
    for name, values in result.arrays.items():
        document[name] = per_target(values)
    if query.interval:
        document["interval_method"] = "t" if model.fitted.spec.is_least_squares else "conformal"
    if query.contributions:
        document["contributions"] = {
            "baseline": per_target(model.predictor.baseline).tolist(),
            "columns": encoding.terms,
            "values": document["contributions"],
            **describe_scale(encoding, "log"),
        }
    return build_json_payload(workspace, document | describe_warnings(result.warnings))


@np.errstate(over="ignore", invalid="ignore")
def _predict_table(
    model: Model, binding: Binding, intervals: Intervals | None, contributions: bool, table: Table
) -> tuple[dict[str, Floats], Counter[str] | None]:
    """Return the arrays of a `PredictionResult`, and the count of imputed values in each column."""
    predictor = model.predictor
    if predictor.encoding.na_values:
        table = table.blank(predictor.encoding.na_values)
    encoded = predictor.encoder.encode(table, binding)
    linear = predictor.linear(encoded)
    arrays = {"predictions": check_finite(predictor.in_target_units(linear), table)}
    if intervals:
        half_widths = intervals(encoded, table)
        arrays["lower"] = predictor.in_target_units(linear - half_widths)
        arrays["upper"] = predictor.in_target_units(linear + half_widths)
    if contributions:
        arrays["contributions"] = check_finite(predictor.contributions(encoded), table)
    return arrays, predictor.encoder.count_missing(binding, table) if encoded.has_missing else None


def _insert_nulls(values: Floats, is_empty: Mask) -> Floats:
    aligned = np.full((len(is_empty), *values.shape[1:]), np.nan)
    aligned[~is_empty] = values
    return aligned


def _list_columns(model: Model, arrays: dict[str, Floats]) -> Iterator[tuple[str, Floats]]:
    predictor = model.predictor
    for index, target in enumerate(targets := predictor.encoding.targets):
        suffix = "" if len(targets) == 1 else f":{target}"
        for name, values in arrays.items():
            if name != "contributions":
                yield name.removesuffix("s") + suffix, values[:, index]
                continue
            is_empty = np.isnan(arrays["predictions"][:, index])
            yield f"baseline{suffix}", np.where(is_empty, np.nan, predictor.baseline[index])
            for term, column in zip(predictor.encoding.terms, values[:, :, index].T, strict=True):
                yield f"contribution:{term}{suffix}", column
