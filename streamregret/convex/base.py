"""What every method of online convex optimisation has in common."""

from typing import ClassVar

import numpy as np
from river import base

from streamregret.compiled import Scratch, Vector, kernel
from streamregret.compiled.public import PublicCompiled
from streamregret.convex.domains import Domain, Unconstrained, dot


class Method(PublicCompiled, base.Base):
    """Plays `point`, is told the gradient of that round's loss there, and moves.

    A subclass writes the kernel `move`, `clear` if it keeps state of its own, and `bound` if it
    has one. In the bounds, D is the domain's diameter and S the sum of the gradients' squared
    norms. None needs the horizon.
    """

    by_coordinate: ClassVar[tuple[str, ...]] = ()
    """A subclass's vectors that get a zero for each new coordinate."""
    max_dimension: ClassVar[int] = 10_000_000

    domain: Domain
    start: Vector
    point: Vector
    average: Vector
    """The mean of the points played. On independent rounds, its expected loss exceeds the best
    point's by at most the expected regret over the number of rounds."""
    total: Vector
    """The sum of the gradients."""
    unit: Scratch[Vector]
    diameter: float
    rounds: int
    squares: float
    """S, this round included."""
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
        """Add coordinates, which start as near to zero as the domain allows."""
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
        """Set `point` for the next round."""
        raise NotImplementedError

    def regret(self) -> float:
        """Regret against the best fixed point, were each loss as flat as the method allows.

        The regret on the true losses is at most this, and this is at most `bound`.
        """
        return self.paid - self.domain.lowest(self.total)

    def bound(self) -> float | None:
        """The guarantee for the rounds so far on a bounded domain, if its assumptions held."""
        return None


@kernel
def descend(point: Vector, gradient: Vector, rate: float) -> None:
    for i in range(point.size):
        point[i] -= rate * gradient[i]
