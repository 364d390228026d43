"""Rounds in which restarted copies of a river linear model predict from numeric features."""

from typing import Any

from river import linear_model, preprocessing

from streamregret.estimators.strongly_adaptive import (
    StronglyAdaptiveClassifier,
    StronglyAdaptiveRegressor,
)
from streamregret.runtime.adapters.forecasts import Forecasts, refuse_served
from streamregret.runtime.job import Job


class RestartedForecasts(Forecasts):
    def build(self, job: Job, **settings: Any) -> Any:
        refuse_served(job)
        scaler = preprocessing.StandardScaler()
        if not self.classifies:
            return StronglyAdaptiveRegressor(scaler | linear_model.LinearRegression(), **settings)
        named = settings.pop("classes", None)
        model = linear_model.SoftmaxRegression() if named else linear_model.LogisticRegression()
        return StronglyAdaptiveClassifier(scaler | model, **settings)
