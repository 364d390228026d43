"""Learners that serve a weighted mix of their candidates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from streamregret.estimators._base.classifier import Classifier
from streamregret.estimators._base.members import Models, listed
from streamregret.estimators._base.pending import MAX_PENDING
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._scoring import losses
from streamregret.experts.base import Rule
from streamregret.experts.multi_scale import fresh
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


@dataclass(eq=False, repr=False)
class BlendRegressor(Regressor, tag="blend regressor"):
    """Blends forecasts, with weights that adapt at every time scale, and tracks its regret.

    A candidate sits out any round in which its forecast is missing, not a number or past 1e100.
    The prediction always lies within the others' range; with no candidate it is the last label.
    A forecast ten thousand times further from the last label than anything so far is scored, but
    left out of that round's prediction.

    Parameters
    ----------
    models
        River regressors to train and blend, by name or in a list. With None, every feature is a
        candidate's forecast.
    loss
        "squared", "absolute", "pinball:0.9" for a quantile, or a river regression loss.
    rule
        One of `streamregret.experts`. The default, `MultiScale`, has nothing to tune.
    windows, switches, alert, comparisons
        As for `RegretTracker`.
    max_pending
        The most predictions remembered while their labels are on the way.

    Examples
    --------
    >>> model = BlendRegressor()
    >>> for y in range(100):
    ...     x = {"low": y - 1.0, "high": y + 3.0}
    ...     prediction = model.predict_one(x)
    ...     model.learn_one(x, y)
    >>> round(prediction)
    99
    >>> static = model.report().windows["all"].static
    >>> static.candidate, static.regret < 0
    ('low', True)
    """

    models: Models | None = None
    loss: Any = "squared"
    rule: Rule | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self.models = listed(self.models)
        self._set_up(losses.for_regression(self.loss), fresh(self.rule), self.models)


@dataclass(eq=False, repr=False)
class BlendClassifier(Classifier, tag="blend classifier"):
    """Blends probabilities, with weights that adapt at every time scale, and tracks its regret.

    Parameters
    ----------
    models
        River classifiers to train and blend, by name or in a list. With None, every feature is a
        candidate's forecast: the probability of True, or a dict of probabilities by class.
    classes
        The labels, if they are known. With two, a single number is the probability of the second.
        A feature may then also be a vote for a class, or hold one class's probability under a
        name such as "bookie.H".
    loss
        "log", "brier", a river binary loss, or river's `CrossEntropy`.
    rule, windows, switches, alert, max_pending, comparisons
        As for `BlendRegressor`.

    Examples
    --------
    >>> model = BlendClassifier(classes=("dry", "wet"))
    >>> for _ in range(100):
    ...     model.learn_one({"radar": 0.9, "almanac": 0.3}, "wet")
    >>> model.predict_one({"radar": 0.2, "almanac": 0.9})
    'dry'
    """

    models: Models | None = None
    classes: Sequence[Hashable] | None = None
    loss: Any = "log"
    rule: Rule | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self.models = listed(self.models)
        self._set_up(losses.for_classification(self.loss), fresh(self.rule), self.models)
        self._set_up_classes(self.classes, self._members.models.values() if self._members else ())
