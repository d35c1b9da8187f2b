"""Pictures of a model."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from ...schemas.plots import PictureFormat, Plot, PlotQuery
from ..openapi import FILE, operation
from ..requests import Ref, model_of, query_of, service_of

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
# An SVG that is opened by itself is a document of this origin.
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}

router = APIRouter(tags=["Analysis"])


@router.get(
    "/v1/models/{ref}/plots/{plot}.{format}",
    **operation("Draw a plot", dict.fromkeys(_MEDIA_TYPES.values(), FILE), query=PlotQuery),
)
async def draw_plot(
    request: Request,
    ref: Ref,
    plot: Annotated[Plot, Path(examples=["coefficients"])],
    format: Annotated[PictureFormat, Path(examples=["svg"])],
) -> Response:
    """`cv` needs a model that was cross-validated, and `geometry` one with two features or more."""
    model, query = await model_of(request, ref), query_of(request, PlotQuery)
    picture = await service_of(request).work("plots.drawing:draw", model, plot, format, query)
    return Response(picture, headers=_INERT, media_type=_MEDIA_TYPES[format])
