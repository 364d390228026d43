"""A bounded sample of each window's past, for the figures. It is sampled by round, not by time."""

import math

import numpy as np

from streamregret.compiled import Compiled, IntVector, Matrix, PerSlot, Vector, capacity, kernel
from streamregret.compiled.lanes import fours, largest, maximum
from streamregret.regret.comparators.round import Round
from streamregret.regret.comparators.standard import Comparators
from streamregret.regret.windows.rolling import Window

MARKS = 128
SLICES = 32


class Marks(Compiled, tag="marks"):
    """Samples of the four regrets. Of those that are offered, it keeps one in every `stride`.

    When it is full, every other sample is dropped and the stride doubles. Once the stride is at its
    longest, the oldest are dropped instead.
    """

    stride: int
    longest_stride: int
    waited: int
    count: int
    rounds: IntVector
    times: Vector
    regrets: Matrix
    """A column for each of the report's `KINDS`."""

    def __init__(self, stride: int, longest_stride: int) -> None:
        self.stride, self.longest_stride = stride, longest_stride
        self._start_arrays()
        self.regrets = np.zeros((1, 4))

    def make_room(self, chances: int) -> None:
        if (rows := capacity(self.count + 1 + chances // self.stride, MARKS)) > self.rounds.size:
            self.lengthen(rows)

    @kernel
    def due(self) -> bool:
        self.waited += 1
        return self.waited == self.stride

    @kernel
    def keep(self, number: int, time: float) -> bool:
        """Keep the reading that has been written to row `count`. True means `make_room`."""
        self.rounds[self.count], self.times[self.count] = number, time
        self.count, self.waited = self.count + 1, 0
        if self.count == MARKS:
            first, step = (1, 2) if self.stride < self.longest_stride else (MARKS // 4, 1)
            self.count, self.stride = 0, step * self.stride
            for row in range(first, MARKS, step):
                self.rounds[self.count], self.times[self.count] = self.rounds[row], self.times[row]
                _copy_row(self.regrets, self.count, row)
                self._move_more(self.count, row)
                self.count += 1
        return self.count == self.rounds.size

    @kernel
    def _move_more(self, to: int, row: int) -> None:
        pass


class LifetimeMarks(Marks, tag="lifetime marks"):
    """With each candidate's regret and summed weight so far."""

    totals: PerSlot[Matrix]
    weights: PerSlot[Matrix]

    def __init__(self) -> None:
        super().__init__(stride=8, longest_stride=2**62)

    @kernel
    def read(self, lifetime: Comparators, weights: Vector) -> bool:
        summary, row = lifetime.summary, self.count
        for kind, regret in enumerate(lifetime.regrets()):
            self.regrets[row, kind] = regret
        for i in range(weights.size):
            self.totals[row, i], self.weights[row, i] = summary.total_present[0, i], weights[i]
        return self.keep(lifetime.round.number, lifetime.round.time)

    @kernel
    def _move_more(self, to: int, row: int) -> None:
        _copy_row(self.totals, to, row)
        _copy_row(self.weights, to, row)


class WindowHistory(Compiled, tag="window history"):
    """A rolling window's past regrets, read from a ring of its slices as each one ends.

    Replaying the rounds themselves would cost more than learning from them. Static, interval and
    dynamic regret come out the same; the switching comparator switches only between slices. The
    stride stops at `SLICES`, so that no round of a longer window falls between two readings.
    """

    length: float
    timed: bool
    exact: bool
    since: int
    """The rounds that came before the window was added."""
    slices: int
    marks: Marks
    opened: int
    row: int
    edge: float
    """The round or time at which the open slice ends."""
    # Of each slice, as in `Summaries`:
    index: Vector
    last: IntVector
    last_time: Vector
    dynamic: Vector
    worst: Vector
    total: PerSlot[Matrix]
    prefix: PerSlot[Matrix]
    suffix: PerSlot[Matrix]
    weights: PerSlot[Matrix]

    def __init__(self, window: Window, since: int) -> None:
        self.length, self.timed, self.edge = window.length, window.timed, -math.inf
        self.exact, self.since = window.exact, since
        self.slices = SLICES if window.timed else min(SLICES, int(window.length))
        self.marks = Marks(stride=4, longest_stride=SLICES)
        self._start_arrays()

    def make_room(self, rounds: int) -> None:
        slices = 0 if self.timed else int(rounds * self.slices // self.length)
        self.marks.make_room(slices)
        if (rows := capacity(self.opened + 1 + slices, self.slices)) > self.last.size:
            self.lengthen(rows)

    def rows(self) -> IntVector:
        """Where the slices inside the window are, oldest first."""
        rows = np.arange(max(self.opened - self.slices, 0), self.opened) % self.slices
        ages = self.index[self.row] - self.index[rows]
        return np.asarray(rows[(ages >= 0) & (ages < self.slices)])

    @kernel
    def add(self, round: Round, weights: Vector, scratch: Matrix) -> bool:
        position = round.time if self.timed else round.number - 1.0
        inside = self.edge - 2 * self.length / self.slices <= position < self.edge  # Or came back.
        full = not inside and self._open(position, scratch)
        row, regrets, top = self.row, round.regrets, -math.inf
        total, prefix, suffix = self.total[row], self.prefix[row], self.suffix[row]
        for i in fours(regrets.size):
            total[i] += regrets[i]
            prefix[i] = maximum(total[i], prefix[i])
            suffix[i] = maximum(suffix[i], 0.0) + regrets[i]
            top = maximum(top, suffix[i])
            self.weights[row][i] += weights[i]
        self.worst[row] = max(self.worst[row], largest(top))
        self.dynamic[row] += round.greatest_regret
        self.last[row], self.last_time[row] = round.number, round.time
        return full

    @kernel
    def _open(self, position: float, scratch: Matrix) -> bool:
        full = self.opened > 0 and self.marks.due() and self._read(scratch[1:], scratch[0])
        self.row = row = self.opened % self.slices
        self.opened += 1
        self.index[row] = np.floor(position * self.slices / self.length)
        self.edge = (self.index[row] + 1) * self.length / self.slices
        self.dynamic[row], self.worst[row] = 0.0, -math.inf
        for i in fours(scratch.shape[1]):
            self.total[row][i] = self.weights[row][i] = 0.0
            self.prefix[row][i] = self.suffix[row][i] = -math.inf
        return full or self.opened == self.last.size < self.slices

    @kernel
    def _read(self, best: Matrix, carried: Vector) -> bool:
        reading = self.marks.regrets[self.marks.count]
        best.fill(0.0)
        carried.fill(-math.inf)
        interval, dynamic = -math.inf, 0.0
        for opened in range(max(self.opened - self.slices, 0), self.opened):
            row = opened % self.slices
            if 0 <= self.index[self.row] - self.index[row] < self.slices:
                across = self.worst[row]
                for i in fours(carried.size):
                    across = maximum(across, carried[i] + self.prefix[row][i])
                    carried[i] = maximum(carried[i] + self.total[row][i], self.suffix[row][i])
                interval, dynamic = max(interval, largest(across)), dynamic + self.dynamic[row]
                _switch(best, self.total[row])
        reading[0], reading[1] = max(best[0]), interval
        reading[2], reading[3] = max(best[-1]), dynamic
        return self.marks.keep(self.last[self.row], self.last_time[self.row])


class History(Compiled, tag="history"):
    """A learner writes the weights that it served to `weights`, before the round is added."""

    weights: PerSlot[Vector]
    summed_weights: PerSlot[Vector]
    lifetime: LifetimeMarks
    windows: tuple[WindowHistory, ...]

    def __init__(self) -> None:
        self.weights, self.summed_weights = np.zeros((2, 1))
        self.lifetime = LifetimeMarks()

    def make_room(self, rounds: int) -> None:
        self.lifetime.make_room(rounds)
        for window in self.windows:
            window.make_room(rounds)

    @kernel
    def weigh(self, weights: Vector) -> None:
        for i in fours(weights.size):
            self.weights[i] = weights[i]

    @kernel
    def add(self, lifetime: Comparators, scratch: Matrix) -> bool:
        for i in fours(self.weights.size):
            self.summed_weights[i] += self.weights[i]
        full = self.lifetime.due() and self.lifetime.read(lifetime, self.summed_weights)
        for window in self.windows:
            full |= window.add(lifetime.round, self.weights, scratch)
        return full


@kernel
def _switch(best: Matrix, regrets: Vector) -> None:
    """A step of the recursion in `SwitchingComparator`, with none of its paths."""
    offer = -math.inf
    for k in range(len(best)):
        row, top = best[k], max(best[k])
        for i in fours(regrets.size):
            row[i] = maximum(offer, row[i]) + regrets[i]
        offer = top


@kernel
def _copy_row(table: Matrix, to: int, row: int) -> None:
    for i in range(table.shape[1]):
        table[to, i] = table[row, i]
