"""Noise levels: what the hindsight regrets read when no candidate is really better.

A window is cut into a few dozen parts. The difference between the mean regrets of neighbouring
parts is free of any lasting advantage, and keeps the size of the noise, its correlation between
candidates and its correlation within a part. Windows of the same length are then simulated from
those differences, with random signs, and go through the same comparators.
"""

import math
from dataclasses import replace

import numpy as np

from streamregret.compiled import Compiled, IntMatrix, IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.compiled.objects import capacity
from streamregret.regret.comparators.standard import Comparators, scratch
from streamregret.regret.report import WindowReport

PARTS = 32
FEWEST_PARTS = 8
WINDOWS, STEPS = 16, 128
DEVIATIONS = 1.8
"""How far above its mean a maximum of noise is found one time in 20."""
# The noise is estimated from few parts, and a walk of few steps misses its own peaks.
ALLOWANCE = 1.1
# The same draws every time, so that a report depends on the rounds alone.
DRAWS = np.random.default_rng(0).random((WINDOWS, STEPS))


class Parts(Compiled, tag="lifetime parts"):
    """The lifetime's regrets, summed over 32 to 64 equal parts. Parts double as it grows."""

    length: int
    row: int
    rounds: IntVector
    totals: PerSlot[Matrix]

    def __init__(self) -> None:
        self.length = 1
        self._start_arrays()

    def make_room(self, rounds: int) -> None:
        if (rows := capacity(self.row + rounds, 2 * PARTS)) > self.rounds.size:
            self.lengthen(rows)

    @kernel
    def add(self, regrets: Vector) -> bool:
        totals = self.totals[self.row]
        for i in range(regrets.size):
            totals[i] += regrets[i]
        self.rounds[self.row] += 1
        if self.rounds[self.row] == self.length:
            self.row += 1
            if self.row == 2 * PARTS:
                self._merge_pairs()
        return self.row == self.rounds.size

    @kernel
    def _merge_pairs(self) -> None:
        self.length, self.row = 2 * self.length, PARTS
        totals = self.totals
        for row in range(2 * PARTS):
            kept = row < PARTS
            self.rounds[row] = self.length if kept else 0
            for i in range(totals.shape[1]):
                totals[row, i] = totals[2 * row, i] + totals[2 * row + 1, i] if kept else 0.0


def split(regrets: Matrix) -> tuple[Matrix, IntVector]:
    """The totals and lengths of nearly equal parts of a matrix with one row for each round."""
    edges = np.unique(np.linspace(0, len(regrets), PARTS + 1).astype(np.int64))
    return np.add.reduceat(regrets, edges[:-1]), np.diff(edges)


def with_levels(
    window: WindowReport, totals: Matrix, rounds: IntVector, switches: int
) -> WindowReport:
    """The report with its noise levels, given its parts in order and their regrets by candidate."""
    totals, lengths = totals[rounds > 0], rounds[rounds > 0, None]
    if len(totals) < FEWEST_PARTS or not totals.size or not np.abs(totals).max() < 1e150:
        return window
    # The noise of a candidate that trails the best in every part would drown the rest.
    contenders = (totals >= totals[:, [totals.sum(axis=0).argmax()]]).any(axis=0)
    means = totals[:, contenders] / lengths
    noise = np.diff(means, axis=0) / np.sqrt(1 / lengths[1:] + 1 / lengths[:-1])
    noise = ALLOWANCE * np.concatenate([noise, -noise])

    steps = min(window.rounds, STEPS)
    interval, switching = _simulate(math.sqrt(window.rounds / steps) * noise, steps, switches)
    # Picking each round's best within a part is all hindsight. Only the rest can be real.
    within = window.dynamic.regret - totals.max(axis=1).sum()
    best = noise.max(axis=1)
    between = np.sqrt(lengths).sum() * best.mean() + 1.645 * math.sqrt(window.rounds) * best.std()
    return replace(
        window,
        interval=replace(window.interval, noise=interval),
        switching=replace(window.switching, noise=switching),
        dynamic=replace(window.dynamic, noise=float(within + between)),
    )


def _simulate(regrets: Matrix, steps: int, switches: int) -> tuple[float, float]:
    """The interval and switching regret that walks over random rows seldom pass."""
    spare = 4 - regrets.shape[1] % 4  # As in the table of slots, which kernels take four at a time.
    losses = np.pad(-regrets, [(0, 0), (0, spare)], constant_values=math.nan).copy("C")
    intervals, switchings = met = np.empty((2, WINDOWS))
    rows = (DRAWS[:, :steps] * len(losses)).astype(np.int64)
    _walk(scratch(switches, losses.shape[1]), losses, rows, intervals, switchings)
    levels = met.mean(axis=1) + DEVIATIONS * met.std(axis=1, ddof=1)
    return float(levels[0]), float(levels[1])


@kernel
def _walk(
    comparators: Comparators, losses: Matrix, rows: IntMatrix, intervals: Vector, switchings: Vector
) -> None:
    for window in range(len(rows)):
        comparators.restart(0, False)
        for row in rows[window]:
            comparators.add_round(0.0, losses[row], math.nan)
        intervals[window] = comparators.summary.worst[0]
        switchings[window] = max(comparators.switching.best[-1])
