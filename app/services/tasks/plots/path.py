"""Each coefficient as the penalty weakens."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.optimize import isotonic_regression

from ....arrays import Floats
from ....schemas.plots import PlotQuery
from .canvas import Canvas
from .labels import counted, number
from .subject import Subject

MOST_LINES = 300
# As a share of the height of the axes.
LABEL_GAP = 0.065


def draw_path(canvas: Canvas, subject: Subject, query: PlotQuery) -> None:
    path, card, theme = subject.path, subject.card, canvas.theme
    ranking, alphas = subject.path_ranking()[:MOST_LINES], path.alphas
    features = path.features[ranking]
    lines = (path.coefficients[:, ranking] * subject.steps(query.scale == "deviation")[features]).T
    named = min(len(lines), len(theme.series))

    axes = canvas.start(
        "Lasso path" if card.spec.kind == "linear" else "Coefficient path",
        _note(subject, named) + subject.scale_note,
    )
    axes.set_ylabel("effect of one standard deviation" if query.scale == "deviation" else "coefficient")
    axes.axhline(0, color=theme.faint, linewidth=1)
    others = [np.column_stack([alphas, line]) for line in lines[named:]]
    axes.add_collection(LineCollection(others, colors=theme.faint, linewidths=0.7, alpha=0.7))
    for line, colour in reversed(list(zip(lines, theme.series, strict=False))):
        axes.plot(alphas, line, color=colour, linewidth=1.8)
    if subject.alpha:
        axes.axvline(subject.alpha, color=theme.ink, linewidth=1, linestyle=(0, (4, 3)))
    axes.autoscale_view()
    axes.set_xlim(alphas[-1] / 1.02, alphas[0] * 1.02)
    canvas.alpha_axis(axes)
    _label_ends(canvas, axes, [card.features[feature] for feature in features[:named]], lines[:named, -1])


def _note(subject: Subject, named: int) -> str:
    alpha, moving = subject.alpha, len(subject.path.features)
    if not moving:
        return "Every coefficient is zero at every alpha."
    note = (
        f"The dashed line is this model, at alpha {number(alpha)}."
        if alpha
        else "This model has no penalty: it lies beyond the right edge."
    )
    if subject.card.spec.kind == "linear":
        note += " Columns are scaled alike."
    if moving > named:
        drawn = f", and {MOST_LINES} drawn" * (moving > MOST_LINES)
        note += f" Of {counted(moving, 'line')}, the {named} that matter most are named{drawn}."
    return note


def _label_ends(canvas: Canvas, axes: Axes, names: list[str], ends: Floats) -> None:
    low, high = axes.get_ylim()
    heights = (ends - low) / (high - low)
    places = spread_out(heights, LABEL_GAP)
    for name, height, place, colour in zip(names, heights, places, canvas.theme.series, strict=False):
        axes.annotate(
            canvas.name(name, 0.3),
            (1, height),
            (1.06, place),
            xycoords="axes fraction",
            color=colour,
            size=11,
            verticalalignment="center",
            arrowprops={
                "arrowstyle": "-",
                "color": colour,
                "linewidth": 0.6,
                "relpos": (0, 0.5),
                "patchA": None,
            },
        )


def spread_out(heights: Floats, gap: float) -> Floats:
    """The nearest places in [0, 1] that keep the order and are `gap` apart: an isotonic regression."""
    order = np.argsort(heights)
    offsets = gap * np.arange(len(heights))
    places = np.empty(len(heights))
    if len(heights):
        places[order] = isotonic_regression(heights[order] - offsets).x.clip(0, 1 - offsets[-1]) + offsets
    return places
