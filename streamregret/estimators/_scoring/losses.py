"""Losses, each a sum over a forecast's components of `value(component, target)`.

A regression forecast has one component, whose target is the label. A classifier's has one for
each class, whose target is 1 for the true class and 0 for the others.
"""

import math
from typing import Any

from streamregret.compiled import Compiled, kernel
from streamregret.state import Stateful

SMALLEST_PROBABILITY = 1e-15


class Loss(Compiled):
    def value(self, forecast: float, target: float) -> float:
        raise NotImplementedError

    def slope(self, forecast: float, target: float) -> float:
        raise NotImplementedError

    @kernel
    def scale(self, components: int) -> float:
        return 1.0


class Squared(Loss, tag="squared loss"):
    @kernel
    def value(self, forecast: float, target: float) -> float:
        return (forecast - target) * (forecast - target)

    @kernel
    def slope(self, forecast: float, target: float) -> float:
        return 2 * (forecast - target)


class Brier(Squared, tag="brier loss"):
    """Summed over the classes, except that two classes count their one error once."""

    @kernel
    def scale(self, components: int) -> float:
        return 0.5 if components == 2 else 1.0


class Pinball(Loss, tag="pinball loss"):
    """Costs `under` for each unit by which the forecast is too low, and `over` if too high."""

    under: float
    over: float

    def __init__(self, under: float, over: float) -> None:
        self.under, self.over = under, over

    @kernel
    def value(self, forecast: float, target: float) -> float:
        return max(self.over * (forecast - target), self.under * (target - forecast))

    @kernel
    def slope(self, forecast: float, target: float) -> float:
        return self.over * (forecast > target) - self.under * (forecast < target)


class Log(Loss, tag="log loss"):
    @kernel
    def value(self, forecast: float, target: float) -> float:
        return -math.log(max(forecast, SMALLEST_PROBABILITY)) if target else 0.0

    @kernel
    def slope(self, forecast: float, target: float) -> float:
        return -target / max(forecast, SMALLEST_PROBABILITY)


class RiverLoss(Stateful, tag="river loss"):
    """A river regression loss. No kernel can call it, so rounds are measured in Python."""

    _stored = "loss"

    def __init__(self, loss: Any) -> None:
        self.loss = loss

    def value(self, forecast: float, target: float) -> float:
        return float(self.loss(float(target), float(forecast)))

    def slope(self, forecast: float, target: float) -> float:
        return float(self.loss.gradient(float(target), float(forecast)))

    def scale(self, components: int) -> float:
        return 1.0

    def expect(self, label: float) -> None:
        """Take note of the round's label, or of its class's position."""


class RiverBinaryLoss(RiverLoss, tag="river binary loss"):
    """A river binary loss, which takes the log odds of the second class."""

    _transient = "positive"
    positive = True

    def expect(self, label: float) -> None:
        self.positive = label == 1

    def value(self, forecast: float, target: float) -> float:
        return float(self.loss(self.positive, self._log_odds(forecast))) if target else 0.0

    def slope(self, forecast: float, target: float) -> float:
        gradient = self.loss.gradient(self.positive, self._log_odds(forecast))
        spread = max(forecast * (1 - forecast), SMALLEST_PROBABILITY)
        return float(target * (gradient if self.positive else -gradient) / spread)

    def _log_odds(self, forecast: float) -> float:
        odds = max(forecast, SMALLEST_PROBABILITY) / max(1 - forecast, SMALLEST_PROBABILITY)
        return math.log(odds) if self.positive else -math.log(odds)


def for_regression(loss: Any) -> Loss | RiverLoss:
    """The loss for "squared", "absolute", "pinball:0.9" or a river regression loss."""
    if loss == "squared":
        return Squared()
    if loss == "absolute":
        return Pinball(1, 1)
    if loss == "pinball":
        return Pinball(0.5, 0.5)
    if isinstance(loss, str) and loss.startswith("pinball:"):
        return _pinball(loss.removeprefix("pinball:"))
    from river.optim import losses  # It is slow to load.

    if isinstance(loss, losses.RegressionLoss):
        return RiverLoss(loss)
    choices = "squared, absolute, pinball:QUANTILE or a river regression loss"
    raise ValueError(f"a regressor's loss is {choices}, not {loss!r}")


def _pinball(text: str) -> Pinball:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1:
        raise ValueError(f"the pinball loss takes a quantile between 0 and 1, not {text!r}")
    return Pinball(float(text), 1 - float(text))


def for_classification(loss: Any) -> Loss | RiverLoss:
    """The loss for "log", "brier", a river binary loss or river's cross-entropy."""
    if loss in ("log", "brier"):
        return Log() if loss == "log" else Brier()
    from river.optim import losses

    if isinstance(loss, losses.BinaryLoss):
        return RiverBinaryLoss(loss)
    if isinstance(loss, losses.CrossEntropy) and not loss.class_weight:
        return Log()
    choices = "log, brier, a river binary loss or an unweighted CrossEntropy"
    raise ValueError(f"a classifier's loss is {choices}, not {loss!r}")
