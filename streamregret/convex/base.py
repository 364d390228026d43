"""What every method of online convex optimisation has in common."""

from typing import ClassVar

import numpy as np
from river import base

from streamregret.compiled import Scratch, Vector, kernel
from streamregret.compiled.public import PublicCompiled
from streamregret.convex.domains import Domain, Unconstrained, dot
from streamregret.docstrings import METHOD, shared


@shared(METHOD)
class Method(PublicCompiled, base.Base):
    """The base of every method of online convex optimisation. Subclass it to write your own.

    In each round a method plays `point`, is given the gradient of that round's loss there, and
    moves. A subclass writes `move` as a numba kernel, `clear` if it keeps state of its own, and
    `bound` if it has one. `help(streamregret.compiled)` explains kernels and fields. To use a
    method directly, call `resize` once, and then `step` in each round.

    Parameters
    ----------
    {domain}

    Attributes
    ----------
    point
        The point to play now.
    average
        The mean of the points played. If the rounds are independent samples, its expected loss
        exceeds the best point's by at most the expected regret divided by the number of rounds.
    start
        The first point: the nearest to zero in the domain.
    rounds
        The number of rounds. In `move`, this and the two sums below include the current round.
    total
        The sum of the gradients.
    squares
        The sum of the gradients' squared norms.
    diameter
        The domain's diameter.
    unit
        A vector of ones, which is the metric for a Euclidean `domain.project`.
    by_coordinate
        Set it on your class: the names of its own vector fields, which `resize` then lengthens.

    Examples
    --------
    >>> class SignDescent(Method):
    ...     @kernel
    ...     def move(self, gradient: Vector) -> None:
    ...         for i in range(gradient.size):
    ...             self.point[i] -= np.sign(gradient[i]) / self.rounds
    ...         self.domain.project(self.point, self.unit)
    >>> method = SignDescent()
    >>> method.resize(2)
    >>> method.step(np.array([30.0, -0.2]))
    >>> method.point
    array([-1.,  1.])
    """

    by_coordinate: ClassVar[tuple[str, ...]] = ()
    max_dimension: ClassVar[int] = 10_000_000

    domain: Domain
    start: Vector
    point: Vector
    average: Vector
    total: Vector
    unit: Scratch[Vector]
    diameter: float
    rounds: int
    squares: float
    paid: float
    """The sum of <gradient, point>."""
    smoothness: float
    """The greatest curvature of this round's loss, if the caller knows it."""

    def __init__(self, domain: Domain | None = None) -> None:
        if not isinstance(domain, Domain | None):
            raise TypeError(f"the domain is a Ball, Box, Simplex or Unconstrained, not {domain!r}")
        self.domain = Unconstrained() if domain is None else domain
        for name in ("point", "average", "total", *self.by_coordinate):
            setattr(self, name, np.zeros(0))

    def resize(self, dimension: int) -> None:
        """Grow to `dimension` coordinates. New ones start as near to zero as the domain allows."""
        if dimension > self.max_dimension:
            raise ValueError(f"{self} takes at most {self.max_dimension} dimensions")
        self.lengthen(dimension, ("point", "average", "total", *self.by_coordinate))
        self.start = np.zeros(dimension)
        self._make_scratch()
        self.diameter = self.domain.diameter(dimension)
        for point in self.start, self.point, self.average:
            self.domain.project(point, self.unit)

    def _make_scratch(self) -> None:
        self.unit = np.ones(self.point.size)

    @kernel
    def restart(self) -> None:
        """Forget every round and go back to the starting point. The dimension stays."""
        self.rounds, self.squares, self.paid = 0, 0.0, 0.0
        for i in range(self.point.size):
            self.point[i] = self.average[i] = self.start[i]
            self.total[i] = 0.0
        self.clear()

    @kernel
    def clear(self) -> None:
        """For a subclass to write, as a kernel: reset its own state. `restart` calls it."""

    @kernel(reorder=True)
    def step(self, gradient: Vector) -> None:
        """Take the gradient of this round's loss at `point`, and move `point`.

        `gradient` is a finite float array of the same length as `point`. That is not checked.
        """
        self.rounds += 1
        self.squares += dot(gradient, gradient)
        self.paid += dot(gradient, self.point)
        share = 1 / self.rounds
        for i in range(gradient.size):
            self.average[i] += share * (self.point[i] - self.average[i])
            self.total[i] += gradient[i]
        self.move(gradient)

    def move(self, gradient: Vector) -> None:
        """For a subclass to write, as a kernel: move `point`, given the `gradient` there."""
        raise NotImplementedError

    def regret(self) -> float:
        """Return the most that the regret against the best fixed point can be, by the gradients.

        The regret on the true losses is at most this, and this is at most `bound()`.
        """
        return self.paid - self.domain.lowest(self.total)

    def bound(self) -> float | None:
        """Return the proved bound on the regret so far, or None. It holds on a bounded domain."""
        return None


@kernel
def descend(point: Vector, gradient: Vector, rate: float) -> None:
    for i in range(point.size):
        point[i] -= rate * gradient[i]
