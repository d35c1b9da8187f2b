"""JSON replies. A value that is undefined is null."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Number, Schema
from .spec import Kind, Spec

Value = Number | None
# With several targets, a list has a row per row and an entry per target.
PerRow = list[Value] | list[list[Value]]
Scale = Annotated[
    Literal["original", "log"] | None,
    Field(description="With `target_transform`: whether the numbers refer to the target or to its log."),
]


class Problem(Schema):
    """An error, in the form of RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause, and what to do.")


class Notice(Schema):
    code: str
    message: str


class Scores(Schema):
    """With several targets, the mean over targets."""

    r2: Value
    rmse: Value
    mae: Value = None
    n_samples: int | None = None
    scale: Scale = None


class Metrics(Schema):
    train: Scores
    holdout: Scores | None = None


class Certificate(Schema):
    kkt: Value = Field(description="The largest violation of the optimality conditions, relative to β = 0.")
    multipliers: PerRow | None = Field(None, description="One per constraint.")
    bound_multipliers: dict[str, Value | list[Value]] | None = Field(None, description="Of bounds that bind.")


class Curve(Schema):
    alphas: list[Number]
    mse: list[Value]
    se: list[Value]
    alpha_min: Number
    alpha_1se: Number
    ties: list[Number]
    l1_ratios: list[Number] | None = None
    l1_ratio_mse: list[Value] | None = Field(None, description="The least error at each of `l1_ratios`.")
    scale: Scale = None


class Fitted(Schema):
    """The part of a model card that the fit decides."""

    spec: Spec
    source: Literal["fit", "update", "import"] = "fit"
    alpha: Value | list[Number] = Field(description="A list if each target has its own.")
    l1_ratio: Value | list[Number] = None
    n_samples: int = Field(ge=1)
    features: list[str]
    targets: list[str]
    inputs: list[str] = Field(
        description="The columns that a prediction needs, in the order of unnamed rows."
    )
    intercept: Number | list[Number]
    coefficients: list[Number] | list[list[Number]]
    metrics: Metrics
    certificate: Certificate | None = Field(None, description="Null for an import that no summary verifies.")
    cv: Curve | list[Curve] | None = Field(None, description="With several targets, a curve for each.")
    parent: str | None = Field(None, description="The version that this one updates.")
    origin: str | None = Field(None, description="The version at which this chain of updates starts.")
    warnings: list[Notice]

    def get_alpha(self, target: int) -> float | None:
        return self.alpha[target] if isinstance(self.alpha, list) else self.alpha

    def get_l1_ratio(self, target: int) -> float | None:
        return self.l1_ratio[target] if isinstance(self.l1_ratio, list) else self.l1_ratio

    def get_curve(self, target: int) -> Curve | None:
        return self.cv[target] if isinstance(self.cv, list) else self.cv

    def pin_penalty(self) -> Spec:
        """Return the spec with the `alpha` and `l1_ratio` in use, and without `cv` and `holdout`."""
        alpha = None if self.spec.budget is not None else self.alpha
        return self.spec.model_copy(
            update={"alpha": alpha, "l1_ratio": self.l1_ratio, "cv": None, "holdout": None}
        )


class Identity(Schema):
    name: str
    version: int
    ref: str
    created_at: str
    aliases: list[str]


class Card(Fitted, Identity):
    pass


class Listed(Identity):
    """A damaged model has only its identity, and `damaged`."""

    kind: Kind | None = None
    alpha: Value | list[Number] = None
    n_samples: int | None = None
    n_features: int | None = None
    targets: list[str] | None = None
    metrics: Metrics | None = None
    damaged: bool = False


class ModelPage(Schema):
    models: list[Listed]
    next: str | None = Field(description="The `cursor` of the next page.")


class Contributions(Schema):
    """`baseline` plus a row of `values` is the linear prediction. Several targets add a last axis."""

    baseline: Number | list[Number]
    columns: list[str]
    values: list[list[Value]] | list[list[list[Value]]]
    scale: Scale = None


class Predictions(Schema):
    model: str
    predictions: PerRow
    lower: PerRow | None = None
    upper: PerRow | None = None
    interval_method: Literal["t", "conformal"] | None = None
    contributions: Contributions | None = None
    warnings: list[Notice] | None = None


class Score(Scores):
    model: str
    warnings: list[Notice] | None = None


class Coefficients(Schema):
    model: str
    features: list[str]
    intercept: Number | list[Number]
    coefficients: list[Number] | list[list[Number]]
    scale: Scale = None


class Event(Schema):
    alpha: Number
    feature: str
    event: Literal["enter", "leave"]


class Path(Schema):
    alphas: list[Number]
    features: list[str]
    coefficients: list[list[Number]]
    intercepts: list[Number]
    norms: list[Number]
    budgets: list[Number] = Field(description="The `budget` that gives the same model as each alpha.")
    df: list[Value]
    r2: list[Value]
    events: list[Event]
    kkt: Value
    scale: Scale = None


class Term(Schema):
    name: str
    estimate: Value = Field(description="Null for a term that the data cannot identify.")
    se: Value
    t: Value
    p: Value
    lower: Value
    upper: Value


class Summary(Schema):
    model: str
    target: str
    covariance: str
    level: Number
    n_samples: int
    fit_intercept: bool
    terms: list[Term]
    r2: Value
    adj_r2: Value
    f: Value
    f_p: Value
    df_model: int
    df_residual: int
    residual_sd: Value
    log_likelihood: Value
    aic: Value
    bic: Value
    scale: Scale = None


class Diagnostics(Schema):
    model: str
    features: list[str]
    rank: int
    condition_number: Value
    determinant: Value
    log_determinant: Value
    vif: list[Value]
    aliased: list[list[str]]
    constant: list[str]


class Residuals(Schema):
    """On the scale of the fit. The last three are null unless the fit is linear and unconstrained."""

    model: str
    rows: list[int] = Field(description="Each row's number in the input, from 1.")
    fitted: list[Value]
    residuals: list[Value]
    standardized: list[Value] | None
    leverage: list[Value] | None
    cooks_distance: list[Value] | None
    scale: Scale = None


class AliasMove(Schema):
    version: int | None
    previous: int | None


class Column(Schema):
    name: str
    type: Literal["number", "category", "date", "identifier", "index", "empty"]
    missing: int


class Dataset(Schema):
    id: str
    created_at: str
    source: str | None = Field(description="The file's name, or the location.")
    n_rows: int
    columns: list[Column]


class DatasetPage(Schema):
    datasets: list[Dataset]
    next: str | None


class Job(Schema):
    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    result: Card | None
    error: Problem | None


class Health(Schema):
    status: str
