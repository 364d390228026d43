"""Gradient descent at many rates at once, for an optimum that moves."""

import math

import numpy as np

from streamregret.compiled import Matrix, Scratch, Vector, grown, kernel
from streamregret.convex.base import Method, descend
from streamregret.convex.domains import Domain, dot
from streamregret.convex.entropic import EntropicMirrorDescent
from streamregret.docstrings import METHOD, shared

COPIES = 12


@shared(METHOD)
class Ader(Method, tag="ader"):
    """Ader: gradient descent at many learning rates at once, for an optimum that moves.

    Let D be the domain's diameter, and S the sum of the gradients' squared norms. Twelve copies of
    gradient descent run at the rates 2^k D / sqrt(2 S), and exponential weights average their
    points.

    On a bounded domain, for any convex losses, the regret against any sequence of points that
    travels a distance P is at most 3.3 D sqrt(S) plus the least, over c = 1, 2, 4 ... 2048, of
    sqrt(2 S) ((D / 2 + P) / c + c D / 2). Over T rounds that is O(sqrt(T D (D + P))), the best
    possible, for P up to two million diameters. The paper's rates depend on T, and these do not.

    Parameters
    ----------
    {domain}

    Examples
    --------
    >>> from streamregret.convex import Box
    >>> method = Ader(Box(-1, 1))
    >>> method.resize(1)
    >>> for target in [0.5] * 1000 + [-0.5] * 20:
    ...     method.step(method.point - target)
    >>> method.point.round(1)
    array([-0.5])

    References
    ----------
    Zhang, Lu and Zhou (2018). Adaptive online learning in dynamic environments.
    """

    copies: Matrix
    losses: Scratch[Vector]
    mixture: EntropicMirrorDescent

    def __init__(self, domain: Domain | None = None) -> None:
        super().__init__(domain)
        self.copies = np.zeros((COPIES, 0))
        self.mixture = EntropicMirrorDescent()
        self.mixture.resize(COPIES)

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.losses = np.zeros(COPIES)

    def resize(self, dimension: int) -> None:
        super().resize(dimension)
        self.copies = grown(self.copies.T, dimension).T
        for copy in self.copies:
            self.domain.project(copy, self.unit)

    @kernel
    def move(self, gradient: Vector) -> None:
        if self.squares == 0:
            return
        rate = self.diameter / math.sqrt(2 * self.squares)
        for k in range(COPIES):
            self.losses[k] = dot(gradient, self.copies[k])
            descend(self.copies[k], gradient, rate * 2**k)
            self.domain.project(self.copies[k], self.unit)
        self.mixture.step(self.losses)
        self.point.fill(0.0)
        for k in range(COPIES):
            descend(self.point, self.copies[k], -self.mixture.point[k])

    @kernel
    def clear(self) -> None:
        self.mixture.restart()
        for k in range(COPIES):
            for i in range(self.start.size):
                self.copies[k, i] = self.start[i]

    def bound(self, path_length: float = 0.0) -> float:
        """Return the proved bound on the regret against points that travel `path_length`."""
        factors = 2.0 ** np.arange(COPIES)
        costs = (self.diameter / 2 + path_length) / factors + factors * self.diameter / 2
        return self.mixture.bound() + math.sqrt(2 * self.squares) * float(costs.min())
