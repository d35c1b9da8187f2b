"""Which plots apply to a model."""

from typing import get_args

from ....schemas.plots import Plot
from ....schemas.replies import Fitted
from ...model import Model

_FROM_THE_CARD = ("cv", "coefficients")


def obstacle(card: Fitted, plot: Plot) -> str | None:
    if plot == "cv" and card.cv is None:
        return (
            "This model was not cross-validated, so it has no such curve. Fit a `ridge`, `lasso` or "
            '`elastic_net` with `alpha` set to "cv".'
        )
    if plot == "geometry" and len(card.features) < 2:
        return "The geometry is drawn in the plane of two features, and this model has one."
    return None


def drawable(model: Model) -> list[Plot]:
    plots = get_args(Plot) if model.arrays_file else _FROM_THE_CARD
    return [plot for plot in plots if obstacle(model.fitted, plot) is None]
