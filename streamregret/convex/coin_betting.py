"""Optimisation with no learning rate, by betting on the gradients."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method
from streamregret.convex.domains import TOLERANCE, Domain, dot, positive
from streamregret.docstrings import METHOD, shared


@shared(METHOD)
class CoinBetting(Method, tag="coin betting"):
    """Coin betting: optimisation with no learning rate, and no guess at the size of the optimum.

    With g the gradients and G a bound on their norms, it bets a share of its wealth on the mean of
    -g / G so far, and plays the bet as its point. On a bounded domain it plays the bet's
    projection, and ignores the part of a gradient that would push the bet further out.

    For any convex losses with gradients within G, the regret over T rounds against a point at
    distance r from the start is at most G (1 + r sqrt(T ln(1 + 24 T^2 r^2))), for every r at once.

    Parameters
    ----------
    {domain}
    gradient_bound
        G. If it is None or is exceeded, the largest norm so far is used, and no bound is reported.

    Examples
    --------
    >>> import numpy as np
    >>> method = CoinBetting()
    >>> method.resize(1)
    >>> for _ in range(2000):
    ...     method.step(np.sign(method.point - 1000))
    >>> method.average.round(-2)
    array([1000.])

    References
    ----------
    Orabona and Pál (2016). Coin betting and parameter-free online learning.
    Cutkosky (2020). Parameter-free, dynamic, and strongly-adaptive online learning.
    """

    by_coordinate = ("coins", "bet", "overshoot")

    promised: float
    largest: float
    wealth: float
    coins: Vector
    bet: Vector
    overshoot: Vector
    """How far the bet lies beyond the point."""

    def __init__(self, domain: Domain | None = None, gradient_bound: float | None = None) -> None:
        super().__init__(domain)
        self.gradient_bound = gradient_bound
        if gradient_bound is not None:
            self.promised = positive("gradient_bound", gradient_bound)
        self.largest, self.wealth = self.promised, 1.0

    @kernel
    def move(self, gradient: Vector) -> None:
        self.largest = max(self.largest, math.sqrt(dot(gradient, gradient)))
        if self.largest == 0:
            return
        overshoot = self.overshoot
        outward, distance = dot(gradient, overshoot), dot(overshoot, overshoot)
        outside = distance > (TOLERANCE * self.diameter) ** 2  # Rounding error has no direction.
        ignored = outward / distance if outside and outward < 0 else 0.0
        for i in range(gradient.size):
            coin = (ignored * overshoot[i] - gradient[i]) / self.largest
            self.wealth += coin * self.bet[i]
            self.coins[i] += coin
        self.wealth = min(self.wealth, 1e100)  # A loss with no minimum would make it overflow.
        for i in range(gradient.size):
            self.bet[i] = self.wealth * self.coins[i] / (self.rounds + 1)
            self.point[i] = overshoot[i] = self.start[i] + self.bet[i]
        self.domain.project(self.point, self.unit)
        for i in range(gradient.size):
            overshoot[i] -= self.point[i]

    @kernel
    def clear(self) -> None:
        self.largest, self.wealth = self.promised, 1.0
        for i in range(self.coins.size):
            self.coins[i] = self.bet[i] = self.overshoot[i] = 0.0

    def bound(self) -> float | None:
        if not 0 < self.largest <= self.promised * (1 + 1e-12):
            return None
        spread = self.rounds * math.log1p(24 * (self.rounds * self.diameter) ** 2)
        return self.largest * (1 + self.diameter * math.sqrt(spread))
