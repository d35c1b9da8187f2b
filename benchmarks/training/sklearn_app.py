"""A plain FastAPI and scikit-learn service. It keeps its models in memory and writes nothing."""

from typing import Literal

import numpy as np
from pydantic import BaseModel
from sklearn.linear_model import LassoCV, LassoLarsCV, LinearRegression

from benchmarks.fitting.peers import SPLITTER
from benchmarks.plain_api import plain_api

ESTIMATORS = {
    "LinearRegression": LinearRegression,
    "LassoCV": lambda: LassoCV(cv=SPLITTER),
    "LassoLarsCV": lambda: LassoLarsCV(cv=SPLITTER),
}
app, models = plain_api(), []


class Rows(BaseModel):
    X: list[list[float]]
    y: list[float]


class Card(BaseModel):
    alpha: float | None
    intercept: float
    coefficients: list[float]


@app.post("/fit/{estimator}")
async def fit(estimator: Literal[*ESTIMATORS], rows: Rows) -> Card:
    model = ESTIMATORS[estimator]().fit(np.array(rows.X), np.array(rows.y))
    models.append(model)
    return Card(
        alpha=getattr(model, "alpha_", None), intercept=model.intercept_, coefficients=model.coef_.tolist()
    )
