"""Follow the regularized leader, with L1 and L2 penalties."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method
from streamregret.convex.domains import Domain, Simplex


class FollowTheRegularizedLeader(Method, tag="regularized leader"):
    """Plays the point that would have done best so far, held near the start.

    After t rounds it plays the w in the domain that minimises

        <sum of g, w> + t l1 |w|_1 + t l2 |w|^2 / 2 + sqrt(S) |w - start|^2 / (2 D).

    A coordinate whose mean gradient is within `l1` is exactly zero. Without penalties, regret on
    any convex losses is at most 3 D sqrt(S). With them, the point to compare with is the best
    for the penalised losses, and no bound is reported.

    Parameters
    ----------
    domain
        Unconstrained by default.
    l1, l2
        The penalties for each round. On the simplex `l1` has no effect.

    Examples
    --------
    >>> import numpy as np
    >>> method = FollowTheRegularizedLeader(l1=1.0)
    >>> method.resize(2)
    >>> method.step(np.array([-4.0, -0.5]))
    >>> method.point.round(2)
    array([0.74, 0.  ])

    References
    ----------
    Xiao, 2010. Dual averaging methods for regularized stochastic learning and online optimization.
    Orabona and Pál, 2018. Scale-free online learning.
    """

    threshold: float
    l2: float

    def __init__(self, domain: Domain | None = None, l1: float = 0.0, l2: float = 0.0) -> None:
        super().__init__(domain)
        if not (0 <= l1 < math.inf and 0 <= l2 < math.inf):
            raise ValueError(f"l1 and l2 must be finite and not negative, not {l1} and {l2}")
        self.l1, self.l2 = l1, l2
        self.threshold = 0.0 if isinstance(domain, Simplex) else l1

    @kernel
    def move(self, gradient: Vector) -> None:
        if self.squares == 0:
            return
        stiffness = math.sqrt(self.squares) / self.diameter
        threshold, shrink = self.rounds * self.threshold, 1 / (stiffness + self.rounds * self.l2)
        for i in range(gradient.size):
            pull = stiffness * self.start[i] - self.total[i]
            self.point[i] = (pull - min(max(pull, -threshold), threshold)) * shrink
        self.domain.project(self.point, self.unit)

    def bound(self) -> float | None:
        # D / 2 for the regulariser, and (1 + sqrt 2) D for choosing it before the gradient.
        return None if self.threshold or self.l2 else 3 * self.diameter * math.sqrt(self.squares)
