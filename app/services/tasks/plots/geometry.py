"""Where the ellipses of squared error touch the region that the penalty and the constraints allow."""

import numpy as np
from matplotlib.axes import Axes

from ....arrays import Floats
from ....schemas.plots import PlotQuery
from .canvas import Canvas, Theme
from .plane import Limit, Plane, plane_of
from .subject import Subject

# The sizes of the other ellipses, beside the one through the solution.
RINGS = (0.5, 1.6, 2.5, 4, 6.5, 10, 16, 25)
# χ² with two degrees of freedom at 95%: the ellipse that sets the view when nothing holds the solution.
NOTABLE_EXCESS = 6
# Axes whose spans differ by less than this get one scale, so that a circle is round.
MOST_STRETCH = 8
SMALL_SHARE = 0.12


def draw_geometry(canvas: Canvas, subject: Subject, query: PlotQuery) -> None:
    plane, spec = plane_of(subject, query.x, query.y), subject.card.spec
    size = float(plane.solution**2 @ plane.gram.diagonal())
    excess = plane.excess(plane.solution)
    is_held = excess > 1e-14 * size
    if not is_held:
        excess = max(NOTABLE_EXCESS * plane.noise, 1e-6 * size) or 1.0
    ellipse = _ellipse_in_view(plane, excess)
    middle, spans = _box(np.vstack([ellipse, _region_in_view(plane, ellipse)]))

    axes = canvas.start(
        "Geometry", _note(subject, plane, is_held) + subject.scale_note, max(0.72 * canvas.width, 400)
    )
    _draw_plane(axes, canvas.theme, plane, excess, is_held, middle, spans)
    canvas.legend(2 if canvas.width < 700 else 4, narrow_columns=2)
    near_middle, near_spans = _box(ellipse)
    if (near_spans < SMALL_SHARE * spans).all():
        # A weak penalty moves the solution too little to see. The corners beside it are empty.
        right, high = plane.solution >= 0
        inset = axes.inset_axes((0.02 if right else 0.68, 0.66 if high else 0.02, 0.3, 0.32))
        _draw_plane(inset, canvas.theme, plane, excess, is_held, near_middle, 1.5 * near_spans)
        inset.set(xticks=[], yticks=[])
        inset.spines[:].set_visible(True)
        inset.set_xlabel("close-up", size=11, labelpad=3)

    unit = " × its deviation" if spec.standardize else ""
    x, y = (canvas.name(subject.card.features[feature], 0.3) for feature in plane.features)
    axes.set_xlabel(f"coefficient of {x}{unit}")
    axes.set_ylabel(f"coefficient of {y}{unit}")


def _draw_plane(
    axes: Axes, theme: Theme, plane: Plane, excess: float, is_held: bool, middle: Floats, spans: Floats
) -> None:
    if (outline := plane.region(100 * float(np.abs(middle).max() + spans.max()))) is not None:
        shade = (theme.main, 0.16)
        axes.fill(*outline.T, facecolor=shade, edgecolor=theme.main, lw=1.6, label="within the penalty")
    for ring in RINGS:
        axes.plot(*plane.contour(ring**2 * excess).T, color=theme.contrast, linewidth=0.8, alpha=0.4)
    axes.plot(*plane.contour(excess).T, color=theme.contrast, linewidth=1.6, label="equal error")
    for place, limit in enumerate(plane.limits):
        _draw_limit(axes, limit, middle, spans, theme.series[2], None if place else "constraint")
    axes.axhline(0, color=theme.faint, linewidth=1, zorder=0.9)
    axes.axvline(0, color=theme.faint, linewidth=1, zorder=0.9)
    if is_held:
        axes.plot(*plane.centre, "+", color=theme.contrast, markersize=9, mew=1.6, label="least squares")
    axes.plot(*plane.solution, "o", color=theme.ink, mec=theme.paper, markersize=8, label="solution")
    axes.grid(visible=False)
    _frame(axes, middle, spans)


def _note(subject: Subject, plane: Plane, is_held: bool) -> str:
    if not is_held:
        note = "Nothing holds these two back, so the solution is the centre of the ellipses."
    elif plane.l1.any() and not plane.solution.any():
        note = "Both coefficients are zero, so the region that the penalty allows is a point."
    else:
        note = "The solution is where the smallest ellipse touches what is allowed."
    if len(subject.coefficients) > 2:
        note += " Other features keep their fitted values."
    return note + " This is the fit before it is relaxed." * bool(subject.card.spec.relax)


def _ellipse_in_view(plane: Plane, excess: float) -> Floats:
    """That of two nearly equal features is too long to show whole."""
    widest = 3 * np.sqrt(excess / plane.gram.diagonal())
    return np.vstack(
        [plane.solution, plane.contour(excess).clip(plane.centre - widest, plane.centre + widest)]
    )


def _region_in_view(plane: Plane, ellipse: Floats) -> Floats:
    """With an unpenalised feature it is a strip, of which the width is enough."""
    outline = plane.region(MOST_STRETCH * float(np.abs(ellipse).max()))
    if outline is None:
        return plane.solution
    return outline if (plane.l1 + plane.l2).all() else -plane.solution


def _box(points: Floats) -> tuple[Floats, Floats]:
    """The middle and the spans of a view of the points."""
    return (points.min(axis=0) + points.max(axis=0)) / 2, 1.25 * np.ptp(points, axis=0)


def _frame(axes: Axes, middle: Floats, spans: Floats) -> None:
    corners = np.array([middle - spans / 2, middle + spans / 2])
    axes.ignore_existing_data_limits = True
    axes.update_datalim(corners)
    axes.margins(0)
    axes.autoscale_view()
    if spans.max() < MOST_STRETCH * spans.min():
        axes.set_aspect("equal", adjustable="datalim")


def _draw_limit(
    axes: Axes, limit: Limit, middle: Floats, spans: Floats, colour: str, label: str | None
) -> None:
    """Worked out in shares of the view, where the line's ends and its shade can be put well outside."""
    normal = limit.normal * spans
    length = float(np.linalg.norm(normal))
    outward, distance = normal / length, (limit.value - limit.normal @ middle) / length
    along = 4 * MOST_STRETCH * np.array([-outward[1], outward[0]])
    line = distance * outward + np.array([along, -along])
    axes.plot(*(middle + line * spans).T, color=colour, linewidth=1.6, label=label)
    if not limit.is_equality:
        forbidden = np.vstack([line, line[::-1] + 4 * MOST_STRETCH * outward])
        axes.fill(
            *(middle + forbidden * spans).T, facecolor="none", edgecolor=(colour, 0.3), hatch="//", lw=0
        )
