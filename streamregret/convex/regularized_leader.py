"""Follow the regularized leader, with L1 and L2 penalties."""

import math

from streamregret.compiled import Vector, kernel
from streamregret.convex.base import Method
from streamregret.convex.domains import Domain, Simplex
from streamregret.docstrings import METHOD, shared


@shared(METHOD)
class FollowTheRegularizedLeader(Method, tag="regularized leader"):
    """Follow the regularized leader, or dual averaging, with L1 and L2 penalties.

    Let g be the gradients, S the sum of their squared norms, and D the domain's diameter. After t
    rounds it plays the w in the domain that minimises

        <sum of g, w> + t l1 |w|_1 + t l2 |w|^2 / 2 + sqrt(S) |w - start|^2 / (2 D).

    Without penalties, on a bounded domain and for any convex losses, the regret against the best
    fixed point is at most 3 D sqrt(S). With penalties no bound is reported.

    Parameters
    ----------
    {domain}
    l1
        The L1 penalty for each round. A coordinate whose mean gradient is smaller than this is
        exactly zero. It has no effect on the simplex.
    l2
        The L2 penalty for each round.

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
    Xiao (2010). Dual averaging methods for regularized stochastic learning and online optimization.
    Orabona and Pál (2018). Scale-free online learning.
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
