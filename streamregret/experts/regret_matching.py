"""The rule with no internal or swap regret."""

import math

import numpy as np

from streamregret.compiled import Matrix, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, maximum, total
from streamregret.experts.base import expected, normalise
from streamregret.experts.proved import ProvedRule, multiply
from streamregret.regret.comparators.swaps import Swaps

LEAK = 1e-9
"""A flow between every two candidates, as a share of the greatest, so that one balance exists."""
FEW = 32
"""Among up to this many candidates the balance is always exact."""
IMBALANCE = 0.01
"""Among more, what may stay out of balance: of the unit, and of the whole flow."""
SWEEPS = 64
STRIDE = 0.85
"""With whole steps, weight that flows in a circle would go round for ever."""


class RegretMatching(ProvedRule, tag="regret matching"):
    """Regret matching: no candidate's weight would have done much better on another candidate.

    With w the weights and l the losses, R[i, j] is the sum over rounds of w(i) (l(i) - l(j)).
    Weight flows from i to j at the rate max(R[i, j], 0), and the rule serves the weights at which
    the flows balance. When all the players of a game use it, their play tends to the correlated
    equilibria.

    Let s be the spread of a round's losses among N candidates. Internal regret, the greatest R[i,
    j], is at most sqrt((N - 1) sum s^2). Swap regret and the regret against the best candidate are
    at most sqrt(N) times that. This assumes that no label is late. Candidates may be absent in any
    round.

    Past 32 candidates the flows balance only nearly, which adds B^2 T / 100 under the root, for T
    rounds whose widest spread is B. A round then costs O(N^2), or O(N^3) if the search stalls.

    Examples
    --------
    >>> from streamregret import Allocator, Comparisons
    >>> allocator = Allocator(RegretMatching(), comparisons=Comparisons(swap=True))
    >>> for t in range(900):
    ...     loss = allocator.update({i: float(i != t // 100 % 3) for i in range(3)})
    >>> report = allocator.report()
    >>> report.windows["all"].swap.regret < report.bounds["swap"]
    True

    References
    ----------
    Foster and Vohra (1999). Regret in the on-line decision problem.
    Hart and Mas-Colell (2000). A simple adaptive procedure leading to correlated equilibrium.
    """

    sleeps = True

    swaps: Swaps
    latest: PerSlot[Vector]
    """The last round's weights, from which the search starts."""
    flows: Scratch[Matrix]
    inflow: Scratch[PerSlot[Vector]]
    rates: Scratch[PerSlot[Vector]]

    def __init__(self) -> None:
        super().__init__()
        self.swaps, self.latest = Swaps(), np.zeros(1)

    def _make_scratch(self) -> None:
        super()._make_scratch()
        self.inflow, self.rates = np.zeros((2, self.latest.size))
        self.flows = np.zeros((self.latest.size,) * 2)

    @kernel
    def allot(self, present: Vector, weights: Vector) -> None:
        if expected(present, present) <= FEW or not self._approach(present, weights):
            self._solve(present, weights)

    @kernel
    def _approach(self, present: Vector, weights: Vector) -> bool:
        """Move each weight towards where its own flows balance, until all nearly do."""
        inflow, rates = self.inflow, self.rates
        for i in fours(present.size):
            weights[i] = self.latest[i]
        for _ in range(SWEEPS):
            normalise(weights, present)
            leak, imbalance = self._measure(present, weights), 0.0
            for i in fours(present.size):
                imbalance += present[i] * abs(inflow[i] - rates[i] * weights[i])
            whole, out = expected(weights, rates), leak * expected(present, present)
            # Where all flows end at one candidate, only the leak is left to be out of balance.
            if total(imbalance) <= min(IMBALANCE, IMBALANCE * whole + 4 * out):
                return True
            for i in fours(present.size):
                weights[i] += STRIDE * ((inflow[i] + leak) / (rates[i] + out) - weights[i])
        return False

    @kernel
    def _measure(self, present: Vector, weights: Vector) -> float:
        """Fill in each slot's `inflow` and the sum of its `rates` outwards. Return the leak."""
        inflow, most = self.inflow, 0.0
        inflow.fill(0.0)
        for i in range(present.size):
            sums, weight, out = self.swaps.sums[i], weights[i], 0.0
            for j in fours(present.size):
                rate = present[j] * maximum(sums[j], 0.0)
                inflow[j] += weight * rate
                out += rate
            self.rates[i] = present[i] * total(out)
            most = max(most, self.rates[i])
        return LEAK * most

    @kernel
    def _solve(self, present: Vector, weights: Vector) -> None:
        sums, flows, most = self.swaps.sums, self.flows, 0.0
        for i in range(present.size):
            for j in range(present.size):
                most = max(most, present[i] * present[j] * sums[i, j])
        for i in range(present.size):
            for j in range(present.size):
                rate = sums[i, j] / most if sums[i, j] > 0 and present[i] and present[j] else 0.0
                flows[i, j] = present[i] * present[j] * (rate + LEAK)
        _balance(flows, present, weights)

    @kernel
    def learn(self, present: Vector, weights: Vector, regrets: Vector) -> None:
        self.swaps.add(weights, regrets, present)
        for i in fours(present.size):
            self.latest[i] = weights[i]

    @kernel
    def convert(self, carry: float) -> None:
        for i in range(len(self.flows)):
            multiply(self.swaps.sums[i], carry)

    def proved(self, switches: int) -> dict[str, float]:
        slack = IMBALANCE * self.rounds if self.candidates > FEW else 0.0
        internal = math.sqrt((self.candidates - 1) * self.spread_squares + slack)
        swap = internal * math.sqrt(self.candidates)
        return {"static": swap, "internal": internal, "swap": swap}


@kernel
def _balance(flows: Matrix, present: Vector, weights: Vector) -> None:
    """The stationary distribution, by Grassmann, Taksar and Heyman's elimination.

    It never subtracts, so it stays accurate when the rates differ by many orders of magnitude.
    """
    first = 0
    while not present[first]:
        first += 1
    for k in range(present.size - 1, first, -1):
        if present[k]:
            out = sum(flows[k, :k])
            for i in range(k):
                flows[i, k] /= out
                row, pivot, share = flows[i], flows[k], flows[i, k]
                for j in range(k):
                    row[j] += share * pivot[j]
    for k in range(present.size):
        weights[k] = k == first
        for i in range(k):
            weights[k] += weights[i] * flows[i, k]
    normalise(weights, present)
