"""Rounds in which a linear model predicts a label from raw features."""

import inspect
from collections.abc import Callable
from typing import Any

from streamregret import convex
from streamregret.estimators.adaptive import AdaptiveClassifier, AdaptiveRegressor
from streamregret.estimators.convex import ConvexClassifier, ConvexRegressor
from streamregret.runtime.adapters.forecasts import Forecasts, refuse_served
from streamregret.runtime.job import Job

METHODS: dict[str, Callable[..., convex.Method]] = {
    "gradient-descent": convex.GradientDescent,
    "strongly-convex-descent": convex.StronglyConvexDescent,
    "ftrl": convex.FollowTheRegularizedLeader,
    "mirror-descent": convex.EuclideanMirrorDescent,
    "entropic-mirror-descent": convex.EntropicMirrorDescent,
    "adagrad": convex.AdaGrad,
    "newton": convex.OnlineNewtonStep,
    "coin-betting": convex.CoinBetting,
    "ader": convex.Ader,
}
DOMAINS: dict[str, Callable[..., convex.Domain]] = {
    "unconstrained": convex.Unconstrained,
    "ball": convex.Ball,
    "box": convex.Box,
    "simplex": convex.Simplex,
}


class AdaptiveForecasts(Forecasts):
    takes_text = True

    def build(self, job: Job, **settings: Any) -> Any:
        _check(job, settings, "log" if self.classifies else "squared")
        return (AdaptiveClassifier if self.classifies else AdaptiveRegressor)(**settings)


class ConvexForecasts(Forecasts):
    """The job's options go to whichever of the domain, the method and the estimator takes them."""

    takes_text = True

    def build(self, job: Job, **settings: Any) -> Any:
        _check(job, settings, "log" if self.classifies else None)
        if (name := settings.get("domain")) is not None:
            if name not in DOMAINS:
                raise ValueError(f"no domain is called {name!r}; there are: {', '.join(DOMAINS)}")
            settings["domain"] = _make(DOMAINS[name], settings)
        method = _make(METHODS[job.learner], settings)
        return (ConvexClassifier if self.classifies else ConvexRegressor)(method, **settings)


def _check(job: Job, settings: dict[str, Any], only_loss: str | None) -> None:
    refuse_served(job)
    if only_loss and settings.pop("loss", only_loss) != only_loss:
        raise ValueError(f"the {job.learner} learner takes only the {only_loss} loss here")


def _make(kind: Callable[..., Any], settings: dict[str, Any]) -> Any:
    """Call `kind` with the settings that it takes, and remove them."""
    names = inspect.signature(kind).parameters.keys() & settings.keys()
    return kind(**{name: settings.pop(name) for name in names})
