"""Learners that serve one model unchanged, and measure it against challengers."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamregret.docstrings import BATCH, CLASSIFIER, PREDICTING, REGRESSOR, shared
from streamregret.estimators._base.champion import OWN, Monitor
from streamregret.estimators._base.classifier import Classifier, Probabilities
from streamregret.estimators._base.frames import like
from streamregret.estimators._base.frozen import Frozen
from streamregret.estimators._base.members import Keywords, Models, call, probabilities
from streamregret.estimators._base.pending import MAX_PENDING, Features
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._base.roster import fixed_roster
from streamregret.estimators._scoring import losses
from streamregret.regret import columns
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.slots import number
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


@shared(REGRESSOR)
@fixed_roster
@dataclass(eq=False, repr=False)
class MonitorRegressor(Monitor[float], Regressor, tag="monitor regressor"):
    """Serves one regressor's predictions unchanged, and tells you if another would do better.

    The other models are its challengers, and see the same examples. `report()` gives the regret
    against each: how much more the served model has lost. Its alert fires when a challenger is
    winning by more than chance explains, and `promote` then serves that challenger. A round in
    which the served prediction is not a number is counted as "unscored".

    Parameters
    ----------
    model
        The model to serve: a river regressor, which is trained, a fitted scikit-learn model or a
        function. Or the name of a feature that holds the prediction that was served elsewhere.
    challengers
        Models to compare with, in a list or a dict by name. River regressors are trained. Fitted
        scikit-learn models and functions of the features are not. None gives three baselines: the
        mean, the recent mean and the last label. If `model` is a feature's name, None makes every
        other feature a challenger's forecast.
    {loss, windows, switches, alert, max_pending, comparisons, metrics, auto_promote}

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
    metrics: Any = None
    auto_promote: bool = False

    def __post_init__(self) -> None:
        self._watch(losses.for_regression(self.loss))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, linear_model, preprocessing, stats

        model = preprocessing.StandardScaler() | linear_model.LinearRegression()
        yield {"model": model, "challengers": {"mean": dummy.StatisticRegressor(stats.Mean())}}

    @shared(PREDICTING)
    def predict_one(
        self,
        x: Features,
        *,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
        **keywords: Any,
    ) -> float:
        """Return the served model's prediction, and remember it and the challengers' for scoring.

        Parameters
        ----------
        {x, id, time, segment, keywords}
        """
        if not keywords:
            return self._predict(x, id=id, time=time, segment=segment)
        prediction: float = self._passing(
            keywords, self._predict, x, id=id, time=time, segment=segment
        )
        return prediction

    def _serve(self, x: Features, row: int, time: float) -> float:
        state, promoted = self._tracking, len(self._tenures) > 1
        own = x.get(self.model) if self._named else self._ask_champion(_prediction, x)
        if self._members is not None:
            forecasts = self._members.forecast(x)
            if promoted:
                forecasts[self.served] = own
            if not state.try_stage(forecasts):
                state.stage(forecasts)
        # Staging `x` itself, without a copy that lacks the served one, is 1.5 times as fast.
        elif own is None or not state.try_stage(x, not promoted):
            state.stage({name: x[name] for name in x if promoted or name != self.model})
        state.buffer[OWN] = value = own if type(own) is float else number(own)  # type: ignore[call-overload]
        self._core.serve(row, True, time)
        return value if self._named else own  # type: ignore[return-value]


def _prediction(model: Any, x: Features, keywords: Keywords) -> Any:
    return call(model.predict_one, x, keywords=keywords) if keywords else model.predict_one(x)


@shared(CLASSIFIER)
@fixed_roster
@dataclass(eq=False, repr=False)
class MonitorClassifier(Monitor[Probabilities], Classifier, tag="monitor classifier"):
    """Serves one classifier's predictions unchanged, and tells you if another would do better.

    The other models are its challengers, and see the same examples. `report()` gives the regret
    against each: how much more the served model has lost. Its alert fires when a challenger is
    winning by more than chance explains, and `promote` then serves that challenger. A served model
    that has no probabilities yet is scored as if every class were equally likely, including those
    that appear before the label does.

    Parameters
    ----------
    model
        The model to serve: a river classifier, which is trained, a fitted scikit-learn model or a
        function. Or the name of a feature that holds the probabilities that were served elsewhere.
    challengers
        Models to compare with, in a list or a dict by name. River classifiers are trained. Fitted
        scikit-learn models and functions of the features are not. None gives two baselines: the
        share of each class, overall and recently. If `model` is a feature's name, None makes every
        other feature a challenger's forecast.
    {classes, loss, windows, switches, alert, max_pending, comparisons, metrics, auto_promote}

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
    metrics: Any = None
    auto_promote: bool = False

    def __post_init__(self) -> None:
        self._watch(losses.for_classification(self.loss))
        others = self._members.models.values() if self._members else ()
        self._set_up_classes(self.classes, others if self._named else [self._champion])

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import dummy, linear_model, naive_bayes

        yield {"model": linear_model.LogisticRegression(), "challengers": [dummy.PriorClassifier()]}
        yield {"model": naive_bayes.GaussianNB(), "challengers": [dummy.PriorClassifier()]}

    @shared(PREDICTING)
    def predict_proba_one(
        self,
        x: Features,
        *,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
        **keywords: Any,
    ) -> Probabilities:
        """Return the served model's probabilities by class, and remember them for scoring.

        Parameters
        ----------
        {x, id, time, segment, keywords}
        """
        if not keywords:
            return self._ask(x, id, time, segment, True)
        found: Probabilities = self._passing(keywords, self._ask, x, id, time, segment, True)
        return found

    @shared(PREDICTING)
    def predict_one(
        self,
        x: Features,
        *,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
        **keywords: Any,
    ) -> Any:
        """Return the class that the served model predicts. Its probabilities are what is scored.

        Parameters
        ----------
        {x, id, time, segment, keywords}
        """
        likeliest = self._passing(
            keywords, super().predict_one, x, id=id, time=time, segment=segment
        )
        return _prediction(self._champion, x, keywords) if self._chooses else likeliest

    @shared(BATCH)
    def predict_many(self, X: Any, *, id: Any = None, time: Any = None, segment: Any = None) -> Any:
        """Return the class that the served model predicts for each row, as a series.

        Parameters
        ----------
        {X, id, time, segment}
        """
        likeliest = super().predict_many(X, id=id, time=time, segment=segment)
        if not self._chooses:
            return likeliest
        rows = columns.rows(columns.columns(X), len(likeliest))
        return like(X, np.fromiter(map(self.model.predict_one, rows), object))

    @property
    def _chooses(self) -> bool:
        return not (self._named or isinstance(self._champion, Frozen))

    def _serve(self, x: Features, row: int, time: float) -> Probabilities:
        classes, state, core = self._classes, self._tracking, self._core
        promoted = len(self._tenures) > 1
        if self._members is None:
            p = x.get(self.model)
            # Single probabilities need no distributions, and are then 4 times as fast.
            if classes.binary and type(p) is float and p == p and state.try_stage(x, not promoted):
                state.buffer[OWN] = p  # type: ignore[call-overload]
                core.serve(row, True, time)
                return self._probabilities(row, p)
            forecasts = classes.distributions(x)
            own = forecasts.get(self.model, {}) if promoted else forecasts.pop(self.model, {})
            self._stage(forecasts)
        else:
            if self._named:
                own = classes.distributions(self._own_part(x)).get(self.model, {})
            else:
                classes.add(own := self._ask_champion(probabilities, x))
            forecasts = self._members.forecast(x, classifies=True)
            if promoted:
                forecasts[self.served] = own
            self._stage_forecasts(forecasts)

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
