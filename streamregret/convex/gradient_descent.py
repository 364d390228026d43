"""Projected online gradient descent, which is mirror descent with the Euclidean map."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method, descend
from streamregret.convex.domains import Domain, dot, positive
from streamregret.docstrings import METHOD, shared


@shared(METHOD)
class GradientDescent(Method, tag="gradient descent"):
    """Projected online gradient descent: w = project(w - rate g), for the gradient g.

    Let D be the domain's diameter, and S the sum of the gradients' squared norms. On a bounded
    domain, for any convex losses, the regret against the best fixed point is at most D sqrt(2 S) at
    the default rate. At a fixed rate it is at most D^2 / (2 rate) + rate S / 2.

    Parameters
    ----------
    {domain}
    rate
        A fixed learning rate. None gives D / sqrt(2 S), which needs no tuning.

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
    Zinkevich (2003). Online convex programming and generalized infinitesimal gradient ascent.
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


@shared(METHOD)
class EuclideanMirrorDescent(GradientDescent, tag="euclidean mirror descent"):
    """Mirror descent with the map |w|^2 / 2, which is another name for `GradientDescent`.

    Its update is w = project(w - rate g), for the gradient g. Let D be the domain's diameter, and S
    the sum of the gradients' squared norms. On a bounded domain, for any convex losses, the regret
    against the best fixed point is at most D sqrt(2 S) at the default rate.

    Parameters
    ----------
    {domain}
    rate
        A fixed learning rate. None gives D / sqrt(2 S), which needs no tuning.

    Examples
    --------
    >>> import numpy as np
    >>> method = EuclideanMirrorDescent(rate=0.5)
    >>> method.resize(2)
    >>> method.step(np.array([3.0, -4.0]))
    >>> method.point
    array([-1.5,  2. ])

    References
    ----------
    Beck and Teboulle (2003). Mirror descent and nonlinear projected subgradient methods for convex
    optimization.
    """


@shared(METHOD)
class StronglyConvexDescent(Method, tag="strongly convex descent"):
    """Gradient descent at the rate 1 / (curvature t) in round t, for strongly convex losses.

    If every loss is `curvature`-strongly convex, the regret against the best fixed point is at most
    the sum of |g_t|^2 / (2 curvature t), for the gradients g_t. Over T rounds with gradients within
    G, that is at most G^2 (1 + ln T) / (2 curvature).

    On large features that rate would overshoot, so the linear models cap it at one over the loss's
    greatest curvature. When the cap raises 1 / rate by more than `curvature` in a round, the bound
    grows by D^2 / 2 times the excess, where D is the domain's diameter.

    Parameters
    ----------
    {domain}
    curvature
        The constant of strong convexity: a lower bound on every loss's second derivative.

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
    Hazan, Agarwal and Kale (2007). Logarithmic regret algorithms for online convex optimization.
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
        """Return the most that the regret can be, if the losses are as strongly convex as assumed.

        That is the greatest, over points u, of the sum of <g, w - u> - curvature |w - u|^2 / 2.
        """
        best = self.average - self.total / (self.curvature * max(self.rounds, 1))
        self.domain.project(best, self.unit)
        distances = self.played_squares + self.rounds * best @ (best - 2 * self.average)
        return float(self.paid - self.total @ best - self.curvature * distances / 2)

    def bound(self) -> float:
        return self.allowance
