"""Any river model, made to follow drift by blending copies of it of different ages."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from river import base
from river.base.estimator import unwrap_estimator

from streamregret.docstrings import RESTARTED, shared
from streamregret.estimators._base.batches import BatchLearner
from streamregret.estimators._base.classifier import Classifier
from streamregret.estimators._base.members import Members
from streamregret.estimators._base.pending import MAX_PENDING, Features
from streamregret.estimators._base.regressor import Regressor
from streamregret.estimators._scoring import losses
from streamregret.estimators._scoring.blender import Blender
from streamregret.experts.base import Rule
from streamregret.experts.geometric_cover import starting_level
from streamregret.experts.multi_scale import fresh
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

STRIDE = 16
"""Rounds between the starts of copies."""
HASTE = 8
"""How many times the hasty copy learns each round."""
ORIGINAL, KEPT, HASTY = "original", "kept", "hasty"


@shared(RESTARTED)
@dataclass(eq=False, repr=False)
class StronglyAdaptive(BatchLearner[Any]):
    """Makes any river regressor or classifier recover quickly from drift, by blending restarts.

    A fresh clone of the model starts every 16 rounds. Most clones are soon dropped and a few live
    long, on the schedule of a geometric cover, so round t trains O(log t) of them. After a change,
    a young clone has no stale knowledge, and takes the weight.

    The report names the clones by their lifetimes, such as "every 64 rounds". Three more never
    expire. "original" is the model itself. "kept" is the last clone that was spared for having more
    weight than the one kept before. "hasty" learns each example eight times, since a restart does
    little for a model that takes small steps.

    With `rule=AdaNormalHedge()` there is a guarantee: if the loss is convex and bounded, and the
    model's regret over T rounds is O(sqrt T), the regret on any interval I is O(sqrt(|I| ln T)).
    The default rule has no such proof, but is more accurate in the benchmarks.

    Parameters
    ----------
    {model, loss, rule, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> from river import dummy, stats
    >>> model = StronglyAdaptive(dummy.StatisticRegressor(stats.Mean()))
    >>> for y in [10.0] * 1000 + [20.0] * 50:
    ...     model.learn_one({}, y)
    >>> round(model.predict_one({})), round(model.model.predict_one({}))
    (20, 10)

    References
    ----------
    Jun, Orabona, Wright and Willett (2017). Improved strongly adaptive online learning using coin
    betting.
    """

    _stored = "_taught"
    _core: Blender = field(init=False)
    _members: Members = field(init=False)

    model: Any
    loss: Any = None
    rule: Rule | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __new__(cls, model: Any = None, *args: Any, **kwargs: Any) -> Self:
        """River tells regressors from classifiers by their class, so take the model's side."""
        return object.__new__(_kind(model) if cls is StronglyAdaptive else cls)

    def __post_init__(self) -> None:
        self._taught = 0
        rule, models = fresh(self.rule), {ORIGINAL: self.model, HASTY: self.model.clone()}
        if isinstance(self, Classifier):
            self._set_up(losses.for_classification(self.loss or "log"), rule, models)
            self._set_up_classes(None, [self.model])
        else:
            self._set_up(losses.for_regression(self.loss or "squared"), rule, models)

    def _teach(self, x: Features, y: Any, w: float) -> None:
        super()._teach(x, y, w)
        if self._core.doubting:
            return
        self._members.learn(x, y, w, [HASTY] * (HASTE - 1))
        self._taught += 1
        if self._taught % STRIDE == 0:
            lifetime = 2 * STRIDE << starting_level(self._taught // STRIDE)
            self._restart(f"every {lifetime} rounds")

    def _show_roster(self) -> None:
        self.model = self._members.models[ORIGINAL]

    def _restart(self, name: str) -> None:
        models, weights = self._members.models, self._weights()
        if weights.get(name, 0) > weights.get(KEPT, 0):
            models[KEPT] = models[name]
            self._hand_over(KEPT, self._tracking.index[name])
        models[name] = self.model.clone()
        self._hand_over(name, -1)  # The last slot holds a newcomer's state.

    def _hand_over(self, name: Hashable, source: int) -> None:
        """Give a slot that has changed hands the standing that the rule holds for `source`."""
        (slot,) = self._tracking.admit([name])
        index = np.arange(self._core.staged.size)
        index[slot] = index[source]
        self._core.rule.reindex(index)
        # Labels still on their way would credit the new holder with the old one's forecasts.
        self._core.served.present[:, slot] = 0

    def _bounds(self) -> dict[str, float]:
        """The rule's are against a candidate's whole life, and here each has many."""
        return {}


@shared(RESTARTED)
class StronglyAdaptiveRegressor(StronglyAdaptive, Regressor, tag="strongly adaptive regressor"):
    """Makes a river regressor recover quickly from drift, by blending clones of different ages.

    This is the class that `StronglyAdaptive(regressor)` returns. Name it directly where a type
    checker needs to know that the result is a regressor.

    Parameters
    ----------
    {model, loss, rule, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> from river import dummy, stats
    >>> model = StronglyAdaptiveRegressor(dummy.StatisticRegressor(stats.Mean()))
    >>> for y in [10.0] * 200 + [20.0] * 50:
    ...     model.learn_one({}, y)
    >>> round(model.predict_one({}))
    20

    References
    ----------
    Jun, Orabona, Wright and Willett (2017). Improved strongly adaptive online learning using coin
    betting.
    """

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}


@shared(RESTARTED)
class StronglyAdaptiveClassifier(StronglyAdaptive, Classifier, tag="strongly adaptive classifier"):
    """Makes a river classifier recover quickly from drift, by blending clones of different ages.

    This is the class that `StronglyAdaptive(classifier)` returns. Name it directly where a type
    checker needs to know that the result is a classifier.

    Parameters
    ----------
    {model, loss, rule, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> from river import dummy
    >>> model = StronglyAdaptiveClassifier(dummy.PriorClassifier())
    >>> for y in ["dry"] * 200 + ["wet"] * 50:
    ...     model.learn_one({}, y)
    >>> model.predict_one({}), model.model.predict_one({})
    ('wet', 'dry')

    References
    ----------
    Jun, Orabona, Wright and Willett (2017). Improved strongly adaptive online learning using coin
    betting.
    """

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model

        yield {"model": linear_model.LogisticRegression()}


def _kind(model: Any) -> Any:
    if isinstance(model, base.Estimator):
        if isinstance(unwrap_estimator(model), base.Classifier):
            return StronglyAdaptiveClassifier
        if isinstance(unwrap_estimator(model), base.Regressor):
            return StronglyAdaptiveRegressor
    raise TypeError(f"model must be a river regressor or classifier, not {model!r}")
