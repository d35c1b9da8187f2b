"""Query parameters. They arrive as text, so these schemas convert."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .spec import Alphas

Level = Annotated[float, Field(gt=0, lt=1, description="The share that an interval should cover.")]
Target = Annotated[str | None, Field(description="Needed where the model has several targets.")]


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class PageQuery(Query):
    limit: int = Field(100, ge=1, le=1_000)
    cursor: str | None = Field(None, description="The `next` of the page before.")


class PredictQuery(Query):
    interval: Literal["confidence", "prediction"] | None = None
    level: Level = 0.95
    contributions: bool = False


class TargetQuery(Query):
    target: Target = None


def _split_alphas(text: Any) -> Any:
    is_list = isinstance(text, str) and text != "knots" and not text.isdecimal()
    return text.strip("[]").split(",") if is_list else text


class PathQuery(TargetQuery):
    alphas: Annotated[Alphas | None, BeforeValidator(_split_alphas, json_schema_input_type=str)] = Field(
        None, description="A count, alphas with commas between them, or `knots`. By default the spec's."
    )


class SummaryQuery(TargetQuery):
    level: Level = 0.95
    covariance: Literal["classical", "hc0", "hc1", "hc2", "hc3"] = "classical"


class UpdateQuery(Query):
    branch: bool = Field(
        False, description="Update `name@3` or `name@alias` although it is not the newest version."
    )


class DeleteQuery(Query):
    all: bool = Field(False, description="Every version of the name, with its aliases.")
