"""One round, as the comparators see it."""

import math

import numpy as np

from streamregret.compiled import Compiled, IntVector, PerSlot, Scratch, Vector, kernel
from streamregret.compiled.lanes import fours, largest, maximum, minimum, positions, smallest, where

NOBODY = -1
"""In place of a slot: there is no candidate, or it has been evicted."""


class Round(Compiled, tag="latest round"):
    """The latest round's regrets, and how it differs from the round before.

    An absent candidate is charged the worst present candidate's loss. Charged the served loss,
    it would be a free copy of the served model. With nobody present there is no regret.
    """

    number: int
    time: float
    served: Scratch[float]
    present: PerSlot[Vector]
    charged: PerSlot[Vector]
    regrets: Scratch[PerSlot[Vector]]
    greatest_regret: Scratch[float]
    variation: Scratch[float]
    minimiser: int
    switched: Scratch[bool]

    def __init__(self) -> None:
        self.time = math.nan
        self.minimiser = NOBODY
        self.present, self.charged = np.zeros((2, 1))

    def _make_scratch(self) -> None:
        self.regrets = np.zeros_like(self.present)

    def reindex(self, index: IntVector) -> None:
        super().reindex(index)
        self.minimiser = int(moved(np.array([self.minimiser]), index)[0])

    @kernel
    def take(self, served: float, losses: Vector, time: float) -> None:
        present, charged, regrets = self.present, self.charged, self.regrets
        lows, highs = math.inf, -math.inf
        for i in fours(losses.size):
            here = abs(losses[i]) < math.inf
            present[i] = where(here, 1.0, 0.0)
            lows = minimum(lows, where(here, losses[i], math.inf))
            highs = maximum(highs, where(here, losses[i], -math.inf))
        anybody = smallest(lows) < math.inf
        least, worst = (smallest(lows), largest(highs)) if anybody else (served, served)

        changes, firsts = 0.0, math.inf
        for i in fours(losses.size):
            loss = where(present[i] > 0, losses[i], worst)
            changes = maximum(changes, abs(loss - charged[i]))
            firsts = minimum(firsts, where(losses[i] == least, positions(i), math.inf))
            charged[i] = loss
            regrets[i] = served - loss
        minimiser = int(smallest(firsts)) if anybody else self.minimiser

        self.number += 1
        self.time, self.served = time, served
        self.greatest_regret, self.variation = served - least, largest(changes)
        self.switched = self.minimiser != NOBODY and minimiser != self.minimiser
        self.minimiser = minimiser


@kernel
def leader(values: Vector, present: Vector) -> int:
    """The slot with the greatest value. Of equals, the most present, and then the first."""
    best = 0
    for i in range(1, values.size):
        if values[i] > values[best] or (values[i] == values[best] and present[i] > present[best]):
            best = i
    return best


def moved(slots: IntVector, index: IntVector) -> IntVector:
    """Where each of `slots` is after `reindex(index)`."""
    now = np.full(index.max() + 2, NOBODY)  # The last entry is where NOBODY looks itself up.
    now[index[::-1]] = np.arange(index.size)[::-1]
    return now[slots]
