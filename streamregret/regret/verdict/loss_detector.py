"""The alert under full feedback, where every challenger's loss is seen."""

import math

import numpy as np

from streamregret.compiled import IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.verdict.detector import LARGE_LIFT, Detector
from streamregret.regret.verdict.evidence import Evidence

RECENT = 8
"""The blocks whose largest excess sets the scale."""
SETTLING = 4
"""A challenger's first blocks, in which it may still be learning, hold no disasters."""
SAFETY = 3.0
"""Disasters are rare, so their mean is poorly known. It is charged this many times over."""


class LossDetector(Detector, tag="loss detector"):
    """Bets on each block's regret beyond the margin, in units fixed before the block.

    Blocks make correlated rounds nearly independent. A bet can at most lose or double its money,
    which is fair to symmetric noise however heavy its tails. It would flatter a challenger whose
    losses are rarely huge, so what such disasters cost is spread over all its blocks as a premium.
    """

    block: int
    memory: int

    regret: PerSlot[Vector]
    size: PerSlot[Vector]
    present: PerSlot[Vector]

    blocks: PerSlot[IntVector]
    recent: PerSlot[Matrix]
    # One row for this period of `memory` blocks and one for the last, so that forgetting is exact.
    disasters: PerSlot[Matrix]
    deepest: PerSlot[Matrix]

    # Lifetime sums, in the units of the bets, which tell what lift would have shown.
    outcomes: PerSlot[Vector]
    squares: PerSlot[Vector]
    sizes: PerSlot[Vector]

    def __init__(self) -> None:
        self.evidence = Evidence(ceiling=1.0)
        self.regret, self.size, self.present = np.zeros((3, 1))
        self.blocks, self.recent = np.zeros(1, np.int64), np.zeros((RECENT, 1))
        self.disasters, self.deepest = np.zeros((2, 2, 1))
        self.outcomes, self.squares, self.sizes = np.zeros((3, 1))

    def configure(self, alert: Alert) -> None:
        super().configure(alert)
        self.block, self.memory = alert.block, math.ceil(alert.memory / alert.block)

    def clear(self, slot: int) -> None:
        super().clear(slot)
        self.regret[slot] = self.size[slot] = self.present[slot] = 0.0

    @kernel
    def push(self, served: float, losses: Vector, time: float) -> None:
        regret, size, present = self.regret, self.size, self.present
        for i in range(losses.size):
            here = abs(losses[i]) < math.inf
            regret[i] += served - losses[i] if here else 0.0
            size[i] += abs(served) if here else 0.0
            present[i] += here
        if self.evidence.tick(time) >= self.block:
            self._close_block()

    @kernel
    def _close_block(self) -> None:
        candidates = 0
        for i in range(self.present.size):
            candidates += self.present[i] > 0
        self.evidence.open(candidates)
        for i in range(self.present.size):
            if self.present[i] > 0 and abs(self.regret[i]) + self.size[i] < math.inf:
                self._bet(i, self.regret[i], self.size[i])
            else:
                self.evidence.skip(i)
            self.regret[i] = self.size[i] = self.present[i] = 0.0

    @kernel
    def _bet(self, i: int, regret: float, size: float) -> None:
        excess, blocks = regret - self.margin * size, self.blocks[i]
        usual = max(self.recent[:, i])
        # A lucky run without a bad block must not shrink the scale all the way.
        scale = max(usual, min(3 * usual, max(self.deepest[0, i], self.deepest[1, i]) / 2))
        scale = scale if scale > 0 else abs(excess)
        self.recent[blocks % RECENT, i] = abs(excess)
        self.blocks[i] += 1

        outcome = (excess - self._premium(i, blocks)) / scale if scale > 0 else 0.0
        self.evidence.bet(i, outcome, regret, size)
        # A huge loss that the served model shared almost exactly is the label's fault.
        if blocks >= SETTLING and -regret > self.margin / 5 * size:
            self.deepest[0, i] = max(self.deepest[0, i], -excess)
            self.disasters[0, i] += -excess - usual if -excess > 2 * usual else 0.0

        if scale > 0:
            self.outcomes[i] += min(max(outcome, -1.0), 1.0)
            self.squares[i] += min((excess / scale) ** 2, 1.0)
            self.sizes[i] += size / max(scale, abs(excess))

    @kernel
    def _premium(self, i: int, blocks: int) -> float:
        if blocks % self.memory == 0:
            self.disasters[1, i], self.disasters[0, i] = self.disasters[0, i], 0.0
            self.deepest[1, i], self.deepest[0, i] = self.deepest[0, i], 0.0
        remembered = min(blocks, self.memory + blocks % self.memory)
        return float(SAFETY * (self.disasters[0, i] + self.disasters[1, i]) / max(remembered, 1))

    @kernel
    def _survey(self, lifts: Vector) -> tuple[int, int]:
        needed, seen, enough = self.evidence.log_threshold(), 0, 0
        for i in range(lifts.size):
            if self.blocks[i] > 0:
                spread, size = math.sqrt(2 * needed * self.squares[i]), self.sizes[i]
                could_fire = self.blocks[i] * math.log(2) >= needed
                lifts[seen] = spread / size if could_fire and size > 0 else math.inf
                seen += 1
                # A challenger that is far behind is ruled out however noisy it is.
                enough += could_fire and min(self.outcomes[i], 0) + spread <= LARGE_LIFT * size
        return seen, enough

    def _floor(self, slot: int) -> float:
        return float(self.deepest[:, slot].max())
