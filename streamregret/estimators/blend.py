"""Learners that serve a weighted mix of their candidates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from streamregret.docstrings import CLASSIFIER, REGRESSOR, shared
from streamregret.estimators._base.classifier import Classifier, Probabilities
from streamregret.estimators._base.members import Models, listed
from streamregret.estimators._base.pending import MAX_PENDING
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._base.roster import Roster, fixed_roster
from streamregret.estimators._correction.recalibration import Recalibration
from streamregret.estimators._correction.shared_error import SharedError
from streamregret.estimators._scoring import losses
from streamregret.experts.base import Rule
from streamregret.experts.multi_scale import fresh
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


@shared(REGRESSOR)
@fixed_roster
@dataclass(eq=False, repr=False)
class BlendRegressor(Roster[float], Regressor, tag="blend regressor"):
    """Combines several forecasts into one, with weights that follow whichever is doing best.

    The forecasts that it blends are its candidates. They are either the features themselves, or the
    predictions of `models`. `report()` gives its regret: how much more it has lost than the best
    candidate in hindsight.

    The default weights are those of `MultiScale`, a variant of the ML-Poly rule. Under the squared
    loss, the default also corrects the weighted average for any bias, scale or persistent error
    that all the candidates share. The result is never negative unless a label or a forecast has
    been.

    A candidate is left out of a round if its forecast is missing, is not a number or is past 1e100.
    With no candidate, the prediction is the last label. A forecast that is ten thousand times
    further from the last label than anything so far is scored, but gets no weight in that round.

    Parameters
    ----------
    models
        The models to blend, in a list or a dict by name. River regressors are trained. Fitted
        scikit-learn models and functions of the features are not. With None, every feature is a
        forecast.
    {loss}
    rule
        A rule from `streamregret.experts`. Giving one turns the correction off, so the prediction
        is a weighted average that stays within the candidates' range.
    {windows, switches, alert, max_pending, comparisons, metrics}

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

    References
    ----------
    Gaillard, Stoltz and van Erven (2014). A second-order bound with excess losses.
    """

    _ROSTER = "models"
    models: Models | None = None
    loss: Any = "squared"
    rule: Rule | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None
    metrics: Any = None

    def __post_init__(self) -> None:
        self.models = listed(self.models)
        corrector = SharedError() if self.rule is None and self.loss == "squared" else None
        self._set_up(losses.for_regression(self.loss), fresh(self.rule), self.models, corrector)


@shared(CLASSIFIER)
@fixed_roster
@dataclass(eq=False, repr=False)
class BlendClassifier(Roster[Probabilities], Classifier, tag="blend classifier"):
    """Combines several forecasts of class probabilities, following whichever is doing best.

    The forecasts that it blends are its candidates. They are either the features themselves, or the
    predictions of `models`. `report()` gives its regret: how much more it has lost than the best
    candidate in hindsight.

    The default weights are those of `MultiScale`, a variant of the ML-Poly rule. Under the log or
    Brier loss, the default also recalibrates the weighted average by an online form of Platt
    scaling, to the extent that this has lowered the loss.

    Parameters
    ----------
    models
        The models to blend, in a list or a dict by name. River classifiers are trained. Fitted
        scikit-learn models and functions of the features are not. With None, every feature is a
        forecast: the probability of True, or a dict of probabilities by class.
    {classes, loss}
    rule
        A rule from `streamregret.experts`. Giving one turns the recalibration off, so the
        prediction is a weighted average of the candidates' probabilities.
    {windows, switches, alert, max_pending, comparisons, metrics}

    Examples
    --------
    >>> model = BlendClassifier(classes=("dry", "wet"))
    >>> for _ in range(100):
    ...     model.learn_one({"radar": 0.9, "almanac": 0.3}, "wet")
    >>> model.predict_one({"radar": 0.2, "almanac": 0.9})
    'dry'

    References
    ----------
    Gaillard, Stoltz and van Erven (2014). A second-order bound with excess losses.
    Platt (1999). Probabilistic outputs for support vector machines and comparisons to regularized
    likelihood methods.
    """

    _ROSTER = "models"
    models: Models | None = None
    classes: Sequence[Hashable] | None = None
    loss: Any = "log"
    rule: Rule | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None
    metrics: Any = None

    def __post_init__(self) -> None:
        self.models = listed(self.models)
        corrector = Recalibration() if self.rule is None and self.loss in ("log", "brier") else None
        self._set_up(losses.for_classification(self.loss), fresh(self.rule), self.models, corrector)
        self._set_up_classes(self.classes, self._members.models.values() if self._members else ())
