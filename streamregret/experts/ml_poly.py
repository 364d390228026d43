"""Polynomially weighted averages with one learning rate for each candidate."""

import math

import numpy as np

from streamregret.compiled import PerSlot, Vector, kernel
from streamregret.experts.base import normalise
from streamregret.experts.proved import ProvedRule, multiply


class MLPoly(ProvedRule, tag="ml poly"):
    """ML-Poly: polynomial weights with a learning rate for each candidate.

    Let r be a candidate's regret in a round, which is the loss of the weighted average minus its
    own. With R the sum of r, V the sum of r^2, and B the widest spread of a round's losses, its
    weight is proportional to max(R, 0) / (B^2 + V).

    The regret against the best candidate is at most sqrt(K (B^2 + V)). K sums r^2 / (B^2 + V) over
    rounds and candidates, and is O(N ln T) for N candidates and T rounds. That assumes that no
    label is late. Candidates may be absent in any round. A round costs O(N).

    Examples
    --------
    >>> from streamregret import Allocator
    >>> allocator = Allocator(MLPoly())
    >>> loss = allocator.update({"a": 0.0, "b": 1.0})
    >>> allocator.weights()
    {'a': 1.0, 'b': 0.0}

    References
    ----------
    Gaillard, Stoltz and van Erven (2014). A second-order bound with excess losses.
    """

    sleeps = True

    regret: PerSlot[Vector]
    squares: PerSlot[Vector]
    potential: float

    def __init__(self) -> None:
        super().__init__()
        self.regret, self.squares = np.zeros(1), np.zeros(1)

    @kernel
    def allot(self, present: Vector, weights: Vector) -> None:
        for i in range(present.size):
            weights[i] = max(self.regret[i], 0.0) / (1 + self.squares[i])
        normalise(weights, present)

    @kernel(reorder=True)
    def learn(self, present: Vector, weights: Vector, regrets: Vector) -> None:
        growth = 0.0
        for i in range(present.size):
            growth += regrets[i] ** 2 / (1 + self.squares[i])
            self.regret[i] += regrets[i]
            self.squares[i] += regrets[i] ** 2
        self.potential += growth

    @kernel
    def convert(self, carry: float) -> None:
        multiply(self.regret, carry)
        multiply(self.squares, carry**2)

    def proved(self, switches: int) -> dict[str, float]:
        return {"static": math.sqrt(self.potential * (1 + self.squares.max()))}
