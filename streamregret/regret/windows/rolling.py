"""Rolling windows. A short one keeps its rounds, and a long or timed one keeps summaries."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamregret.compiled import Compiled, IntVector, Matrix, PerSlot, Vector, kernel
from streamregret.compiled.lanes import fours
from streamregret.compiled.objects import capacity, grown
from streamregret.regret import times
from streamregret.regret.comparators.round import Round
from streamregret.regret.comparators.standard import Comparators
from streamregret.regret.comparators.summaries import Summaries

LIFETIME = "all"
LONGEST_EXACT = 100_000
BUCKETS = 120

Length: TypeAlias = int | str | dt.timedelta
Lengths: TypeAlias = Iterable[Length] | Length


class Window(NamedTuple):
    name: str
    length: float
    timed: bool

    @property
    def exact(self) -> bool:
        return not self.timed and self.length <= LONGEST_EXACT


def parse(windows: Lengths) -> list[Window]:
    """The distinct rolling windows among numbers of rounds and spans of time.

    >>> parse([1000, "1h"])
    [Window(name='1000', length=1000, timed=False), Window(name='1h', length=3600.0, timed=True)]
    """
    single = isinstance(windows, str) or not isinstance(windows, Iterable)
    lengths: Any = [windows] if single else windows
    return list(dict.fromkeys(_parse(length) for length in lengths if length != LIFETIME))


def _parse(length: Length) -> Window:
    if re.fullmatch(r"-?\d+", str(length)):
        window = Window(str(length), int(str(length)), timed=False)
    elif isinstance(length, str | dt.timedelta):
        span = times.span(length)
        window = Window(length if isinstance(length, str) else f"{span:.12g}s", span, timed=True)
    else:
        raise ValueError(f"a window is a whole number of rounds or a span of time, not {length!r}")
    if window.length <= 0:
        raise ValueError(f"a window must be longer than {length!r}")
    return window


def matched(parts: Iterable[Any], windows: Iterable[Window], make: Callable[[Window], Any]) -> Any:
    """A tuple with a part for each window: one of `parts` if it is as long, or else a new one."""
    spare = {(part.length, part.timed): part for part in parts}
    return tuple(spare.pop((w.length, w.timed), None) or make(w) for w in windows)


class Ring(Compiled, tag="ring"):
    """The latest rounds themselves, shared by all the exact windows."""

    length: int
    rounds: int
    start: int
    """The rounds before the one that was put in row 0."""
    served: Vector
    times: Vector
    losses: PerSlot[Matrix]

    def __init__(self) -> None:
        self.length = 1
        self._start_arrays()

    @property
    def held(self) -> int:
        return min(self.rounds - self.start, self.length)

    def resize(self, length: int) -> None:
        rows = self.rows(min(self.held, length))
        self.served, self.times = self.served[rows], self.times[rows]
        self.losses = self.losses[rows]
        self.length, self.start = length, self.rounds - rows.size

    def make_room(self, rounds: int) -> None:
        if (rows := capacity(self.held + rounds, self.length)) > self.served.size:
            self.lengthen(rows)

    def rows(self, rounds: int) -> IntVector:
        """Where the last `rounds` rounds are, oldest first."""
        return (np.arange(self.rounds - rounds, self.rounds) - self.start) % self.length

    def replay(self, rounds: int, comparators: Comparators, traced: bool) -> None:
        comparators.restart(self.rounds - rounds, traced)
        while self._replay(comparators):
            comparators.make_room()

    @kernel
    def add(self, served: float, losses: Vector, time: float) -> bool:
        row = (self.rounds - self.start) % self.length
        self.served[row], self.times[row] = served, time
        for i in fours(losses.size):
            self.losses[row][i] = losses[i]
        self.rounds += 1
        return self.rounds - self.start == self.served.size < self.length

    @kernel
    def _replay(self, comparators: Comparators) -> bool:
        row = (comparators.round.number - self.start) % self.length
        while comparators.round.number < self.rounds:
            if comparators.add_round(self.served[row], self.losses[row], self.times[row]):
                return True
            row = row + 1 if row + 1 < self.length else 0
        return False

    @kernel
    def fill_regrets(self, rows: IntVector, round: Round, regrets: Matrix) -> None:
        """Write each row's regrets to `regrets`, using `round` as scratch."""
        for t, row in enumerate(rows):
            round.take(self.served[row], self.losses[row], self.times[row])
            for i in range(regrets.shape[1]):
                regrets[t, i] = round.regrets[i]


class PartRing(Compiled):
    """Cuts a window into equal parts, and gives each a row of a ring that grows as it fills."""

    length: float
    timed: bool
    opened: int
    """How many parts have begun."""
    parts: Vector
    """The number of the part in each row, counted from round 1 or from time 0."""

    def __init__(self, window: Window) -> None:
        self.length, self.timed = window.length, window.timed
        self.parts = np.full(1, -math.inf)

    def make_room(self) -> None:
        if self._is_full():
            rows = min(4 * self.opened, self._part_count())
            self.parts = grown(self.parts, rows, -math.inf)
            self._grow(rows)

    def _part_count(self) -> int:
        """A kernel: into how many parts the window is cut."""
        raise NotImplementedError

    def _clear(self, row: int) -> None:
        """A kernel: empty a row for a new part."""
        raise NotImplementedError

    def _grow(self, rows: int) -> None:
        """Give the subclass's arrays so many rows."""
        raise NotImplementedError

    @kernel
    def _is_full(self) -> bool:
        return self.opened == self.parts.size < self._part_count()

    @kernel
    def _newest_row(self) -> int:
        return max(self.opened - 1, 0) % self._part_count()

    @kernel
    def _row_for(self, round: int, time: float) -> int:
        """The row to add a round to, which is cleared if the round begins a part."""
        part = np.floor((time if self.timed else round - 1) * self._part_count() / self.length)
        row = self._newest_row()
        if part > self.parts[row]:
            row = self.opened % self._part_count()
            self.opened += 1
            self._clear(row)
        self.parts[row] = part  # It is earlier if the clock has come back from a leap.
        return row

    @kernel
    def _is_inside(self, row: int, newest_row: int) -> bool:
        newest = self.parts[newest_row]  # Any later part had wrong times.
        return bool(newest - self._part_count() < self.parts[row] <= newest)


class Buckets(PartRing, tag="buckets"):
    """A long or timed window, as summaries of equal parts. Its edge moves a part at a time."""

    summaries: Summaries

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.summaries = Summaries()

    @kernel
    def _part_count(self) -> int:
        return BUCKETS

    @kernel
    def _clear(self, row: int) -> None:
        self.summaries.clear(row)

    def _grow(self, rows: int) -> None:
        self.summaries.lengthen(rows)

    def rows(self) -> list[int]:
        """Where the parts inside the window are, oldest first."""
        order = (n % BUCKETS for n in range(max(self.opened - BUCKETS, 0), self.opened))
        newest = self._newest_row()
        return [row for row in order if self._is_inside(row, newest)]

    def replay(self, comparators: Comparators, traced: bool) -> None:
        comparators.restart(0, traced)
        for row in self.rows():
            if comparators.add_bucket(self.summaries, row):
                comparators.make_room()

    @kernel
    def add(self, round: Round) -> bool:
        self.summaries.add(self._row_for(round.number, round.time), round)
        return self._is_full()
