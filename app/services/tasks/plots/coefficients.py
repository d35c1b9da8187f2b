"""The largest coefficients, with their intervals where those are valid."""

import numpy as np

from ....schemas.plots import PlotQuery
from .canvas import Canvas
from .labels import counted, number
from .subject import Subject, largest_first

ROW_HEIGHT = 20


def draw_coefficients(canvas: Canvas, subject: Subject, query: PlotQuery) -> None:
    card, theme = subject.card, canvas.theme
    per_deviation = query.scale == "deviation" and subject.has_deviations
    steps, tests = subject.steps(per_deviation), subject.tests(query.level)
    effects = subject.coefficients * steps
    is_identified = ~np.isnan(tests.estimate[-len(effects) :]) if tests else np.ones(len(effects), bool)
    order = largest_first(effects)
    shown, identified_count = order[is_identified[order]][: query.top], int(is_identified.sum())
    rows = np.arange(len(shown))

    step = "standard deviation" if per_deviation else "unit"
    note = f"The change in {canvas.name(subject.response)} for one {step} of a feature"
    note += f", with {number(100 * query.level)}% intervals." if tests else "."
    if len(shown) < identified_count:
        note += f" The {len(shown)} largest of {counted(identified_count, 'feature')}."
    if identified_count < len(effects):
        note += (
            f" Left out: {counted(len(effects) - identified_count, 'feature')} that the data cannot identify."
        )
    if not card.spec.is_least_squares:
        note += " A penalty or a constraint leaves no valid intervals."
    usual = canvas.usual_height if len(shown) > 5 else 0
    axes = canvas.start("Coefficients", note, max(ROW_HEIGHT * len(shown) + 60, usual, 120))

    colours = [theme.main if e > 0 else theme.contrast if e < 0 else theme.faint for e in effects[shown]]
    axes.axvline(0, color=theme.muted, linewidth=1)
    if tests:
        lower, upper = (ends[-len(effects) :][shown] * steps[shown] for ends in (tests.lower, tests.upper))
        axes.hlines(rows, lower, upper, colours, linewidth=2, alpha=0.55)
        axes.scatter(effects[shown], rows, 36, colours, zorder=3)
    else:
        axes.use_sticky_edges = False
        axes.barh(rows, effects[shown], 0.6, color=colours)
    axes.set_yticks(rows, [canvas.name(card.features[feature], 0.4) for feature in shown], color=theme.ink)
    axes.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    axes.grid(visible=tests is not None, axis="y")
