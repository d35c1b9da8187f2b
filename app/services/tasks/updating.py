"""Adding rows to a fitted model."""

from dataclasses import dataclass
from pathlib import Path

import orjson

from ...regression import fit as regression
from ...regression.archive import pack_summary, unpack_summary
from ...regression.problem import Objective
from ...regression.rows import Block, collect
from ...regression.summary import KeptRows, Summary
from ...schemas.replies import Notice
from ...storage.files import read_arrays, write_arrays
from ..documents import to_json
from ..model import Draft, Model
from ..scoring import labelled_rows
from ..uploads import Upload
from ..workspace import Workspace
from .blocks import rows_of
from .cards import card_of, formula_of
from .objectives import objective_of
from .training import PLOT_ROWS, arrays_of, compute_fit_scores, compute_plot_sample, sample_rows, save

BATCH_ARRAYS_FILE, BATCH_WARNINGS_FILE = "batch.npz", "batch.json"


@dataclass(frozen=True)
class _Batch:
    """The posted rows, reduced to what a merge needs."""

    summary: Summary
    sample: Block
    warnings: list[Notice]


def update_model(workspace: Workspace, upload: Upload, parent: Model) -> Draft:
    """Merge the posted rows into `parent`.

    The task runs again, in the same directory, if another update commits first. Updates keep the encoding,
    so the batch of the first run is valid for the new parent, and the upload is read only once.
    """
    summary, card, encoder = unpack_summary(parent.arrays("summary")), parent.fitted, parent.predictor.encoder
    spec = card.pin_penalty()
    objective, directory = objective_of(spec, encoder), workspace.own_folder()
    if (directory / BATCH_ARRAYS_FILE).exists():
        batch = _load_batch(directory)
    else:
        batch = _summarize_upload(workspace, upload, parent, summary, objective)
        _save_batch(batch, directory)

    fit = regression.update(
        summary, batch.summary, objective, card.alpha or 0.0, spec.budget, spec.target_l1_ratios
    )
    # The errors of earlier rows are known only on the scale of the fit.
    metrics = {
        "train": {"r2": None, "rmse": None, "scale": "original"}
        if spec.target_transform
        else compute_fit_scores(fit)
    }
    arrays = arrays_of(fit) | {"sample": compute_plot_sample(fit, batch.sample)}
    lineage = {"parent": parent.ref, "origin": parent.origin}
    document = {"source": "update"} | card_of(fit, spec, encoder, metrics, batch.warnings) | lineage
    return save(workspace, parent.name, document, formula_of(fit, encoder), arrays)


def _summarize_upload(
    workspace: Workspace, upload: Upload, parent: Model, summary: Summary, objective: Objective
) -> _Batch:
    encoder = parent.predictor.encoder
    workspace.progress.phase(0.5)
    source, binding, warnings = labelled_rows(workspace, upload, encoder, "train")
    workspace.progress.phase(0.95)
    return _Batch(
        regression.summarize_batch(summary, rows_of(source, encoder, binding), objective),
        collect(rows_of(sample_rows(source, PLOT_ROWS), encoder, binding)),
        warnings,
    )


def _save_batch(batch: _Batch, directory: Path) -> None:
    arrays = {"summary": pack_summary(batch.summary), "sample": pack_summary(KeptRows(batch.sample))}
    write_arrays(directory / BATCH_ARRAYS_FILE, arrays)
    (directory / BATCH_WARNINGS_FILE).write_bytes(to_json([each.model_dump() for each in batch.warnings]))


def _load_batch(directory: Path) -> _Batch:
    summary, sample = (
        unpack_summary(read_arrays(directory / BATCH_ARRAYS_FILE, group)) for group in ("summary", "sample")
    )
    assert isinstance(sample, KeptRows)
    warnings = orjson.loads((directory / BATCH_WARNINGS_FILE).read_bytes())
    return _Batch(summary, sample.block, [Notice(**each) for each in warnings])
