"""From a plot's name to its file."""

from ....errors import Invalid
from ....schemas.plots import PictureFormat, Plot, PlotQuery
from ...model import Model
from ...workspace import Workspace
from .canvas import canvas_for
from .coefficients import draw_coefficients
from .cv import draw_cv
from .geometry import draw_geometry
from .obstacles import obstacle
from .path import draw_path
from .residuals import draw_residuals
from .subject import Subject

_PAINTERS = {
    "path": draw_path,
    "cv": draw_cv,
    "coefficients": draw_coefficients,
    "residuals": draw_residuals,
    "geometry": draw_geometry,
}


def draw(
    workspace: Workspace, model: Model, plot: Plot, picture_format: PictureFormat, query: PlotQuery
) -> bytes:
    if cause := obstacle(model.fitted, plot):
        raise Invalid("no_such_plot", cause)
    with canvas_for(query) as canvas:
        _PAINTERS[plot](canvas, Subject(model, query.target), query)
        return canvas.save(picture_format)
