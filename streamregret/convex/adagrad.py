"""Gradient descent with a rate for each coordinate."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method
from streamregret.convex.domains import Domain
from streamregret.docstrings import METHOD, shared

FLOOR = 1e-12
"""The least share of S that a coordinate is taken to have, so that the metric is a norm."""


@shared(METHOD)
class AdaGrad(Method, tag="adagrad"):
    """AdaGrad: gradient descent with a learning rate for each coordinate.

    Let S_i be the sum of coordinate i's squared gradients, and W the domain's width along an axis.
    Coordinate i steps at the rate W / sqrt(2 S_i), and the point is projected in the matching norm.

    On a bounded domain, for any convex losses, the regret against the best fixed point is at most W
    times the sum of sqrt(2 S_i). On a box with sparse gradients that is far below gradient
    descent's.

    Parameters
    ----------
    {domain}

    Examples
    --------
    >>> import numpy as np
    >>> method = AdaGrad()
    >>> method.resize(2)
    >>> method.step(np.array([100.0, -0.1]))
    >>> method.point.round(2)
    array([-0.71,  0.71])

    References
    ----------
    Duchi, Hazan and Singer (2011). Adaptive subgradient methods for online learning and stochastic
    optimization.
    """

    by_coordinate = ("own_squares", "metric")

    width: float
    own_squares: Vector
    metric: Vector

    def __init__(self, domain: Domain | None = None) -> None:
        super().__init__(domain)
        self.width = self.domain.diameter(1)

    @kernel
    def move(self, gradient: Vector) -> None:
        floor = FLOOR * self.squares
        if floor == 0:
            return
        for i in range(gradient.size):
            self.own_squares[i] += gradient[i] ** 2
            self.metric[i] = math.sqrt(2 * max(self.own_squares[i], floor))
            self.point[i] -= self.width * gradient[i] / self.metric[i]
        self.domain.project(self.point, self.metric)

    @kernel
    def clear(self) -> None:
        self.own_squares.fill(0.0)
        self.metric.fill(0.0)

    def bound(self) -> float:
        return self.width * float(self.metric.sum())
