"""Clips each round's regret for the alert, and makes up for the bias that clipping causes."""

from typing import Any

import numpy as np

from streamregret.compiled import Compiled, Matrix, PerSlot, Vector, kernel
from streamregret.compiled.lanes import fours, maximum, minimum, where

LARGEST, TINY = 1e150, 1e-150
"""Between these no square overflows or vanishes."""
TRAILING, LEADING = 2.8, 1.5
"""The unit is at least so many times the typical regret below 0, and above."""
SLOWEST, NEWCOMER = 1 / 48, 64.0
"""The least step toward the typical trail. A newcomer's is this many over its rounds."""
FASTEST = 4.0
PERIOD = 256.0
"""The rounds for which the typical lead stands, so that a failure is measured by the old one."""
REPAYING = 1 / 16
DISASTER = 3.0
"""In units."""
SAFETY = 3.0
"""Disasters are rare, so their mean is poorly known. It is charged this many times over."""


class Clipping(Compiled, tag="clipping"):
    """Clips outcomes to one `unit`, so that no single round can raise an alarm.

    That is unbiased for symmetric noise, however heavy its tails, but favours a challenger that
    usually wins a little and sometimes loses a lot. So the loss that is clipped off is charged to
    it over the next few hundred rounds, and its rare huge losses are spread over all the rounds in
    `memory`.
    """

    memory: int
    """In steps."""
    steps: int
    trail: PerSlot[Vector]
    lead: PerSlot[Vector]
    """Typical regrets on either side, which are means weighted by size."""
    debt: PerSlot[Vector]
    # Of the leads in this period.
    rounds: PerSlot[Vector]
    sizes: PerSlot[Vector]
    squares: PerSlot[Vector]
    # One row for this period of `memory` and one for the last, so that forgetting is exact.
    disasters: PerSlot[Matrix]
    insured: PerSlot[Matrix]
    """Rounds."""
    deepest: PerSlot[Matrix]
    """The most by which it has trailed in a step."""

    def __init__(self) -> None:
        self.trail, self.lead, self.debt, self.rounds, self.sizes, self.squares = np.zeros((6, 1))
        self.disasters, self.insured, self.deepest = np.zeros((3, 2, 1))

    @kernel
    def begin_step(self) -> None:
        self.steps += 1
        if self.steps % self.memory == 0:
            for table in (self.disasters, self.insured, self.deepest):
                for i in fours(self.debt.size):
                    table[1][i], table[0][i] = table[0][i], 0.0

    @kernel
    def _seen(self, i: Any) -> Any:
        return self.insured[0][i] + self.insured[1][i]

    @kernel
    def premium(self, i: Any, step: int) -> Any:
        """The charge in each round."""
        insured = maximum(self._seen(i), 1.0)
        disasters = self.disasters[0][i] + self.disasters[1][i]
        return SAFETY * disasters / insured + REPAYING * self.debt[i] / step

    @kernel
    def charge(self, i: Any, share: Any, forgiven: Any) -> None:
        """After a `share` of a step, in which clipping took so much less from it than was due."""
        self.debt[i] = maximum((1 - REPAYING * share) * self.debt[i] + forgiven, 0.0)

    @kernel
    def insure(self, i: Any, rounds: Any, claim: Any, trailed: Any) -> None:
        """A negative `claim` is for the served model's own disasters, which offset its."""
        self.insured[0][i] += rounds
        self.deepest[0][i] = maximum(self.deepest[0][i], trailed)
        claim = maximum(claim, -self.deepest[0][i])
        self.disasters[0][i] = maximum(self.disasters[0][i] + claim, 0.0)

    @kernel
    def unit(self, i: Any) -> Any:
        return maximum(TRAILING * self.trail[i], LEADING * self.lead[i])

    @kernel
    def note_trails(self, i: Any, sizes: Any, squares: Any) -> None:
        """Take the sums of a step's negative regrets, and of their squares."""
        trail, typical = self.trail[i], squares / maximum(sizes, TINY)
        most = FASTEST * maximum(trail, self.lead[i])
        rate = maximum(NEWCOMER / (self._seen(i) + 4 * NEWCOMER), SLOWEST)
        moved = trail + rate * (minimum(typical, most) - trail)
        self.trail[i] = where(typical > 0, where(most > 0, moved, typical), trail)

    @kernel
    def note_leads(self, i: Any, rounds: Any, sizes: Any, squares: Any, own: Any) -> None:
        """And of its positive ones. A newcomer's periods are short.

        Its first lead counts for no more than its `own` loss, in case it is gross from the start.
        """
        seen, lead = self._seen(i), self.lead[i]
        rounds, sizes = self.rounds[i] + rounds, self.sizes[i] + sizes
        squares, due = self.squares[i] + squares, rounds >= minimum(seen / 2, PERIOD)
        most = where(lead > 0, 2 * lead, where(own > 0, own, LARGEST))
        typical = maximum(minimum(squares / maximum(sizes, TINY), most), lead / FASTEST)
        self.lead[i] = where(due & (sizes > 0), typical, lead)
        self.rounds[i], self.sizes[i] = where(due, 0.0, rounds), where(due, 0.0, sizes)
        self.squares[i] = where(due, 0.0, squares)
