"""Exponential weights, with the learning rate that AdaHedge sets."""

import math

import numpy as np

from streamregret.compiled import PerSlot, Vector, kernel
from streamregret.experts.base import normalise
from streamregret.experts.proved import ProvedRule, multiply


class Hedge(ProvedRule, tag="hedge"):
    """AdaHedge: exponential weights that tune their own rate. For streams whose best stays best.

    Let r be a candidate's regret in a round, which is the loss of the weighted average minus its
    own, and R the sum of r. Among N candidates, its weight w is proportional to exp(rate R), with
    rate = ln N / D. D sums each round's mixability gap, ln(sum w exp(rate r)) / rate.

    Let s be the spread of a round's losses, and B the widest spread. The regret against the best
    candidate is at most sqrt(ln N sum s^2) + 2 B. That assumes that the same candidates are always
    present, and that no label is late. Nothing bounds the regret after the best candidate changes.
    A round costs O(N).

    Examples
    --------
    >>> from streamregret import Allocator
    >>> allocator = Allocator(Hedge())
    >>> loss = allocator.update({"a": 0.0, "b": 1.0})
    >>> round(allocator.weights()["a"], 3)
    0.8

    References
    ----------
    de Rooij, van Erven, Grünwald and Koolen (2014). Follow the leader if you can, hedge if you
    must.
    """

    regret: PerSlot[Vector]
    gaps: float

    def __init__(self) -> None:
        super().__init__()
        self.regret = np.zeros(1)

    @kernel
    def _rate(self) -> float:
        return math.log(max(self.candidates, 2)) / max(self.gaps, 1e-300)

    @kernel
    def allot(self, present: Vector, weights: Vector) -> None:
        rate, lead = self._rate(), greatest(self.regret, present)
        for i in range(present.size):
            weights[i] = math.exp(rate * (self.regret[i] - lead)) if present[i] else 0.0
        normalise(weights, present)

    @kernel
    def learn(self, present: Vector, weights: Vector, regrets: Vector) -> None:
        self.gaps += mixability_gap(weights, regrets, self._rate())
        for i in range(present.size):
            self.regret[i] += regrets[i]

    @kernel
    def convert(self, carry: float) -> None:
        multiply(self.regret, carry)
        self.gaps *= carry

    def proved(self, switches: int) -> dict[str, float]:
        return {"static": math.sqrt(math.log(self.candidates) * self.spread_squares) + 2}


@kernel
def greatest(values: Vector, weights: Vector) -> float:
    """The greatest of the values that have any weight."""
    most = -math.inf
    for i in range(values.size):
        most = max(most, values[i] if weights[i] > 0 else -math.inf)
    return most


@kernel
def mixability_gap(weights: Vector, regrets: Vector, rate: float) -> float:
    """How much more the weighted average lost than exponential weights account for."""
    most, total = greatest(regrets, weights), 0.0
    for i in range(weights.size):
        if weights[i] > 0:
            total += weights[i] * math.exp(rate * (regrets[i] - most))
    return max(most + math.log(total) / rate, 0.0)
