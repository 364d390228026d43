"""The learners that fit linear models to raw features."""

import inspect
from collections.abc import Callable
from typing import Any

from streamregret.convex import Ball, Box, Domain, Method, Simplex, Unconstrained
from streamregret.estimators.adaptive import AdaptiveClassifier, AdaptiveRegressor
from streamregret.estimators.convex import ConvexClassifier, ConvexRegressor
from streamregret.estimators.strongly_adaptive import StronglyAdaptive
from streamregret.runtime.adapters.forecasts import ForecastAdapter, parameters
from streamregret.runtime.job import Job, classifies

DOMAINS: dict[str, Callable[..., Domain]] = {
    kind.__name__.lower(): kind for kind in (Unconstrained, Ball, Box, Simplex)
}


def adaptive(job: Job) -> ForecastAdapter:
    given = _parameters(job, "log" if classifies(job) else "squared")
    return ForecastAdapter((AdaptiveClassifier if classifies(job) else AdaptiveRegressor)(**given))


def convex(job: Job, kind: Callable[..., Method]) -> ForecastAdapter:
    """The job's options go to whichever of the domain, the method and the estimator takes them."""
    given = _parameters(job, "log" if classifies(job) else None)
    if (name := given.get("domain")) is not None:
        if name not in DOMAINS:
            raise ValueError(f"no domain is called {name!r}; there are: {', '.join(DOMAINS)}")
        given["domain"] = _make(DOMAINS[name], given)
    estimator, method = ConvexClassifier if classifies(job) else ConvexRegressor, _make(kind, given)
    return ForecastAdapter(estimator(method, **given))


def strongly_adaptive(job: Job) -> ForecastAdapter:
    """Restarted copies of river's scaler and linear model."""
    from river import linear_model, preprocessing  # Slow to load, and only needed here.

    given = parameters(job)
    model: Any = linear_model.LinearRegression()
    if classifies(job):
        named = given.pop("classes", None)
        model = linear_model.SoftmaxRegression() if named else linear_model.LogisticRegression()
    wrapper: Any = StronglyAdaptive
    return ForecastAdapter(wrapper(preprocessing.StandardScaler() | model, **given))


def _parameters(job: Job, only_loss: str | None) -> dict[str, Any]:
    given = parameters(job)
    if only_loss and given.pop("loss", only_loss) != only_loss:
        raise ValueError(f"the {job.learner} learner takes only the {only_loss} loss here")
    return given


def _make(kind: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Call `kind` with the arguments that it takes, and remove them."""
    names = inspect.signature(kind).parameters.keys() & given.keys()
    return kind(**{name: given.pop(name) for name in names})
