"""Projected online gradient descent, which is mirror descent with the Euclidean map."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method, descend
from streamregret.convex.domains import Domain, dot, positive


class GradientDescent(Method, tag="gradient descent"):
    """Steps against the gradient and projects: w = project(w - rate g).

    By default the rate is D / sqrt(2 S), and regret on any convex losses is at most
    D sqrt(2 S). At a fixed rate it is at most D^2 / (2 rate) + rate S / 2.

    Parameters
    ----------
    domain
        Unconstrained by default.
    rate
        A fixed rate.

    Examples
    --------
    >>> import numpy as np
    >>> from streamregret.convex import Ball
    >>> method = GradientDescent(Ball(1.0))
    >>> method.resize(2)
    >>> method.step(np.array([3.0, -4.0]))
    >>> method.point
    array([-0.6,  0.8])

    References
    ----------
    Zinkevich, 2003. Online convex programming and generalized infinitesimal gradient ascent.
    """

    fixed_rate: float

    def __init__(self, domain: Domain | None = None, rate: float | None = None) -> None:
        super().__init__(domain)
        self.rate = rate
        self.fixed_rate = 0.0 if rate is None else positive("rate", rate)

    @kernel
    def move(self, gradient: Vector) -> None:
        if self.squares > 0:
            rate = self.fixed_rate or self.diameter / math.sqrt(2 * self.squares)
            descend(self.point, gradient, rate)
            self.domain.project(self.point, self.unit)

    def bound(self) -> float:
        if self.rate is None:
            return self.diameter * math.sqrt(2 * self.squares)
        return self.diameter**2 / (2 * self.rate) + self.rate * self.squares / 2


class EuclideanMirrorDescent(GradientDescent, tag="euclidean mirror descent"):
    """Mirror descent with the map |w|^2 / 2. Its update and bound are `GradientDescent`'s."""


class StronglyConvexDescent(Method, tag="strongly convex descent"):
    """Gradient descent at the rate 1 / (curvature t), for strongly convex losses.

    If every loss is `curvature`-strongly convex, regret is at most the sum of
    |g_t|^2 / (2 curvature t), and so G^2 (1 + ln T) / (2 curvature) for gradients within G.

    A rate above 1 / `smoothness` would overshoot, and on large features diverge, so the estimators
    hold it to that. Whatever 1 / rate then gains in a round beyond `curvature` adds D^2 / 2 times
    as much to the bound.

    Examples
    --------
    On the loss (w - y)^2 / 2 it plays the mean of the y so far.

    >>> method = StronglyConvexDescent(curvature=1.0)
    >>> method.resize(1)
    >>> for y in 1, 2, 6:
    ...     method.step(method.point - y)
    >>> method.point
    array([3.])

    References
    ----------
    Hazan, Agarwal and Kale, 2007. Logarithmic regret algorithms for online convex optimization.
    """

    curvature: float
    stiffness: float
    """One over the last rate."""
    allowance: float
    played_squares: float

    def __init__(self, domain: Domain | None = None, curvature: float = 1.0) -> None:
        super().__init__(domain)
        self.curvature = positive("curvature", curvature)

    @kernel
    def move(self, gradient: Vector) -> None:
        usual = self.stiffness + self.curvature
        self.stiffness = max(self.curvature * self.rounds, self.smoothness)
        rate, leap = 1 / self.stiffness, max(self.stiffness - usual, 0.0)
        self.allowance += (rate * dot(gradient, gradient) + leap * self.diameter**2) / 2
        self.played_squares += dot(self.point, self.point)
        descend(self.point, gradient, rate)
        self.domain.project(self.point, self.unit)

    @kernel
    def clear(self) -> None:
        self.stiffness = self.allowance = self.played_squares = 0.0

    def regret(self) -> float:
        """The most, over u, of the sum of <g, w - u> - curvature |w - u|^2 / 2."""
        best = self.average - self.total / (self.curvature * max(self.rounds, 1))
        self.domain.project(best, self.unit)
        distances = self.played_squares + self.rounds * best @ (best - 2 * self.average)
        return float(self.paid - self.total @ best - self.curvature * distances / 2)

    def bound(self) -> float:
        return self.allowance
