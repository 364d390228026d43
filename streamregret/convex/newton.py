"""Online Newton Step, for exp-concave losses."""

import numpy as np

from streamregret.compiled import Matrix, Scratch, Vector, kernel
from streamregret.convex.base import Method, descend
from streamregret.convex.domains import Domain, dot, positive
from streamregret.docstrings import METHOD, shared


@shared(METHOD)
class OnlineNewtonStep(Method, tag="online newton step"):
    """Online Newton Step: logarithmic regret on exp-concave losses, such as a portfolio's.

    Let g be the gradients, d the dimension, D the domain's diameter and c the `curvature`. It steps
    by A^-1 g / c, and projects in the norm of A = d I / (c D)^2 + sum of g g'.

    It assumes that each loss f lies above f(w) + <g, u - w> + c <g, u - w>^2 / 2 at every point u.
    An alpha-exp-concave loss with gradients within G does, for c = min(alpha, 1 / (4 G D)) / 2. The
    regret against the best fixed point is then at most (d + sum of g' A^-1 g) / (2 c), which is O(d
    ln T) over T rounds. A round costs O(d^2), or more when the step leaves the domain, and d may be
    at most 2,000.

    Parameters
    ----------
    {domain}
    curvature
        The c above. A smaller one assumes less, and takes longer steps. The default suits the log
        of a portfolio's growth, if no asset does twice as well as the portfolio in a round.

    Examples
    --------
    >>> from streamregret.convex import Simplex
    >>> method = OnlineNewtonStep(Simplex())
    >>> method.resize(2)
    >>> growth = np.array([1.1, 0.9])
    >>> method.step(-growth / (method.point @ growth))
    >>> method.point.round(2)
    array([0.55, 0.45])

    References
    ----------
    Hazan, Agarwal and Kale (2007). Logarithmic regret algorithms for online convex optimization.
    """

    by_coordinate = ("ridge", "moments")
    max_dimension = 2000

    curvature: float
    matrix: Matrix
    inverse: Matrix
    ridge: Vector
    direction: Scratch[Vector]
    target: Scratch[Vector]
    moments: Vector
    """The sum of <g, w> g."""
    paid_squares: float
    leverage: float

    def __init__(self, domain: Domain | None = None, curvature: float = 0.5) -> None:
        super().__init__(domain)
        self.curvature = positive("curvature", curvature)
        self.matrix, self.inverse = np.zeros((2, 0, 0))

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.direction, self.target = np.zeros((2, self.point.size))

    def resize(self, dimension: int) -> None:
        known = self.point.size
        super().resize(dimension)
        # The paper has 1 for the dimension. This is the ridge that makes the bound least.
        self.ridge[known:] = dimension / (self.curvature * self.diameter) ** 2
        matrix, inverse = np.diag(self.ridge), np.diag(1 / self.ridge)
        matrix[:known, :known], inverse[:known, :known] = self.matrix, self.inverse
        self.matrix, self.inverse = matrix, inverse

    @kernel(reorder=True)
    def move(self, gradient: Vector) -> None:
        direction, paid = self.direction, dot(gradient, self.point)
        self.paid_squares += paid * paid
        for i in range(gradient.size):
            direction[i] = dot(self.inverse[i], gradient)
            self.moments[i] += paid * gradient[i]
            self.target[i] = self.point[i]
        shrink = 1 / (1 + max(dot(gradient, direction), 0.0))
        self.leverage += 1 - shrink
        for i in range(gradient.size):
            matrix, inverse = self.matrix[i], self.inverse[i]
            own, scaled = gradient[i], shrink * direction[i]
            for j in range(gradient.size):
                matrix[j] += own * gradient[j]
                inverse[j] -= scaled * direction[j]
        descend(self.target, direction, shrink / self.curvature)
        self._project()

    @kernel
    def _project(self) -> None:
        point, target, linear = self.point, self.target, self.direction
        for i in range(point.size):
            point[i] = target[i]
        self.domain.project(point, self.unit)
        inside = True
        for i in range(point.size):
            inside &= point[i] == target[i]
        if not inside:
            for i in range(point.size):
                linear[i] = dot(self.matrix[i], target)
            self.domain.minimise(self.matrix, linear, point)

    @kernel
    def clear(self) -> None:
        self.paid_squares = self.leverage = 0.0
        self.moments.fill(0.0)
        self.matrix.fill(0.0)
        self.inverse.fill(0.0)
        for i in range(self.ridge.size):
            self.matrix[i, i], self.inverse[i, i] = self.ridge[i], 1 / self.ridge[i]

    def regret(self) -> float:
        """Return the most that the regret can be, if the losses are as curved as assumed.

        That is the greatest, over points u, of the sum of <g, w - u> - curvature <g, w - u>^2 / 2.
        """
        matrix = self.curvature * (self.matrix - np.diag(self.ridge))
        linear, best = self.curvature * self.moments - self.total, self.point.copy()
        self.domain.minimise(matrix, linear, best)
        constant = self.paid - self.curvature * self.paid_squares / 2
        return float(constant + linear @ best - best @ matrix @ best / 2)

    def bound(self) -> float:
        start = self.curvature * float(self.ridge.max()) * self.diameter**2
        return (start + self.leverage / self.curvature) / 2
