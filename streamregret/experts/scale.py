"""Tracks the scale of the regrets, so that a rule needs no bound on the losses."""

import math

from streamregret.compiled import Compiled, kernel

BLOCK = 16
"""Rounds between reviews of the unit."""
LEAP = 4.0
"""How many times the unit a round may be, and still count in full."""
PATIENCE = 2
"""Outliers in a row after which the next is believed."""
PROBATION = 4
"""Quiet reviews for which a unit that was taken on trust can be overruled on less evidence.

Those that bear the unit out do not count, or a burst of bad labels would outlast them.
"""


class Scale(Compiled, tag="scale"):
    """Keeps `unit`, the largest regret of any round that is not an outlier, fading over `memory`.

    After `observe`, multiply the round's regrets by `factor` to put them in that unit, and older
    sums by `carry`. `collapsed` means that the regrets have fallen far below the unit. The older
    sums would then outweigh all new rounds, and should be cut down.
    """

    fade: float
    unit: float
    factor: float
    carry: float
    collapsed: bool
    rounds: int
    outliers: int
    probation: int
    recent: float

    def __init__(self, memory: float = math.inf) -> None:
        self.fade = 1 - BLOCK / memory

    @kernel
    def observe(self, size: float, stake: float) -> None:
        """Take in a round whose regrets reach `size`, or would have reached `stake`."""
        before, belief = self.unit, 1.0
        self.collapsed = False
        if size > 1e-290:
            self.rounds += 1
            limit = LEAP * self.unit
            self.outliers = self.outliers + 1 if size > limit else 0
            if self.rounds <= BLOCK or self.outliers > PATIENCE:
                self.probation = PROBATION
            elif self.outliers:
                belief, size = (limit / size) ** 2, limit
            self.unit = max(self.unit, size)
            self.recent = max(self.recent, size, stake)
            if self.rounds % BLOCK == 0:
                self._review()
        self.carry = min(before / self.unit, 1e100) if self.unit else 1.0
        self.factor = belief / self.unit if self.unit else 0.0

    @kernel
    def _review(self) -> None:
        gulf = 32.0 if self.probation else 1e5
        if self.probation and self.unit > LEAP * self.recent:
            self.probation -= 1
        self.collapsed = self.unit > gulf * self.recent
        self.unit = self.recent if self.collapsed else self.fade * self.unit
        self.recent = 0.0
