"""Which plot to draw, and how."""

from typing import Literal

from pydantic import Field

from .queries import Level, TargetQuery

Plot = Literal["path", "cv", "coefficients", "residuals", "geometry"]
PictureFormat = Literal["svg", "png"]


class PlotQuery(TargetQuery):
    theme: Literal["light", "dark"] = "light"
    width: int = Field(720, ge=280, le=1_600, description="In points. A PNG has two pixels to the point.")
    scale: Literal["deviation", "unit"] = Field(
        "deviation",
        description="For `path` and `coefficients`: the effect of one standard deviation of a feature, "
        "or of one unit.",
    )
    top: int = Field(20, ge=1, le=300, description="For `coefficients`: how many of the largest to show.")
    level: Level = 0.95
    x: str | None = Field(None, description="For `geometry`: the feature along the horizontal axis.")
    y: str | None = Field(None, description="For `geometry`: the feature along the vertical axis.")
