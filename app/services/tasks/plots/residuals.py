"""Residuals against fitted values."""

import numpy as np

from ....schemas.plots import PlotQuery
from .canvas import Canvas
from .labels import counted
from .subject import Subject

ROWS_PER_MEAN, MOST_MEANS = 40, 15


def draw_residuals(canvas: Canvas, subject: Subject, query: PlotQuery) -> None:
    card, theme, sample = subject.card, canvas.theme, subject.model.arrays("sample")
    fitted, residuals = sample["fitted"][:, subject.target], sample["residuals"][:, subject.target]
    rows = counted(len(fitted), "row")
    if card.parent:
        rows += " of the last update"
    elif len(fitted) < card.n_samples:
        rows = f"A sample of {len(fitted):,} of the {card.n_samples:,} rows"
    groups = min(len(fitted) // ROWS_PER_MEAN, MOST_MEANS)
    has_trend = groups > 2 and np.ptp(fitted) > 0
    hint = " The line is their local mean: a bend suggests a missing term, and a fan unequal variance."

    axes = canvas.start("Residuals", f"{rows}.{hint if has_trend else ''}")
    axes.set_xlabel(f"fitted {canvas.name(subject.response, 0.6)}")
    axes.set_ylabel("observed − fitted")
    axes.axhline(0, color=theme.muted, linewidth=1)
    opacity = float(np.clip(9 / np.sqrt(len(fitted)), 0.25, 0.9))
    axes.plot(fitted, residuals, "o", color=theme.main, alpha=opacity, markersize=5, markeredgewidth=0)
    if has_trend:
        parts = np.array_split(np.argsort(fitted), groups)
        means = np.array([(fitted[part].mean(), residuals[part].mean()) for part in parts])
        axes.plot(*means.T, color=theme.contrast, linewidth=2)
