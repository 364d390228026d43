"""The convex sets in which a method's point may lie."""

import math

import numpy as np
from river import base

from streamregret.compiled import Matrix, Vector, kernel
from streamregret.compiled.public import PublicCompiled

TOLERANCE = 1e-11
"""A search stops once a step moves the point by less than this share of its size."""
MAX_STEPS = 2000


class Domain(PublicCompiled, base.Base):
    """The base of the closed convex sets in which a method can keep its point.

    A domain works in any number of dimensions. For one of your own, write `diameter`, `lowest`, and
    `project` as a numba kernel.

    Attributes
    ----------
    bounded
        Whether the set is bounded. Only then does a report give a method's bound.

    Examples
    --------
    >>> class NonNegative(Domain):
    ...     bounded = False
    ...
    ...     def diameter(self, dimension):
    ...         return 1.0
    ...
    ...     def lowest(self, gradient):
    ...         return -math.inf if (gradient < 0).any() else 0.0
    ...
    ...     @kernel
    ...     def project(self, point: Vector, metric: Vector) -> None:
    ...         for i in range(point.size):
    ...             point[i] = max(point[i], 0.0)
    >>> point = np.array([-1.0, 2.0])
    >>> NonNegative().project(point, np.ones(2))
    >>> point
    array([0., 2.])
    """

    bounded = True

    def diameter(self, dimension: int) -> float:
        """Return the greatest distance between two points of the set, in this `dimension`.

        An unbounded set returns a guess at the optimum's distance from the origin.
        """
        raise NotImplementedError

    def lowest(self, gradient: Vector) -> float:
        """Return the least dot product of `gradient` with a point of the set."""
        raise NotImplementedError

    def project(self, point: Vector, metric: Vector) -> None:
        """Move `point`, in place, to the nearest point of the set.

        `metric` weights each coordinate's squared distance. All ones gives the Euclidean distance.
        """
        raise NotImplementedError

    @kernel(allocates=True, reorder=True)
    def minimise(self, matrix: Matrix, linear: Vector, point: Vector) -> None:
        """Move `point` within the set to the u that minimises u' `matrix` u / 2 - `linear`' u.

        This is accelerated projected descent with restarts, in the metric of the diagonal.
        """
        size = point.size
        metric, ahead, moved = np.empty(size), point.copy(), np.empty(size)
        for i in range(size):  # Gershgorin's bound, for the matrix scaled to a unit diagonal.
            metric[i] = 1e-30 * abs(linear[i]) + 1e-300
            for j in range(size):
                if matrix[j, j] > 0:
                    metric[i] += abs(matrix[i, j]) * math.sqrt(matrix[i, i] / matrix[j, j])
        run = 0
        for _ in range(MAX_STEPS):
            for i in range(size):
                moved[i] = ahead[i] - (dot(matrix[i], ahead) - linear[i]) / metric[i]
            self.project(moved, metric)
            change = against = 0.0
            for i in range(size):
                change += (moved[i] - ahead[i]) ** 2
                against += metric[i] * (ahead[i] - moved[i]) * (moved[i] - point[i])
            run = 0 if against > 0 else run + 1
            for i in range(size):
                ahead[i] = moved[i] + run / (run + 3) * (moved[i] - point[i])
                point[i] = moved[i]
            if change <= TOLERANCE**2 * dot(point, point):
                return


class Unconstrained(Domain, tag="unconstrained"):
    """The domain that allows any point. A report gives no bound on it.

    Parameters
    ----------
    scale
        A guess at the optimum's distance from the origin. Methods set their step sizes by it.

    Examples
    --------
    >>> from streamregret.convex import GradientDescent
    >>> method = GradientDescent(Unconstrained(scale=100.0))
    >>> method.resize(1)
    >>> method.step(np.array([-1.0]))
    >>> method.point.round()
    array([71.])
    """

    bounded = False

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = positive("scale", scale)

    def diameter(self, dimension: int) -> float:
        return self.scale

    def lowest(self, gradient: Vector) -> float:
        return -math.inf if gradient.any() else 0.0

    @kernel
    def project(self, point: Vector, metric: Vector) -> None:
        pass


class Ball(Domain, tag="ball"):
    """The domain of the points within a Euclidean distance of the origin.

    Parameters
    ----------
    radius
        That distance, which must be positive.

    Examples
    --------
    >>> point = np.array([6.0, 8.0])
    >>> Ball(radius=5.0).project(point, np.ones(2))
    >>> point
    array([3., 4.])
    """

    radius: float

    def __init__(self, radius: float = 1.0) -> None:
        self.radius = positive("radius", radius)

    def diameter(self, dimension: int) -> float:
        return 2 * self.radius

    def lowest(self, gradient: Vector) -> float:
        return -self.radius * float(np.linalg.norm(gradient))

    @kernel(reorder=True)
    def project(self, point: Vector, metric: Vector) -> None:
        if dot(point, point) <= self.radius**2:
            return
        # The answer is m y / (m + pull), and 1 / its norm is nearly linear in the pull.
        pull, norm = 0.0, self.radius
        for _ in range(100):
            squares = slope = 0.0
            for i in range(point.size):
                square = (metric[i] / (metric[i] + pull) * point[i]) ** 2
                squares += square
                slope += square / (metric[i] + pull)
            norm = math.sqrt(squares)
            if norm <= self.radius * (1 + TOLERANCE):
                break
            pull += (norm / self.radius - 1) * squares / slope
        for i in range(point.size):
            point[i] *= metric[i] / (metric[i] + pull) * (self.radius / norm)


class Box(Domain, tag="box"):
    """The domain of the points whose every coordinate lies between two numbers.

    Parameters
    ----------
    low
        The least that a coordinate may be.
    high
        The greatest that a coordinate may be. It must be above `low`, and both must be finite.

    Examples
    --------
    >>> point = np.array([-3.0, 0.5, 2.0])
    >>> Box(low=0.0, high=1.0).project(point, np.ones(3))
    >>> point
    array([0. , 0.5, 1. ])
    """

    low: float
    high: float

    def __init__(self, low: float = -1.0, high: float = 1.0) -> None:
        if not -math.inf < low < high < math.inf:
            raise ValueError(f"a box needs finite ends with low < high, not {low} and {high}")
        self.low, self.high = low, high

    def diameter(self, dimension: int) -> float:
        return (self.high - self.low) * math.sqrt(dimension)

    def lowest(self, gradient: Vector) -> float:
        return float(np.minimum(self.low * gradient, self.high * gradient).sum())

    @kernel
    def project(self, point: Vector, metric: Vector) -> None:
        for i in range(point.size):
            point[i] = min(max(point[i], self.low), self.high)


class Simplex(Domain, tag="simplex"):
    """The domain of the points whose coordinates are not negative and sum to 1, as in a portfolio.

    It projects by Michelot's algorithm.

    Examples
    --------
    >>> point = np.array([1.0, 0.5, -1.0])
    >>> Simplex().project(point, np.ones(3))
    >>> point
    array([0.75, 0.25, 0.  ])

    References
    ----------
    Michelot (1986). A finite algorithm for finding the projection of a point onto the canonical
    simplex of R^n.
    """

    def __init__(self) -> None:
        pass

    def diameter(self, dimension: int) -> float:
        return math.sqrt(2)

    def lowest(self, gradient: Vector) -> float:
        return float(gradient.min())

    @kernel(reorder=True)
    def project(self, point: Vector, metric: Vector) -> None:
        # The answer is max(y - level / m, 0). Michelot's iteration raises the level to it.
        level, top = -math.inf, -math.inf
        for i in range(point.size):
            top = max(top, point[i] * metric[i])
        for i in range(point.size):  # Moves only the level, and keeps a far point's precision.
            point[i] = (point[i] * metric[i] - top) / metric[i]
        for _ in range(point.size):
            excess, give = -1.0, 0.0
            for i in range(point.size):
                if point[i] * metric[i] > level:
                    excess += point[i]
                    give += 1 / metric[i]
            if excess / give <= level:
                break
            level = excess / give
        for i in range(point.size):
            point[i] = max(point[i] - level / metric[i], 0.0)

    @kernel(allocates=True, reorder=True)
    def minimise(self, matrix: Matrix, linear: Vector, point: Vector) -> None:
        """Move `point` within the set to the u that minimises u' `matrix` u / 2 - `linear`' u.

        It moves mass from the steepest coordinate to the shallowest, by exact line search. Rows
        that are nearly alike, as prices or forecasts are, would stall gradient descent.
        """
        slope = np.empty(point.size)
        for i in range(point.size):
            slope[i] = dot(matrix[i], point) - linear[i]
        for _ in range(MAX_STEPS * point.size):
            source = sink = -1
            for i in range(point.size):
                if point[i] > 0 and (source < 0 or slope[i] > slope[source]):
                    source = i
                if sink < 0 or slope[i] < slope[sink]:
                    sink = i
            gap = slope[source] - slope[sink]
            curvature = matrix[source, source] - 2 * matrix[source, sink] + matrix[sink, sink]
            if not gap > TOLERANCE * max(curvature, 0.0):
                return
            mass = min(gap / curvature, point[source]) if curvature > 0 else point[source]
            point[source] -= mass
            point[sink] += mass
            for i in range(point.size):
                slope[i] += mass * (matrix[sink, i] - matrix[source, i])


@kernel(reorder=True)
def dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


def positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return value
