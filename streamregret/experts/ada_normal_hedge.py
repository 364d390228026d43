"""A rule with no learning rate, for candidates that come and go."""

import math
from typing import ClassVar

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Vector, kernel
from streamregret.experts.base import normalise
from streamregret.experts.proved import ProvedRule, multiply


class AdaNormalHedge(ProvedRule, tag="ada normal hedge"):
    """AdaNormalHedge: a rule with no learning rate, for candidates that come and go.

    Let r be a candidate's regret in a round, which is the loss of the weighted average minus its
    own, in units of B, the widest spread of a round's losses. Let R be the sum of r, C the sum of
    |r|, and P(R, C) = exp(max(R, 0)^2 / 3C). Its weight is proportional to P(R+1, C+1) - P(R-1,
    C+1).

    The regret against a candidate, over the rounds in which it is present, is at most
    B sqrt(3 C ln K). K bounds the sum of the candidates' P, and is O(N ln T) for N candidates and T
    rounds. That assumes that no label is late. A round costs O(N).

    Examples
    --------
    >>> from streamregret import Allocator
    >>> allocator = Allocator(AdaNormalHedge())
    >>> for _ in range(20):
    ...     loss = allocator.update({"a": 0.5, "b": 1.0})
    >>> for _ in range(20):
    ...     loss = allocator.update({"a": 0.5, "b": 1.0, "newcomer": 0.0})
    >>> allocator.weights()["newcomer"] > 0.9
    True

    References
    ----------
    Luo and Schapire (2015). Achieving all with no parameters: AdaNormalHedge.
    """

    sleeps = True
    LEVELS: ClassVar[int] = 1

    # Each level is one sleeping copy of every candidate. This rule has a single level.
    levels: int
    regret: PerSlot[Matrix]
    absolute: PerSlot[Matrix]
    growth: float

    def __init__(self) -> None:
        super().__init__()
        self.levels = 1
        self.regret, self.absolute = np.zeros((self.LEVELS, 1)), np.zeros((self.LEVELS, 1))

    @kernel
    def allot(self, present: Vector, weights: Vector) -> None:
        for i in range(present.size):
            weights[i] = 0.0
            for level in range(self.levels if present[i] else 0):
                regret, absolute = self.regret[level, i], self.absolute[level, i] + 1
                weights[i] += _potential(regret + 1, absolute) - _potential(regret - 1, absolute)
        normalise(weights, present)

    @kernel(reorder=True)
    def learn(self, present: Vector, weights: Vector, regrets: Vector) -> None:
        growth = 0.0
        for level in range(self.levels):
            for i in range(present.size):
                growth += 1.5 * abs(regrets[i]) / (self.absolute[level, i] + 1)
                self.regret[level, i] += regrets[i]
                self.absolute[level, i] += abs(regrets[i])
        self.growth += growth
        self._restart()

    @kernel
    def _restart(self) -> None:
        """Start afresh the levels whose interval has ended."""

    @kernel
    def convert(self, carry: float) -> None:
        for level in range(self.levels):
            multiply(self.regret[level], carry)
            multiply(self.absolute[level], carry)

    def proved(self, switches: int) -> dict[str, float]:
        potential = self.candidates + self.growth
        return {"static": math.sqrt(3 * self.absolute.max() * math.log(potential))}


@kernel
def _potential(regret: float, absolute: float) -> float:
    return math.exp(regret**2 / (3 * absolute)) if regret > 0 else 1.0
