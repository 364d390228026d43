"""Linear models trained by a method of online convex optimisation."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from streamregret.convex import AdaGrad, Method, Simplex
from streamregret.docstrings import LEARNER, shared
from streamregret.estimators._base.classes import BINARY
from streamregret.estimators._base.learner import Prediction
from streamregret.estimators._base.members import Models
from streamregret.estimators._base.pending import MAX_PENDING
from streamregret.estimators._linear.features import INTERCEPT, MAX_FEATURES
from streamregret.estimators._linear.gradient_model import GradientModel
from streamregret.estimators._linear.learner import LinearClassifier, LinearLearner, LinearRegressor
from streamregret.estimators._scoring import losses
from streamregret.estimators.optimizer import fresh, with_guarantee
from streamregret.regret.comparators.optional import Comparisons
from streamregret.regret.report import Report
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths


class Convex(LinearLearner[Prediction]):
    _stored = "_model"
    method: Method | None
    average: bool
    intercept: bool
    challengers: Models | None

    def _set_up_method(self, loss: losses.Loss) -> None:
        method = fresh(AdaGrad() if self.method is None else self.method)
        intercept = self.intercept and not isinstance(method.domain, Simplex)
        self._model = GradientModel(method, loss, self._classifies, self.average, intercept)
        self._set_up(loss, None, self.challengers)
        names = ["latest weights" if self.average else "average weights"]
        self._set_up_model(self._model, names, min(MAX_FEATURES, method.max_dimension - 1))

    @property
    def weights(self) -> dict[Hashable, Any]:
        """The weight served for each feature, and for the intercept under "(intercept)".

        With more than two classes each is a list, in the order of `classes_`.
        """
        model = self._model
        point = model.method.average if self.average else model.method.point
        rows = (point if model.outputs == 1 else point.reshape(-1, model.outputs)).tolist()
        return dict(zip([INTERCEPT] * model.intercept + [*self._features.index], rows, strict=True))

    def _report(self, detail: bool) -> Report:
        report, model = super()._report(detail), self._model
        return with_guarantee(report, model.method, model.withheld) if model.proved else report


@shared(LEARNER)
@dataclass(eq=False, repr=False)
class ConvexRegressor(Convex[float], LinearRegressor, tag="convex regressor"):
    """Linear regression by a method of online convex optimisation, with that method's guarantee.

    Features are not scaled, so they should be of similar size. `AdaptiveRegressor` does not need
    that. Text becomes one feature for each value. A round costs in proportion to the number of
    features seen so far. An example with an absurdly large gradient is skipped, or if it was among
    the first 32, the method starts again.

    On a bounded domain, the report gives the regret against the best fixed weights in hindsight as
    `windows["all"].point`, and the method's bound on it as `bounds["point"]`. Both are dropped once
    a label comes late, or a new feature appears on a domain other than a `Ball`.

    Parameters
    ----------
    {method}
    loss
        "squared", "absolute", or "pinball:0.9" for the 0.9 quantile.
    {average, intercept, challengers, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> from streamregret.convex import Ball, GradientDescent
    >>> model = ConvexRegressor(GradientDescent(Ball(5.0)))
    >>> for t in range(2000):
    ...     model.learn_one({"x": t % 3 - 1}, 2 * (t % 3 - 1) + 1)
    >>> {name: round(weight, 2) for name, weight in model.weights.items()}
    {'(intercept)': 1.0, 'x': 2.0}
    >>> report = model.report()
    >>> report.windows["all"].point.regret <= report.bounds["point"]
    True

    References
    ----------
    Zinkevich (2003). Online convex programming and generalized infinitesimal gradient ascent.
    """

    method: Method | None = None
    loss: str = "squared"
    average: bool = False
    intercept: bool = True
    challengers: Models | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        loss = self.loss
        if not isinstance(measure := losses.for_regression(loss), losses.Loss):
            raise ValueError(f"the loss is squared, absolute or pinball:QUANTILE, not {loss!r}")
        self._set_up_method(measure)


@shared(LEARNER)
@dataclass(eq=False, repr=False)
class ConvexClassifier(Convex[dict[Any, float]], LinearClassifier, tag="convex classifier"):
    """Logistic or softmax regression by a method of online convex optimisation.

    Features are not scaled, so they should be of similar size. `AdaptiveClassifier` does not need
    that. Text becomes one feature for each value. The loss is the log loss.

    On a bounded domain, the report gives the regret against the best fixed weights in hindsight as
    `windows["all"].point`, and the method's bound on it as `bounds["point"]`. Both are dropped once
    a label comes late, or a new feature appears on a domain other than a `Ball`.

    Parameters
    ----------
    {method}
    classes
        The possible labels. None means False and True.
    {average, intercept, challengers, windows, switches, alert, max_pending, comparisons}

    Examples
    --------
    >>> from streamregret.convex import FollowTheRegularizedLeader
    >>> model = ConvexClassifier(FollowTheRegularizedLeader(l1=0.01))
    >>> for t in range(1000):
    ...     model.learn_one({"signal": t % 2 - 0.5, "noise": t % 5 - 2}, t % 2 == 1)
    >>> model.predict_one({"signal": 0.5}), model.weights["noise"]
    (True, 0.0)

    References
    ----------
    Zinkevich (2003). Online convex programming and generalized infinitesimal gradient ascent.
    """

    method: Method | None = None
    classes: Sequence[Hashable] | None = None
    average: bool = False
    intercept: bool = True
    challengers: Models | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING
    comparisons: Comparisons | None = None

    def __post_init__(self) -> None:
        self._set_up_method(losses.Log())
        self._set_up_classes(BINARY if self.classes is None else self.classes, ())
        self._features.limit //= self._model.outputs
