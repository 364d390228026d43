"""The sums behind the estimates of each challenger's reward."""

import math

import numpy as np

from streamregret.compiled import Compiled, Matrix, PerSlot, Vector, kernel
from streamregret.offpolicy.impression import Impression
from streamregret.regret.verdict.confidence import least_mean
from streamregret.regret.windows.rolling import Window
from streamregret.regret.windows.sums import WindowSums

LOG_ODDS = math.log(2 / 0.05)
"""For each end of a 95% confidence sequence."""


class Tally(WindowSums, tag="tally"):
    """The sums of rewards and importance weights over one window."""

    SUMS = ("items", "served", "weight", "weighted", "robust")

    items: PerSlot[Matrix]
    served: PerSlot[Matrix]
    weight: PerSlot[Matrix]
    weighted: PerSlot[Matrix]
    robust: PerSlot[Matrix]

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.items, self.served, self.weight, self.weighted, self.robust = np.zeros((5, 1, 1))

    def totals(self) -> list[list[float]]:
        """Each of `SUMS` over the window, by slot."""
        totals = np.empty((len(self.SUMS), self.items.shape[1]))
        for name, total in zip(self.SUMS, totals, strict=True):
            self._sum(getattr(self, name), total)
        return [total.tolist() for total in totals]

    @kernel
    def _sum(self, values: Matrix, total: Vector) -> None:
        """A kernel keeps the GIL, which NumPy would release for every stream in a scrape."""
        newest = self._newest_row()
        total[:] = 0.0
        for row in range(self.parts.size):
            if self._is_inside(row, newest):
                for i in range(total.size):
                    total[i] += values[row, i]

    @kernel
    def _clear(self, row: int) -> None:
        self.items[row] = self.served[row] = self.weight[row] = 0.0
        self.weighted[row] = self.robust[row] = 0.0

    @kernel
    def add(self, impression: Impression, round: int, time: float) -> bool:
        row = self._row_for(round, time)
        for i in range(impression.weight.size):
            if impression.weight[i] >= 0:
                self.items[row, i] += impression.items
                self.served[row, i] += impression.reward
                self.weight[row, i] += impression.weight[i]
                self.weighted[row, i] += impression.weighted[i]
                self.robust[row, i] += impression.robust[i]
        return self._is_full()


class Moments(Compiled, tag="moments"):
    """Lifetime sums of each round's lift d = r (w - 1) and surplus a = w - 1, and their products.

    The surplus has a mean of 0, so for rewards from `low` to `high`, both d - low a and
    high a - d are bounded below, and their means are the lift and its negative.
    """

    lift: PerSlot[Vector]
    surplus: PerSlot[Vector]
    lift_squared: PerSlot[Vector]
    surplus_squared: PerSlot[Vector]
    product: PerSlot[Vector]
    spread: PerSlot[Vector]

    def __init__(self) -> None:
        self._start_arrays()

    @kernel
    def add(self, impression: Impression) -> None:
        for i in range(impression.weight.size):
            if impression.weight[i] >= 0:
                d = impression.weighted[i] - impression.reward
                a = impression.weight[i] - impression.items
                self.lift[i] += d
                self.surplus[i] += a
                self.lift_squared[i] += d * d
                self.surplus_squared[i] += a * a
                self.product[i] += d * a
                self.spread[i] += impression.spread[i]

    def bounds(self, low: float, high: float, longest: int) -> tuple[Vector, Vector]:
        """A 95% confidence sequence for the total expected lift, by slot."""

        def least(sign: int, end: float) -> Vector:
            total = sign * (self.lift - end * self.surplus)
            squares = self.lift_squared - 2 * end * self.product + end**2 * self.surplus_squared
            return least_mean(total, np.maximum(squares, 0), longest * (high - low), LOG_ODDS)

        return least(1, low), -least(-1, high)
