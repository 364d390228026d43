"""How many rounds of correlated errors are worth one independent round."""

from typing import Any

import numpy as np

from streamregret.compiled import Compiled, Matrix, PerSlot, Vector, kernel
from streamregret.compiled.lanes import fours, maximum, minimum, where
from streamregret.regret.verdict.clipping import LARGEST, TINY

SPANS = (1, 4, 16)
"""In steps, each of which is half a block."""
SCEPTICISM = (2.0, 3.0, 3.0)
"""Each span starts with this many readings of no correlation, since its first few are noisy."""
FORGETTING = 1 - 1 / 256
OUTLIER = 9.0
"""A reading counts for at most this many times the estimate, or else a change of mean would."""
INDEPENDENT = 2.0
"""Von Neumann's ratio for independent regrets."""
WALK, NEAREST = 5.5, 1.75
"""Over n rounds even a random walk has a ratio of about 4 / n. Since ratios are noisy, up to
`WALK` / n is read as one, but never more than `NEAREST`."""
EARLY_NOISE = 1.0
CAUTION = 1.1
"""Estimates fall short, so what they find beyond independence is taken this many times."""


class CorrelationTime(Compiled, tag="correlation time"):
    """Estimates tau, the long-run variance of outcomes over their mean square, for each slot.

    The squared difference of two neighbouring sums, over the sum of their squares, has a mean of
    about tau once the sums span the correlation, and a lasting lead does not move it. The estimate
    is the greatest over a few spans. A young stream has too few sums, so there the correlation r
    of successive regrets gives (1 + r) / (1 - r) as well.

    That r comes from von Neumann's ratio, the squared moves over the squared deviations, which is
    2 (1 - r). Each step has one ratio, about the mean of the step before, and all count alike. So a
    change of mean, however large, spoils only two of them.
    """

    steps: int
    tau: PerSlot[Vector]

    # By span: the open sum and the last, and the readings.
    total: PerSlot[Matrix]
    squares: PerSlot[Matrix]
    last_total: PerSlot[Matrix]
    last_squares: PerSlot[Matrix]
    readings: PerSlot[Matrix]
    count: PerSlot[Matrix]

    # Over a candidate's first rounds.
    early_total: PerSlot[Vector]
    """Of the last step's regrets, per round."""
    early_squares: PerSlot[Vector]
    early_moves: PerSlot[Vector]
    """Both in units of each step's own squared deviations, so the first counts the steps."""
    latest: PerSlot[Vector]
    early: PerSlot[Vector]

    def __init__(self) -> None:
        by_span = np.zeros((6, len(SPANS), 1))
        self.total, self.squares, self.last_total, self.last_squares = by_span[:4]
        self.readings, self.count = by_span[4:]
        self.early_total, self.early_squares, self.early_moves = np.zeros((3, 1))
        self.tau, self.early, self.latest = np.ones(1), np.zeros(1), np.zeros(1)

    @kernel
    def add_early(self, i: Any, young: Any, served: Vector, losses: Matrix, mean: Any) -> None:
        """Add a step of the `young` among four slots, whose regrets in it have this `mean`."""
        step, before, begun = served.size, self.latest[i], self.early_squares[i] > 0
        level, squares, moves = where(begun, self.early_total[i], mean), 0.0, 0.0
        for t in range(step):
            here = young & (abs(losses[t][i]) < LARGEST)
            regret = served[t] - losses[t][i]
            deviation = where(here, regret - level, 0.0)
            move = where(here & begun, regret - before, 0.0)
            squares, moves = squares + deviation * deviation, moves + move * move
            before, begun = where(here, regret, before), begun | (here & (abs(regret) > 0))
        self.latest[i], self.early_total[i] = before, where(young, mean, self.early_total[i])
        variance = maximum(squares / (1 + 1 / step), TINY)  # The level has noise of its own.
        self.early_moves[i] += minimum(moves / variance, 2 * INDEPENDENT)
        self.early_squares[i] = steps = self.early_squares[i] + where(moves > 0, 1.0, 0.0)
        ratio, walk = self.early_moves[i] / maximum(steps, 1.0), min(WALK / step, NEAREST)
        tau = minimum(2 * (INDEPENDENT - walk) / maximum(ratio - walk, TINY) - 1, steps * step)
        self.early[i] = where(young, tau - EARLY_NOISE, self.early[i])

    @kernel
    def estimate(self, i: Any, youth: Any) -> Any:
        """With the early estimate given a weight of `youth`, from 1 down."""
        return 1 + CAUTION * (maximum(self.tau[i], youth * self.early[i]) - 1)

    @kernel
    def add(self, totals: Vector, squares: Vector) -> None:
        """Add a step's sums of outcomes and of their squares."""
        self.steps += 1
        for i in fours(totals.size):
            tau = self.tau[i]
            estimate = minimum(tau, 1.0)
            for span in range(len(SPANS)):
                self.total[span][i] += totals[i]
                self.squares[span][i] += squares[i]
                if self.steps % SPANS[span] == 0:
                    self._read(span, i, OUTLIER * tau)
                reading = self.readings[span][i] / (self.count[span][i] + SCEPTICISM[span])
                estimate = maximum(estimate, reading)
            self.tau[i] = estimate

    @kernel
    def _read(self, span: int, i: Any, most: Any) -> None:
        total, squares = self.total[span][i], self.squares[span][i]
        change, both = total - self.last_total[span][i], squares + self.last_squares[span][i]
        known = (squares > 0) & (self.last_squares[span][i] > 0)
        reading = minimum(change * change / where(known, both, 1.0), most)
        readings, count = self.readings[span][i], self.count[span][i]
        self.readings[span][i] = where(known, FORGETTING * readings + reading, readings)
        self.count[span][i] = where(known, FORGETTING * count + 1, count)
        self.last_total[span][i], self.last_squares[span][i] = total, squares
        self.total[span][i] = self.squares[span][i] = 0.0
