"""What all plots share: colours, fonts, the heading, axes and the file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from textwrap import wrap
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ....schemas.plots import PictureFormat, PlotQuery
from .labels import clipped, number

POINTS_PER_INCH = 72
MARGIN, LINE_HEIGHT, LETTER_WIDTH = 12, 16, 6
_LATIN_FONTS = ("Arial", "Liberation Sans", "DejaVu Sans")
_CJK_FONTS = (
    "Noto Sans CJK JP", "Noto Sans JP", "Source Han Sans", "Hiragino Sans", "Yu Gothic", "IPAexGothic",
    "IPAGothic", "WenQuanYi Zen Hei", "Droid Sans Fallback", "Arial Unicode MS",
)  # fmt: skip


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    muted: str
    grid: str
    faint: str
    series: tuple[str, ...]

    @property
    def main(self) -> str:
        return self.series[0]

    @property
    def contrast(self) -> str:
        return self.series[1]


THEMES = {
    "light": Theme(
        "#ffffff", "#1b2030", "#5d6578", "#eceef3", "#c3c8d4",
        ("#3558d6", "#c9560f", "#12856a", "#b5368f", "#7a52cc", "#8f7300", "#0b80a8", "#c93448", "#55801b",
         "#85593d"),
    ),
    "dark": Theme(
        "#191c25", "#e8eaf1", "#9ba3b7", "#262a37", "#4a5165",
        ("#8aa4ff", "#ffa262", "#4fd1ae", "#f28ad3", "#bb9cff", "#e3c84f", "#5cc8ee", "#ff8593", "#a3d160",
         "#d1a788"),
    ),
}  # fmt: skip


class Canvas:
    """Sizes are in points."""

    def __init__(self, query: PlotQuery) -> None:
        self.theme, self.width = THEMES[query.theme], query.width
        self.figure = Figure()
        self.is_narrow, self.usual_height = self.width < 460, max(0.58 * self.width, 300)

    def start(self, title: str, note: str, height: float | None = None) -> Axes:
        """Axes under a heading. `height` is without the heading."""
        lines = wrap(note, (self.width - 2 * MARGIN) // LETTER_WIDTH)
        heading = MARGIN + 22 + LINE_HEIGHT * len(lines)
        total = heading + (height or self.usual_height)
        self.figure.set_size_inches(self.width / POINTS_PER_INCH, total / POINTS_PER_INCH)
        padding = MARGIN / POINTS_PER_INCH
        self.figure.set_layout_engine(
            ConstrainedLayoutEngine(rect=(0, 0, 1, 1 - heading / total), w_pad=padding, h_pad=padding / 2)
        )
        left = MARGIN / self.width
        self.figure.text(left, 1 - (MARGIN + 13) / total, title, size=15, weight="bold")
        for place, line in enumerate(lines, 1):
            depth = MARGIN + 16 + LINE_HEIGHT * place
            self.figure.text(left, 1 - depth / total, line, color=self.theme.muted)
        axes = self.figure.add_subplot()
        for axis, bins in ((axes.xaxis, 3 if self.is_narrow else 6), (axes.yaxis, 7)):
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(_tick))
        return axes

    def name(self, text: str, share: float = 0.34) -> str:
        """A user's name, cut to this share of the width."""
        return clipped(text, int(share * min(self.width, 720) / LETTER_WIDTH))

    def alpha_axis(self, axes: Axes) -> None:
        """The penalty falls to the right, so that a model grows in the direction of reading."""
        axes.set_xscale("log")
        low, high = sorted(axes.get_xlim())
        ticks = 4 if self.is_narrow else 7
        if high > 10 * low:
            axes.xaxis.set_major_locator(LogLocator(numticks=ticks))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(ticks - 1))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(_tick))
        axes.set_xlim(high, low)
        axes.set_xlabel("alpha (the penalty weakens to the right)" if not self.is_narrow else "alpha")

    def legend(self, columns: int = 2, narrow_columns: int = 1) -> None:
        self.figure.legend(loc="outside lower center", ncols=narrow_columns if self.is_narrow else columns)

    def save(self, picture_format: PictureFormat) -> bytes:
        file = BytesIO()
        # Without a date, a version's picture is always the same bytes.
        metadata = dict.fromkeys(("Date", "Creator") if picture_format == "svg" else ("Software",))
        self.figure.savefig(file, format=picture_format, dpi=2 * POINTS_PER_INCH, metadata=metadata)
        return file.getvalue()


@contextmanager
def canvas_for(query: PlotQuery) -> Iterator[Canvas]:
    with style.context(["default", _style(THEMES[query.theme])]), warnings.catch_warnings():
        # An SVG is drawn with its reader's fonts, and a PNG shows a box for a letter that no font has.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Canvas(query)


def _tick(value: float, place: int | None) -> str:
    if abs(value) >= 1e6 and float(f"{value:.2e}") == value:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{number(float(mantissa))}e{int(exponent)}"
    return number(value, 9)


def _style(theme: Theme) -> dict[str, Any]:
    return {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "betahat",
        "font.family": [*_installed_fonts(), "sans-serif"],
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": 12,
        "text.color": theme.ink,
        "figure.facecolor": theme.paper,
        "axes.facecolor": theme.paper,
        "axes.edgecolor": theme.faint,
        "axes.labelcolor": theme.muted,
        "axes.labelpad": 7,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.spines.left": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": theme.grid,
        "grid.linewidth": 1,
        "legend.frameon": False,
        "legend.columnspacing": 1.4,
        "legend.handlelength": 1.6,
        "legend.labelcolor": theme.muted,
        "xtick.labelcolor": theme.muted,
        "ytick.labelcolor": theme.muted,
        "xtick.major.size": 0,
        "ytick.major.size": 0,
        "xtick.major.pad": 6,
        "ytick.major.pad": 6,
    }


@cache
def _installed_fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in (*_LATIN_FONTS, *_CJK_FONTS) if name in installed]
