"""The model spec: what to fit, on which columns."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .. import limits
from .base import NotNegative, Number, Schema, Seed

Kind = Literal["linear", "ridge", "lasso", "elastic_net"]
LevelCase = Literal["merge", "distinct"]
DeclaredType = Literal["number", "category", "date"]
Ratio = Annotated[float, Field(ge=0, le=1)]
Position = Annotated[int, Field(ge=-limits.MAX_SPARSE_COLUMNS, le=limits.MAX_SPARSE_COLUMNS)]
Alphas = (
    Annotated[int, Field(ge=1, le=limits.MAX_ALPHAS)]
    | Annotated[list[NotNegative], Field(min_length=1, max_length=limits.MAX_ALPHAS)]
    | Literal["knots"]
)
Markers = Annotated[list[str | Number], Field(max_length=limits.MAX_MARKERS)]

_PER_TARGET = Field(min_length=1, max_length=limits.MAX_TARGETS)
_PENALISED = ("ridge", "lasso", "elastic_net")
_ONLY_FOR = {
    "alpha": _PENALISED,
    "cv": _PENALISED,
    "penalty_factors": _PENALISED,
    "l1_ratio": ("elastic_net",),
    "budget": ("ridge", "lasso"),
    "relax": ("lasso", "elastic_net"),
}


class Slice(Schema):
    """Columns by position, as a Python slice picks them."""

    start: Position | None = None
    stop: Position | None = None
    step: Annotated[int, Field(ge=1, le=limits.MAX_SPARSE_COLUMNS)] | Literal[-1] | None = None


def _has_few_slices(items: list[Any]) -> list[Any]:
    if sum(isinstance(item, Slice) for item in items) > limits.MAX_SLICES:
        raise ValueError(f"there may be up to {limits.MAX_SLICES} slices")
    return items


Columns = (
    Annotated[
        list[str | Position | Slice], Field(max_length=limits.MAX_COLUMNS), AfterValidator(_has_few_slices)
    ]
    | Slice
)


class Derived(Schema):
    """A further feature, computed from columns or from earlier derived features."""

    name: str = Field(min_length=1)
    op: Literal["log", "power", "product", "ratio"]
    of: list[str] = Field(min_length=1, max_length=limits.MAX_FACTORS)
    degree: Annotated[float, Field(ge=-limits.MAX_DEGREE, le=limits.MAX_DEGREE)] | None = None

    @model_validator(mode="after")
    def _fits_op(self) -> Self:
        count = {"log": 1, "power": 1, "ratio": 2, "product": max(len(self.of), 2)}[self.op]
        if len(self.of) != count:
            raise ValueError(f"`of` must name {count} column{'s' * (count > 1)} for {self.op}")
        if (self.degree is None) == (self.op == "power"):
            raise ValueError("power needs `degree`, and no other op takes it")
        return self


class Holdout(Schema):
    test_size: Annotated[float, Field(gt=0, lt=1)] | Annotated[int, Field(ge=1, lt=2**53)] = 0.25
    seed: Seed = 0
    split: Literal["shuffle", "time", "groups"] | None = Field(
        None,
        description="Random rows, the last in time, or whole groups. By default, as `cv` or `time` implies.",
    )


class CrossValidation(Schema):
    folds: Annotated[int, Field(ge=2, lt=2**53)] | Literal["loo"] = 10
    split: Literal["shuffle", "blocks", "time"] = "shuffle"
    groups: str | None = Field(None, description="A column whose equal values stay in one fold.")
    seed: Seed = 0
    rule: Literal["min", "1se"] = "min"

    @model_validator(mode="after")
    def _has_one_order(self) -> Self:
        if self.groups is not None and self.split == "time":
            raise ValueError("folds are either by `groups` or in time order, so leave one of them out")
        return self

    @property
    def keeps_rows_apart(self) -> bool:
        """By group or by time, as a random holdout does not."""
        return self.groups is not None or self.split == "time"


class Constraint(Schema):
    terms: dict[str, Number] = Field(min_length=1)
    op: Literal["<=", ">=", "=="]
    value: Number


class FileOptions(Schema):
    """Overrides for what is otherwise found from the file."""

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: bool | None = Field(None, description="Whether the first row holds the names of the columns.")


class Spec(FileOptions):
    kind: Kind = "linear"
    alpha: NotNegative | Literal["cv"] | Annotated[list[NotNegative], _PER_TARGET] | None = Field(
        None, description='"cv" unless there is a `budget`. A list has one alpha per target.'
    )
    l1_ratio: Ratio | Annotated[list[Ratio], _PER_TARGET] | None = Field(
        None, description="A list is searched or, beside a list of alphas, has one ratio per target."
    )
    budget: NotNegative | None = Field(None, description="In place of alpha: Σ|β| or Σβ² at most this.")
    fit_intercept: bool = True
    standardize: bool | None = Field(None, description="True when cross-validation chooses alpha.")
    target: str | Annotated[list[str], _PER_TARGET] | None = None
    weight: str | None = None
    time: str | None = Field(None, description="The column that orders the rows, for time splits.")
    features: Columns | None = None
    exclude: Columns | None = None
    categorical: Columns | None = None
    column_types: dict[str, DeclaredType] | None = Field(None, description="Overrides inferred types.")
    level_case: LevelCase | None = Field(
        None, description="Whether levels that differ only in letter case or character width are one level."
    )
    reference: dict[str, str | Number | bool] | None = None
    na_values: Markers | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    derived: Annotated[list[Derived], Field(max_length=limits.MAX_DERIVED)] | None = None
    target_transform: Literal["log"] | None = None
    missing: Literal["error", "drop", "impute"] = "error"
    unseen: Literal["error", "average"] = "error"
    holdout: Holdout | None = None
    alphas: Alphas = 100
    cv: CrossValidation | None = None
    penalty_factors: dict[str, NotNegative] | None = None
    positive: bool = Field(False, description="Every coefficient of a numeric feature is at least 0.")
    bounds: dict[str, Annotated[list[Number | None], Field(min_length=2, max_length=2)]] | None = None
    constraints: Annotated[list[Constraint], Field(max_length=limits.MAX_CONSTRAINTS)] | None = None
    relax: bool | None = None

    @model_validator(mode="after")
    def _applies(self) -> Self:
        for field, kinds in _ONLY_FOR.items():
            if getattr(self, field) is not None and self.kind not in kinds:
                raise ValueError(
                    f"`{field}` does not apply to kind {self.kind}. Leave it out, or set `kind` to "
                    + " or ".join(kinds)
                )
        if self.budget is not None and (self.alpha is not None or self.cv is not None):
            raise ValueError("`budget` sets alpha, so leave out `alpha` and `cv`")
        if isinstance(self.alpha, list) and self.cv is not None:
            raise ValueError(
                "a list in `alpha` has one per target and takes no `cv`. Give a grid as `alphas`"
            )
        if len(self.searched_l1_ratios) > limits.MAX_L1_RATIOS:
            raise ValueError(f"`l1_ratio` may list up to {limits.MAX_L1_RATIOS} values")
        if self.holdout and self.holdout.split == "groups" and not (self.cv and self.cv.groups):
            raise ValueError('`holdout.split` "groups" needs `cv.groups`')
        if self.alphas == "knots" and not self.has_knots:
            raise ValueError('`alphas` may be "knots" only for a lasso without bounds or constraints')
        return self

    @property
    def restricted(self) -> bool:
        return bool(self.positive or self.bounds or self.constraints)

    @property
    def searched_l1_ratios(self) -> list[float]:
        return self.l1_ratio if isinstance(self.l1_ratio, list) and not isinstance(self.alpha, list) else []

    @property
    def target_l1_ratios(self) -> list[float]:
        return self.l1_ratio if isinstance(self.l1_ratio, list) and isinstance(self.alpha, list) else []

    @property
    def has_time_split(self) -> bool:
        return any(option is not None and option.split == "time" for option in (self.cv, self.holdout))

    @property
    def has_knots(self) -> bool:
        return self.kind in ("linear", "lasso") and not self.restricted

    @property
    def is_least_squares(self) -> bool:
        """Whether standard errors and t intervals are valid."""
        return self.kind == "linear" and not self.restricted

    def filled(self) -> Self:
        """The spec with the defaults that hang on other fields."""
        alpha = "cv" if self.alpha is None and self.budget is None and self.kind != "linear" else self.alpha
        searches = alpha == "cv" or self.searched_l1_ratios
        defaults: dict[str, Any] = {
            "alpha": alpha,
            "standardize": alpha == "cv",
            "l1_ratio": 0.5 if self.kind == "elastic_net" else None,
            "relax": False if self.kind in _ONLY_FOR["relax"] else None,
            "cv": CrossValidation() if searches else None,
        }
        changes = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        if self.holdout and self.holdout.split is None:
            is_timed = self.has_time_split or self.time is not None
            split = "groups" if self.cv and self.cv.groups else "time" if is_timed else "shuffle"
            changes["holdout"] = self.holdout.model_copy(update={"split": split})
        return self.model_copy(update=changes)

    def document(self) -> dict[str, Any]:
        """The fields that apply to the kind, the kind first."""
        fields = self.model_dump(
            exclude={name for name, kinds in _ONLY_FOR.items() if self.kind not in kinds}
        )
        return {"kind": self.kind} | fields
