"""Exponential weights that give a little back to every candidate."""

import math

import numpy as np

from streamregret.compiled import PerSlot, Vector, kernel
from streamregret.experts.base import expected, normalise
from streamregret.experts.hedge import mixability_gap
from streamregret.experts.proved import ProvedRule


class FixedShare(ProvedRule, tag="fixed share"):
    """Fixed Share: exponential weights that can follow a best candidate that changes now and then.

    Let r be a candidate's regret in a round: the loss of the weighted average minus its own. Round
    t multiplies each weight by exp(rate r), then shares 1 / (t + 1) of the total equally among the
    N candidates. The rate is the least that L / (B + D) has been. Here L = ln(N (t + 1)), B is the
    widest spread of a round's losses, and D sums the mixability gaps, ln(sum w exp(rate r)) / rate.

    Over T rounds, the regret against any sequence of S candidates is at most
    B ((S / 2 + 1) sqrt(T L) + (S + 1) L). That assumes that the same candidates are always present,
    and that no label is late. With S = 1 it holds on every interval, but is no smaller for a short
    one. No weight falls below 1 / (N t), so even a very bad candidate keeps some. A round costs
    O(N).

    Examples
    --------
    >>> from streamregret import Allocator
    >>> allocator = Allocator(FixedShare())
    >>> for a, b in [(0, 1)] * 1000 + [(1, 0)] * 10:
    ...     loss = allocator.update({"a": a, "b": b})
    >>> allocator.weights()["b"] > 0.9
    True

    References
    ----------
    Herbster and Warmuth (1998). Tracking the best expert.
    Cesa-Bianchi, Gaillard, Lugosi and Stoltz (2012). Mirror descent meets fixed share (and feels no
    regret).
    """

    mass: PerSlot[Vector]
    gaps: float
    temperature: float

    def __init__(self) -> None:
        super().__init__()
        self.mass = np.zeros(1)

    @kernel
    def allot(self, present: Vector, weights: Vector) -> None:
        share, count = 1 / (self.rounds + 1), expected(present, present)
        for i in range(present.size):
            weights[i] = self.mass[i]
        normalise(weights, present)
        for i in range(present.size):
            weights[i] = (1 - share) * weights[i] + share * present[i] / count

    @kernel
    def learn(self, present: Vector, weights: Vector, regrets: Vector) -> None:
        self.temperature = max(self.temperature, (1 + self.gaps) / self._complexity())
        rate = 1 / self.temperature
        gap = mixability_gap(weights, regrets, rate)
        self.gaps += gap
        awake = expected(self.mass, present) or 1.0  # The absent keep theirs.
        for i in range(present.size):
            if present[i]:
                self.mass[i] = awake * weights[i] * math.exp(rate * (regrets[i] - gap))

    @kernel
    def _complexity(self) -> float:
        return math.log(self.candidates * (self.rounds + 1))

    @kernel
    def convert(self, carry: float) -> None:
        self.gaps *= carry
        self.temperature *= carry

    def proved(self, switches: int) -> dict[str, float]:
        complexity = self._complexity()
        root = math.sqrt(self.rounds * complexity)
        one, many = ((n / 2 + 1) * root + (n + 1) * complexity for n in (1, switches + 1))
        return {"static": one, "interval": one, "switching": many}
