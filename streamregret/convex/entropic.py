"""Mirror descent with the entropy map, also known as exponentiated gradient."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method
from streamregret.convex.domains import Simplex, positive


class EntropicMirrorDescent(Method, tag="entropic mirror descent"):
    """Exponentiated gradient: mirror descent on the simplex, for mixtures and portfolios.

    With g the gradients, it plays weights proportional to exp(-rate * sum of g).

    Let R sum each gradient's squared range, (max g - min g)^2, in d dimensions. For any convex
    losses, the regret against the best fixed point is at most ln(d) / rate + rate R / 8 at a fixed
    rate. At the default rate it is at most sqrt(R) (sqrt(ln d) / 2 + (1 + sqrt 2) max(1, sqrt(ln d)
    / 4)).

    Parameters
    ----------
    rate
        A fixed learning rate. None gives 2 sqrt(ln(d) / R), applied to all the gradients so far.

    Examples
    --------
    >>> import numpy as np
    >>> method = EntropicMirrorDescent(rate=math.log(3))
    >>> method.resize(2)
    >>> method.step(np.array([0.0, 1.0]))
    >>> method.point
    array([0.75, 0.25])

    References
    ----------
    Kivinen and Warmuth (1997). Exponentiated gradient versus gradient descent for linear
    predictors.
    """

    fixed_rate: float
    ranges: float

    def __init__(self, rate: float | None = None) -> None:
        super().__init__(Simplex())
        self.rate = rate
        self.fixed_rate = 0.0 if rate is None else positive("rate", rate)

    def resize(self, dimension: int) -> None:
        known = self.point.size
        super().resize(dimension)
        # Adding a constant to every gradient changes nothing, so zero is no neutral history.
        self.total[known:] = self.paid

    @kernel
    def move(self, gradient: Vector) -> None:
        low, high, best = math.inf, -math.inf, math.inf
        for i in range(gradient.size):
            low, high = min(low, gradient[i]), max(high, gradient[i])
            best = min(best, self.total[i])
        self.ranges += (high - low) ** 2
        if self.ranges == 0:
            return
        rate = self.fixed_rate or 2 * math.sqrt(math.log(gradient.size) / self.ranges)
        mass = 0.0
        for i in range(gradient.size):
            self.point[i] = math.exp(rate * (best - self.total[i]))
            mass += self.point[i]
        for i in range(gradient.size):
            self.point[i] /= mass

    @kernel
    def clear(self) -> None:
        self.ranges = 0.0

    def bound(self) -> float:
        entropy = math.log(self.point.size)
        if self.rate is not None:
            return entropy / self.rate + self.rate * self.ranges / 8
        root = math.sqrt(entropy)
        return math.sqrt(self.ranges) * (root / 2 + (1 + math.sqrt(2)) * max(1, root / 4))
