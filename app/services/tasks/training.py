"""Fitting a model."""

from functools import partial
from operator import add
from typing import Any, Literal

import numpy as np

from ...arrays import Floats
from ...regression import fit as regression
from ...regression.archive import pack_summary
from ...regression.cross_validation import Search
from ...regression.folds import make_folds
from ...regression.grids import Alphas
from ...regression.inference import uncertainty_of
from ...regression.rows import Block
from ...schemas.encoding import Formula
from ...schemas.spec import Spec
from ...storage.files import Arrays, write_arrays
from ...tables.binding import Binding
from ...tables.source import Source
from ...tables.table import Table
from ...tables.usable_rows import weights_of
from ..decoding import fit_request, training_rows
from ..documents import to_json
from ..model import ARRAYS_FILE, Draft
from ..payloads import check_response_size
from ..predictor import Predictor
from ..scoring import fit_scores, measure
from ..uploads import Upload
from ..workspace import Workspace
from .cards import card_of, formula_of
from .objectives import check_target_count, objective_of
from .preparation import Prepared, prepare

PLOT_ROWS, HELD_OUT_ROWS = 2_000, 20_000


def train(workspace: Workspace, upload: Upload) -> Draft:
    progress = workspace.progress
    progress.phase(0.4)
    body = fit_request(workspace, upload)
    source, spec = training_rows(workspace, upload, body), body.spec.filled()
    progress.phase(0.5)
    prepared = prepare(source, spec)
    encoder, binding, split = prepared.encoder, prepared.binding, prepared.split
    check_target_count(spec, len(binding.targets))
    check_response_size(workspace, encoder.width * len(binding.targets), "Fit fewer features or targets.")

    progress.phase(0.9)
    fit = regression.fit(
        prepared.rows,
        objective_of(spec, encoder),
        alpha=spec.alpha if isinstance(spec.alpha, float | list) else 0.0,
        l1_ratios=spec.target_l1_ratios,
        budget=spec.budget,
        search=_search(spec, prepared),
        layout=prepared.layout,
        progress=progress,
    )
    progress.phase(0.99)
    formula = formula_of(fit, encoder)
    predictor = Predictor(formula, encoder)
    metrics = {
        "train": measure(predictor, split.training, binding)
        if spec.target_transform
        else compute_fit_scores(fit)
    }
    arrays = arrays_of(fit)
    if fit.sample is not None:
        arrays["sample"] = compute_plot_sample(fit, fit.sample)
    if fit.choices:
        residuals = np.column_stack([choice.residuals for choice in fit.choices])
        arrays["held_out"] = {"residuals": residuals, "weights": fit.choices[0].weights}
    if split.holdout is not None:
        metrics["holdout"] = measure(predictor, split.holdout, binding, "average")
        if not spec.is_least_squares and not (spec.cv and spec.cv.keeps_rows_apart):
            arrays["held_out"] = _compute_holdout_residuals(predictor, split.holdout, binding)
    card = {"source": "fit"} | card_of(fit, spec, encoder, metrics, prepared.notices)
    return save(workspace, body.name, card, formula, arrays)


def arrays_of(fit: regression.Fit) -> dict[str, Arrays]:
    uncertainty = uncertainty_of(fit) if fit.objective.kind == "linear" else None
    return {
        "summary": pack_summary(fit.design.summary),
        "uncertainty": uncertainty.to_arrays() if uncertainty else {},
    }


def save(
    workspace: Workspace,
    name: str | None,
    card: dict[str, Any],
    formula: Formula,
    arrays: dict[str, Arrays] | None,
) -> Draft:
    if arrays is not None:
        write_arrays(workspace.own_folder() / ARRAYS_FILE, arrays)
    return Draft(name, to_json(card), formula.model_dump_json().encode(), arrays is not None)


def grid_of(alphas: int | list[float] | Literal["knots"]) -> Alphas:
    return tuple(alphas) if isinstance(alphas, list) else alphas


def _search(spec: Spec, prepared: Prepared) -> Search | None:
    if spec.cv is None:
        return None
    cv, split = spec.cv, prepared.split
    folds = make_folds(prepared.rows.count, cv.folds, cv.split, cv.seed, split.groups, split.time_ranks)
    alphas = (spec.alpha,) if isinstance(spec.alpha, float) else grid_of(spec.alphas)
    return Search(folds, alphas, tuple(spec.searched_l1_ratios), cv.rule)


def compute_fit_scores(fit: regression.Fit) -> dict[str, Any]:
    return fit_scores(fit.rss, fit.design.target_spreads, fit.design.weight)


def compute_plot_sample(fit: regression.Fit, sample: Block) -> Arrays:
    """Compute fitted values and residuals of up to `PLOT_ROWS` rows, on the scale of the fit."""
    fitted = sample.x[:, : fit.design.width] @ fit.coefficients.T + fit.intercepts
    rows = np.linspace(0, len(fitted) - 1, min(len(fitted), PLOT_ROWS)).astype(int)
    return {"fitted": fitted[rows], "residuals": (sample.y - fitted)[rows]}


def sample_rows(source: Source, max_rows: int) -> Source:
    row_count = len(source)
    selected = np.zeros(row_count, bool)
    generator = np.random.default_rng(0)
    selected[generator.choice(row_count, min(max_rows, row_count), replace=False, shuffle=False)] = True
    return source.select(selected)


def _compute_holdout_residuals(predictor: Predictor, holdout: Source, binding: Binding) -> Arrays:
    parts = sample_rows(holdout, HELD_OUT_ROWS).reduce(partial(_compute_residuals, predictor, binding), add)
    residuals, weights = map(np.concatenate, zip(*parts, strict=True))
    return {"residuals": residuals, "weights": weights}


def _compute_residuals(predictor: Predictor, binding: Binding, table: Table) -> list[tuple[Floats, Floats]]:
    fitted = predictor.linear(predictor.encoder.encode(table, binding, "average"))
    return [(predictor.encoder.targets(table, binding) - fitted, weights_of(table, binding.weight))]
