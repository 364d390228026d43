"""Dynamic regret against the best path of mixtures whose length is within a budget.

The length is A = sum [u_t - u_(t-1)]+ with u_0 = 0, so staying put costs 1 and each switch 1
more. The best path mixes at most two sequences of single candidates, each of which is the best
when a switch is charged some cost c. By duality its regret is the least, over c >= 0, of
c (A - 1) plus that best sequence's regret net of the charges.
"""

from typing import NamedTuple

import numpy as np

from streamregret.compiled import Compiled, Matrix, PerSlot, Vector, kernel
from streamregret.regret.report.regrets import Budgeted

GRID = 2 ** (np.arange(-42, 84) / 3)
"""Costs of a switch, over the spread of the first round in which the candidates differ."""
PROHIBITIVE = 1e290


class Sequence(NamedTuple):
    switches: float
    regret: float


class CostGrid(Compiled, tag="cost grid"):
    """The best sequence ending in each slot, at each of a grid of costs. Memory is constant."""

    costs: Vector
    anchored: bool
    net: PerSlot[Matrix]
    switches: PerSlot[Matrix]

    def __init__(self) -> None:
        self.costs = np.array([0, *GRID, PROHIBITIVE])
        self.net, self.switches = np.zeros((2, self.costs.size, 1))

    @kernel
    def add(self, regrets: Vector) -> None:
        spread = 0.0 if self.anchored else max(regrets) - min(regrets)
        if spread > 0:
            self.anchored = True
            for row in range(1, self.costs.size - 1):
                self.costs[row] *= spread
        for row in range(self.costs.size):
            _extend(self.net[row], self.switches[row], regrets, self.costs[row])

    def read(self, budget: float) -> Budgeted:
        """The best mixture of the grid's sequences, and how far above it the dual bound is."""
        net = self.net.max(axis=1)
        switches = self.switches[np.arange(net.size), self.net.argmax(axis=1)]
        upper = float((self.costs * (budget - 1) + net).min())
        sequences = [*map(Sequence, switches, net + self.costs * switches)]
        within = max((s for s in sequences if s.switches <= budget - 1), key=lambda s: s.regret)
        mixed = [_mix(within, s, budget) for s in sequences if s.switches > budget - 1]
        regret = float(max([within.regret, *mixed]))
        return Budgeted(regret, budget, max(upper - regret, 0.0))


def solve(regrets: Matrix, budget: float) -> Budgeted:
    """The exact regret over rounds that are still held, by cutting planes."""
    few, many = _best(regrets, PROHIBITIVE), _best(regrets, 0.0)
    if many.switches <= budget - 1:
        return Budgeted(many.regret, budget)
    while True:
        cost = (many.regret - few.regret) / (many.switches - few.switches)
        found = _best(regrets, max(cost, 0.0))
        if not few.switches < found.switches < many.switches:
            return Budgeted(_mix(few, many, budget), budget)
        few, many = (found, many) if found.switches <= budget - 1 else (few, found)


def _mix(few: Sequence, many: Sequence, budget: float) -> float:
    """The regret against the mixture of two sequences that spends the whole budget."""
    share = (budget - 1 - few.switches) / (many.switches - few.switches)
    return few.regret + share * (many.regret - few.regret)


def _best(regrets: Matrix, cost: float) -> Sequence:
    net, switches = np.zeros((2, regrets.shape[1]))
    _replay(net, switches, regrets, cost)
    count = float(switches[net.argmax()])
    return Sequence(count, float(net.max()) + cost * count)


@kernel
def _replay(net: Vector, switches: Vector, regrets: Matrix, cost: float) -> None:
    for t in range(len(regrets)):
        _extend(net, switches, regrets[t], cost)


@kernel
def _extend(net: Vector, switches: Vector, regrets: Vector, cost: float) -> None:
    leader = 0
    for i in range(net.size):
        leader = i if net[i] > net[leader] else leader
    moved, count = net[leader] - cost, switches[leader] + 1
    for i in range(net.size):
        switches[i] = count if moved > net[i] else switches[i]
        net[i] = max(net[i], moved) + regrets[i]
