"""How a model turns columns into features, as it is stored and exported."""

from typing import Literal, Self

from pydantic import Field, model_validator

from .. import limits
from .base import Number, Schema
from .spec import Derived, LevelCase

MISSING_LEVEL = "(missing)"


class Category(Schema):
    name: str
    levels: list[str] = Field(description="The levels that have a feature. The empty level is a gap.")
    reference: str | None = Field(None, description="The level that has none.")
    variants: list[str] = Field(
        [], description="The training spellings that `level_case` merged into levels."
    )

    @property
    def codes(self) -> dict[str, int]:
        """The levels are numbered from 0, and the reference follows. Databases write booleans as 1 and 0."""
        levels = [*self.levels, self.reference]
        codes = {level: code for code, level in enumerate(levels) if level is not None}
        if codes.keys() - {""} == {"false", "true"}:
            return codes | {"0": codes["false"], "1": codes["true"]}
        return codes

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={level or MISSING_LEVEL}" for level in self.levels]


class Encoding(Schema):
    inputs: list[str] = Field(description="The columns that are read, in the order that unnamed rows have.")
    terms: list[str] = Field(description="The inputs and derived features that have coefficients, in order.")
    categories: list[Category] = []
    dates: dict[str, Literal["dmy", "mdy"] | None] = {}
    compact_dates: list[str] = Field([], description="The dates that were trained as numbers, like 20241231.")
    derived: list[Derived] = Field([], max_length=limits.MAX_DERIVED)
    fills: list[Number] | None = Field(
        None, description="What fills a gap in each input that is no category, then in each derived feature."
    )
    missing: Literal["error", "drop", "impute"] = "error"
    unseen: Literal["error", "average"] = "error"
    level_case: LevelCase | None = None
    na_values: list[str] = Field([], max_length=limits.MAX_MARKERS)
    targets: list[str] = Field(min_length=1, max_length=limits.MAX_TARGETS)
    target_transform: Literal["log"] | None = None
    weight: str | None = None
    columns: list[str] | None = Field(None, description="All training columns, if they differ from `inputs`.")
    decimal_comma: bool = Field(False, description="Whether the training file had decimal commas.")
    named: bool = Field(True, description="Whether the training columns had names.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        inputs, terms = set(self.inputs), set(self.terms)
        categories = {category.name for category in self.categories}
        numbers = inputs - categories
        if len(inputs) < len(self.inputs) or len(terms) < len(self.terms) or not terms:
            raise ValueError("`inputs` and `terms` must each name something, and nothing twice")
        if len(categories) < len(self.categories) or not categories <= inputs & terms:
            raise ValueError("each category must be an input and a term, once")
        if not self.dates.keys() <= numbers:
            raise ValueError("each date must be an input")
        for category in self.categories:
            if len({*category.levels, category.reference}) <= len(category.levels):
                raise ValueError("a category has a level twice")
        for derived in self.derived:
            if derived.name in numbers or derived.name in categories or not numbers.issuperset(derived.of):
                raise ValueError("a derived feature needs a new name, and numbers that come before it")
            numbers.add(derived.name)
        if not terms <= numbers | categories:
            raise ValueError("each term must be an input or a derived feature")
        if self.fills is not None and len(self.fills) != len(numbers):
            raise ValueError("`fills` must have a value for each numeric input and derived feature")
        return self

    @property
    def features(self) -> list[str]:
        if not self.categories:
            return self.terms
        expanded = {category.name: category.features for category in self.categories}
        return [feature for term in self.terms for feature in expanded.get(term, [term])]


class Formula(Schema):
    """All that a prediction needs: offsets + coefficients · (features − origins), a row per target."""

    encoding: Encoding
    coefficients: list[list[Number]]
    offsets: list[Number]
    origins: list[Number] | None = Field(
        None, description="Zero, but for features such as timestamps, whose products would lose digits."
    )
    means: list[Number] = Field(description="The training mean of each feature, less its origin.")

    @model_validator(mode="after")
    def _has_matching_sizes(self) -> Self:
        width, targets = len(self.encoding.features), len(self.encoding.targets)
        rows = [*self.coefficients, self.means, self.means if self.origins is None else self.origins]
        if {len(row) for row in rows} != {width} or {len(self.coefficients), len(self.offsets)} != {targets}:
            raise ValueError(f"the numbers do not fit {width} features and {targets} targets")
        return self
