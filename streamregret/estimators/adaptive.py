"""Linear models with nothing to tune."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamregret.convex.filters.kalman import Drift
from streamregret.convex.filters.linear import LinearModels
from streamregret.convex.filters.soft_bayes import SoftBayes
from streamregret.docstrings import LEARNER, shared
from streamregret.estimators._base.classes import BINARY, Classes
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._base.members import Models
from streamregret.estimators._base.pending import MAX_PENDING
from streamregret.estimators._linear.features import MAX_FEATURES
from streamregret.estimators._linear.feed import DelayFeed
from streamregret.estimators._linear.learner import LinearClassifier, LinearLearner, LinearRegressor
from streamregret.estimators._scoring.losses import Log, Loss, Squared
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

FILTERS = {
    "cautious": Drift(prior=0.003, weights=0.0),
    "steady": Drift(prior=0.1, weights=1e-5),
    "slow drift": Drift(prior=1.0, weights=1e-3),
    "medium drift": Drift(prior=0.3, weights=0.03),
    "fast drift": Drift(prior=1.0, weights=1.0),
    "sudden drift": Drift(prior=10.0, weights=30.0),
    "slow level": Drift(prior=0.1, weights=1e-3, level=0.1),
    "fast level": Drift(prior=1.0, weights=0.03, level=3.0),
}
LAST_LABEL = "last label"
LAST_LABEL_DRIFT = 1.0
"""It assumes a random walk, so that each round of delay adds as much error as the first."""


class PresumedClasses(Classes, tag="presumed classes"):
    """Classes in which a first label of 0 or 1 implies the other, until a different one appears.

    Otherwise the second class would get a probability of 0, whose log loss is more than thousands
    of good rounds save.
    """

    def add(self, labels: Iterable[Any]) -> None:
        for label in labels:
            if not self.labels and label in BINARY:
                self.labels, self.index = [*map(type(label), BINARY)], {label: int(label)}
            elif label not in self.index and len(self.index) < len(self.labels):
                self.index[label] = 1 - sum(self.index.values())
                self.labels[self.index[label]] = label
            else:
                super().add([label])


class Adaptive(LinearLearner[Prediction]):
    challengers: Models | None
    last_label: bool
    max_features: int

    def _set_up_filters(self, loss: Loss) -> None:
        names = [*FILTERS, LAST_LABEL] if self.last_label else [*FILTERS]
        self._set_up(loss, SoftBayes(), self.challengers)
        models = LinearModels(list(FILTERS.values()), self._classifies, self.last_label)
        self._set_up_model(models, names, self.max_features)
        core: Any = self._core
        core.benched[len(names) :] = 1  # Every challenger starts as a copy of a spare slot.

    def _restore(self) -> None:
        super()._restore()
        if hasattr(self, "_features"):
            core: Any = self._core
            drifts = [drift.weights + drift.level for drift in FILTERS.values()]
            drifts += [LAST_LABEL_DRIFT] if self.last_label else []
            self._feed = DelayFeed(core, self._features.model, core.rule, np.array(drifts))


@shared(LEARNER)
@dataclass(eq=False, repr=False)
class AdaptiveRegressor(Adaptive[float], LinearRegressor, tag="adaptive regressor"):
    """Linear regression on raw features that follows drift, with nothing to tune.

    It standardises the features as they come, and tracks the weights with eight Kalman filters that
    assume different speeds of drift. Their predictions are blended by the Soft-Bayes rule. The
    later labels come, the more it leans to the steadier filters. `report()` gives its regret
    against those inner models and any challengers. It has no proved bound.

    A feature may be a number in any units, text, a time or a list of tags, and may be missing or
    new in any round. Outliers among features and labels are clipped. Up to 80 frequent inputs are
    fitted jointly, at a cost quadratic in their number. Each other input costs O(1) when it is
    present.

    Parameters
    ----------
    {challengers, last_label, max_features, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> model = AdaptiveRegressor()
    >>> for t in range(500):
    ...     area, town = 40 + t * 37 % 100, ["Bath", "Hull", "York"][t % 3]
    ...     model.learn_one({"area": area, "town": town}, 3000 * area + 50_000 * (town == "Bath"))
    >>> round(model.predict_one({"area": 100, "town": "Bath"}), -3)
    350000.0

    References
    ----------
    Kalman (1960). A new approach to linear filtering and prediction problems.
    Orseau, Lattimore and Legg (2017). Soft-Bayes: Prod for mixtures of experts with log-loss.
    """

    challengers: Models | None = None
    last_label: bool = True
    max_features: int = MAX_FEATURES
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self._set_up_filters(Squared())


@shared(LEARNER)
@dataclass(eq=False, repr=False)
class AdaptiveClassifier(Adaptive[dict[Any, float]], LinearClassifier, tag="adaptive classifier"):
    """Logistic or softmax regression on raw features that follows drift, with nothing to tune.

    It standardises the features as they come, and tracks the weights with eight approximate Kalman
    filters that assume different speeds of drift. Their probabilities are blended by the Soft-Bayes
    rule. `report()` gives its regret, in log loss, against those inner models and any challengers.
    It has no proved bound.

    A feature may be a number in any units, text, a time or a list of tags, and may be missing or
    new in any round. Time and memory grow in proportion to the number of classes.

    Parameters
    ----------
    {challengers}
    classes
        The possible labels. With None they are added as they appear, and a first label of 0, 1,
        False or True is taken to mean that the other one may follow.
    {last_label, max_features, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> model = AdaptiveClassifier()
    >>> for _ in range(20):
    ...     model.learn_one({"words": ["win", "cash", "now"], "links": 9}, "spam")
    ...     model.learn_one({"words": ["lunch", "now"], "links": 0}, "ham")
    >>> model.predict_one({"words": ["cash", "prize"]})
    'spam'

    References
    ----------
    Kalman (1960). A new approach to linear filtering and prediction problems.
    Orseau, Lattimore and Legg (2017). Soft-Bayes: Prod for mixtures of experts with log-loss.
    """

    challengers: Models | None = None
    classes: Sequence[Hashable] | None = None
    last_label: bool = True
    max_features: int = MAX_FEATURES
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self._set_up_filters(Log())
        self._set_up_classes(self.classes, [None])
        self._classes = PresumedClasses(self.classes)

    def _add_class(self, y: Any) -> None:
        """Add it, and restate outstanding predictions in terms of the new classes."""
        classes, served = self._classes, self._core.served
        before = list(classes.labels)
        classes.add([y])
        self._fit_components()
        if before and y not in before:
            named = ~served.blank_rows()
            served.predictions[named, :, classes.index[y]] = 0
            served.forecasts[named, classes.index[y]] = 0
