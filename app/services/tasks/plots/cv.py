"""The cross-validated error at each alpha."""

import numpy as np

from ....schemas.plots import PlotQuery
from .canvas import Canvas
from .labels import number
from .subject import Subject

MOST_BARS = 100


def draw_cv(canvas: Canvas, subject: Subject, query: PlotQuery) -> None:
    curve, theme = subject.curve, canvas.theme
    assert curve is not None
    alphas, errors, spreads = (np.array(values, float) for values in (curve.alphas, curve.mse, curve.se))
    note = "The mean error on held-out folds, with one standard error either way."
    if curve.l1_ratios:
        note += f" At the best l1_ratio, {number(subject.l1_ratio)}."
    # A logarithmic axis has no zero, so zero stands a step beyond the smallest alpha.
    zero = alphas[alphas > 0].min(initial=np.inf) / 2 if alphas.any() else 1.0
    if not alphas.all():
        note += f" Alpha 0 is drawn at {number(zero, 2)}."
    places = np.where(alphas > 0, alphas, zero)

    axes = canvas.start("Cross-validation", note + subject.scale_note)
    axes.set_ylabel("mean squared error")
    bars = slice(None, None, -(-len(alphas) // (MOST_BARS // 2 if canvas.is_narrow else MOST_BARS)))
    axes.vlines(places[bars], (errors - spreads)[bars], (errors + spreads)[bars], theme.main, alpha=0.3)
    axes.plot(places, errors, color=theme.main, linewidth=1.8, marker="o" if len(alphas) < 30 else "")
    for alpha, meaning, colour in (
        (curve.alpha_1se, "within one s.e.", theme.series[2]),
        (curve.alpha_min, "least error", theme.contrast),
    ):
        chosen = alpha == subject.alpha
        label = f"{meaning}: {number(alpha)}{' (chosen)' * chosen}"
        axes.axvline(
            alpha or zero, color=colour, linewidth=1.3, dashes=(4, 3) if chosen else (1, 2), label=label
        )
        axes.plot(alpha or zero, errors[np.abs(alphas - alpha).argmin()], "o", color=colour)
    axes.set_xscale("log")
    axes.set_xlim(places.min() / 1.2, places.max() * 1.2)
    canvas.alpha_axis(axes)
    canvas.legend()
