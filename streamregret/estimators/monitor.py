"""Learners that serve one model unchanged, and measure it against challengers."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamregret.compiled import Cube, IntVector
from streamregret.estimators._base.batches import BatchLearner, Forecasts
from streamregret.estimators._base.classifier import Classifier, Probabilities
from streamregret.estimators._base.frames import Table, like
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._base.members import Models, listed, probabilities
from streamregret.estimators._base.pending import MAX_PENDING, Features
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._scoring import losses
from streamregret.regret import columns
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.slots import number
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

OWN = -1
"""The slot that carries the forecast to serve."""


class Monitor(BatchLearner[Prediction]):
    """What the two monitors share. `model` is a river model, or the name of a feature."""

    _stored = "_named"
    model: Any
    challengers: Models | None

    def _watch(self, loss: Any) -> None:
        self.challengers = challengers = listed(self.challengers)
        self._named = isinstance(self.model, str | int)
        if not self._named and not hasattr(self.model, "learn_one"):
            raise TypeError(f"model must be a river model or a feature's name, not {self.model!r}")
        if not self._named and challengers is None:
            raise ValueError("give the challengers to measure the model against")
        self._set_up(loss, None, challengers)
        if self._members and any(each is self.model for each in self._members.models.values()):
            raise ValueError("the model is also a challenger, and would learn twice; clone it")

    def reserve(self, features: int, rounds: int) -> None:
        super().reserve(features - 1, rounds)

    def _teach(self, x: Features, y: Any) -> None:
        if not self._named:
            self.model.learn_one(x, y)
        super()._teach(x, y)

    def _columnar(self, table: Table, count: int) -> Forecasts | None:
        """Move the served column to the end, behind the candidates that have names."""
        forecasts = super()._columnar(table, count)
        if not forecasts or self.model not in forecasts[0]:
            return None
        names, values = forecasts
        own = names.index(self.model)
        others = [j for j in range(len(names)) if j != own]
        return [names[j] for j in others], values.take([*others, own], axis=2)

    def _stretches(self, names: list[Hashable], values: Cube) -> Iterator[tuple[slice, IntVector]]:
        for part, slots in super()._stretches(names, values):
            yield part, np.append(slots, OWN)


@dataclass(eq=False, repr=False)
class MonitorRegressor(Monitor[float], Regressor, tag="monitor regressor"):
    """Serves one regressor's predictions unchanged, and tracks its regret against challengers.

    A round in which the served prediction is not a number is counted as unscored.

    Parameters
    ----------
    model
        The river regressor to train and serve, or the name of the feature that holds what
        production served.
    challengers
        River regressors to train beside it, by name or in a list. If `model` is a feature's name,
        None makes every other feature a challenger's forecast.
    loss, windows, switches, alert, max_pending, comparisons
        As for `BlendRegressor`.

    Examples
    --------
    >>> monitor = MonitorRegressor("live")
    >>> monitor.learn_predict_one({"live": 12.0, "shadow": 11.0}, 10.0)
    12.0
    >>> monitor.report().windows["all"].static
    Static(regret=3.0, candidate='shadow')
    """

    model: Any
    challengers: Models | None = None
    loss: Any = "squared"
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self._watch(losses.for_regression(self.loss))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, linear_model, preprocessing, stats

        model = preprocessing.StandardScaler() | linear_model.LinearRegression()
        yield {"model": model, "challengers": {"mean": dummy.StatisticRegressor(stats.Mean())}}

    def _serve(self, x: Features, row: int, time: float) -> float:
        state = self._tracking
        own = x.get(self.model) if self._named else self.model.predict_one(x)
        # Staging `x` itself, without a copy that lacks the served one, is 1.5 times as fast.
        staged = self._members is None and own is not None and state.try_stage(x, 1)
        if not (staged or state.try_stage(forecasts := self._challenges(x))):
            state.stage(forecasts)
        state.buffer[OWN] = value = own if type(own) is float else number(own)  # type: ignore[call-overload]
        self._core.serve(row, True, time)
        return value if self._named else own  # type: ignore[return-value]

    def _challenges(self, x: Features) -> Features:
        if self._members is not None:
            return self._members.forecast(x)
        return {name: value for name, value in x.items() if name != self.model}


@dataclass(eq=False, repr=False)
class MonitorClassifier(Monitor[Probabilities], Classifier, tag="monitor classifier"):
    """Serves one classifier's predictions unchanged, and tracks its regret against challengers.

    A model that has no probabilities yet is scored as giving every class the same.

    Parameters
    ----------
    model, challengers
        As for `MonitorRegressor`.
    classes, loss, windows, switches, alert, max_pending, comparisons
        As for `BlendClassifier`.

    Examples
    --------
    >>> monitor = MonitorClassifier("live", loss="brier")
    >>> monitor.learn_predict_one({"live": 0.5, "shadow": 1.0}, True)
    {False: 0.5, True: 0.5}
    >>> monitor.report().windows["all"].static
    Static(regret=0.25, candidate='shadow')
    """

    model: Any
    challengers: Models | None = None
    classes: Sequence[Hashable] | None = None
    loss: Any = "log"
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self._watch(losses.for_classification(self.loss))
        others = self._members.models.values() if self._members else ()
        self._set_up_classes(self.classes, others if self._named else [self.model])

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, linear_model, naive_bayes

        yield {"model": linear_model.LogisticRegression(), "challengers": [dummy.PriorClassifier()]}
        yield {"model": naive_bayes.GaussianNB(), "challengers": [dummy.PriorClassifier()]}

    def predict_one(  # type: ignore[override]
        self, x: Features, *, id: Hashable = None, time: Any = None
    ) -> Any:
        """The model's own choice, which need not be its likeliest class."""
        likeliest = super().predict_one(x, id=id, time=time)
        return likeliest if self._named else self.model.predict_one(x)

    def predict_many(self, X: Any, *, id: Any = None, time: Any = None) -> Any:
        likeliest = super().predict_many(X, id=id, time=time)
        if self._named:
            return likeliest
        rows = columns.rows(columns.columns(X), len(likeliest))
        return like(X, np.fromiter(map(self.model.predict_one, rows), object))

    def _serve(self, x: Features, row: int, time: float) -> Probabilities:
        classes, state, core = self._classes, self._tracking, self._core
        if self._members is None:
            p = x.get(self.model)
            # Single probabilities need no distributions, and are then 4 times as fast.
            if classes.binary and type(p) is float and p == p and state.try_stage(x, 1):
                state.buffer[OWN] = p  # type: ignore[call-overload]
                core.serve(row, True, time)
                return self._probabilities(row, p)
            forecasts = classes.distributions(x)
            own = forecasts.pop(self.model, {})
            self._stage(forecasts)
        else:
            if self._named:
                own = classes.distributions(self._own_part(x)).get(self.model, {})
            else:
                classes.add(own := probabilities(self.model, x))
            self._stage_forecasts(self._members.forecast(x, classifies=True))

        if own:
            core.forecasts[:, OWN] = [number(own.get(label, 0)) for label in classes.labels]
        else:
            core.forecasts[:, OWN] = math.nan if self._named else 1 / len(core.forecasts)
        core.serve(row, False, time)
        return dict(own)

    def _own_part(self, x: Features) -> Features:
        """The features that hold the served forecast, among inputs that are not forecasts."""
        split = self._classes.split
        return {name: v for name, v in x.items() if (split(name) or (name,))[0] == self.model}
