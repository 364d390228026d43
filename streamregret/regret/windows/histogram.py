"""A whole stream in bounded memory: sums over buckets of rounds, finer toward the present."""

import math
from typing import Any

from streamregret.compiled import Compiled, IntVector, Matrix, PerSlot, Vector, grown, kernel
from streamregret.compiled.lanes import fours
from streamregret.regret.comparators.round import Round

BUCKETS = 128
"""No bucket holds more than the rounds over this, or in a short stream half their square root."""
PER_AGE = 8
"""Nor more than the rounds after it over this."""
LONGEST_OPEN = 8
SPARE = 64
"""The buckets that are opened between one compaction and the next."""


class Histogram(Compiled, tag="histogram"):
    """One row for each bucket, oldest first. Sums only ever add, within a stream and across them.

    References
    ----------
    Datar, Gionis, Indyk and Motwani (2002). Maintaining stream statistics over sliding windows.
    """

    total_rounds: int
    rows: int
    compacted: int
    """The rows that the last compaction left."""
    room: int
    """The rounds that the newest bucket can still take."""

    rounds: IntVector
    first_time: Vector
    last_time: Vector
    loss: Vector
    dynamic: Vector
    variation: Vector
    switches: IntVector
    charged: PerSlot[Matrix]
    """The regret as the comparators have it. The rest are over the rounds when it was `present`."""
    present: PerSlot[Matrix]
    regret: PerSlot[Matrix]
    squares: PerSlot[Matrix]
    candidate_loss: PerSlot[Matrix]

    def __init__(self) -> None:
        self._start_arrays()

    def make_room(self) -> None:
        if self.rows == self.rounds.size:
            self.resize(self.rows + SPARE)

    def resize(self, rows: int) -> None:
        for name, _ in self._array_fields():
            setattr(self, name, grown(getattr(self, name)[: self.rows], rows))

    def reorder(self, order: IntVector) -> None:
        """Put these rows first."""
        for name, _ in self._array_fields():
            array = getattr(self, name)
            array[: order.size] = array.take(order, axis=0)

    @kernel
    def clear(self) -> None:
        self.total_rounds = self.rows = self.compacted = self.room = 0

    @kernel
    def add(self, round: Round) -> bool:
        """Add a round. If this returns True, call `make_room` before the next."""
        if self.room == 0:
            self._open(round.time)
        row, later = self.rows - 1, self.total_rounds > 0
        self.room, self.total_rounds = self.room - 1, self.total_rounds + 1
        self.rounds[row] += 1
        self.last_time[row] = round.time
        self.loss[row] += round.served
        self.dynamic[row] += round.greatest_regret
        self.variation[row] += round.variation if later else 0.0
        self.switches[row] += round.switched and later
        for i in fours(round.regrets.size):
            here = round.present[i]
            regret = here * round.regrets[i]
            self.charged[row][i] += round.regrets[i]
            self.present[row][i] += here
            self.regret[row][i] += regret
            self.squares[row][i] += regret * regret
            self.candidate_loss[row][i] += here * round.charged[i]
        return self.rows == self.rounds.size

    @kernel
    def _open(self, time: float) -> None:
        if self.rows == self.compacted + SPARE:
            self.compact(1.0, self.last_time[:0])
        self._empty(self.rows)
        self.first_time[self.rows] = time
        self.rows += 1
        self.room = min(1 + self.total_rounds // BUCKETS, LONGEST_OPEN)

    @kernel
    def compact(self, fineness: float, places: Vector) -> None:
        """Merge neighbours while they fit, and those that have the same one of `places`, if any."""
        widest = max(math.sqrt(self.total_rounds) / 2, self.total_rounds / BUCKETS) / fineness
        kept, age = 0, self.total_rounds
        for row in range(self.rows):
            age -= self.rounds[row]
            room = min(widest, age / PER_AGE / fineness) - self.rounds[row]
            tied = row > 0 and places.size > 0 and places[row] == places[row - 1]
            if not (tied or (kept > 0 and self.rounds[kept - 1] <= room)):
                kept += 1
                if kept - 1 == row:
                    continue
                self._empty(kept - 1)
                self.first_time[kept - 1] = self.first_time[row]
            self._merge(kept - 1, self, row)
            for i in fours(self.regret.shape[1]):
                self._merge_slots(kept - 1, i, self, row, i)
        self.rows = self.compacted = kept

    @kernel
    def append(self, other: "Histogram", slots: IntVector, places: Vector) -> bool:
        """Add another's rows after these, and say if they have times. Slot i is its `slots[i]`.

        Each row's place is the share of that other's rounds that had gone by at its end.
        """
        gone, start, timed = 0, self.rows, True
        for j in range(other.rows):
            self._empty(start + j)
            self.first_time[start + j] = other.first_time[j]
            self._merge(start + j, other, j)
            for i in range(slots.size):
                self._merge_slots(start + j, i, other, j, slots[i])
            gone, timed = gone + other.rounds[j], timed and not math.isnan(other.last_time[j])
            places[start + j] = gone / other.total_rounds
        self.rows, self.total_rounds = start + other.rows, self.total_rounds + gone
        for row in range(self.rows - 2, start - 1, -1):  # A time that was gone back on was wrong.
            if self.last_time[row] > self.last_time[row + 1]:
                self.last_time[row] = self.last_time[row + 1]
                self.first_time[row] = min(self.first_time[row], self.last_time[row])
        return timed

    @kernel
    def _empty(self, row: int) -> None:
        self.rounds[row] = self.switches[row] = 0
        self.loss[row] = self.dynamic[row] = self.variation[row] = 0.0
        for i in fours(self.regret.shape[1]):
            self.charged[row][i] = self.present[row][i] = self.regret[row][i] = 0.0
            self.squares[row][i] = self.candidate_loss[row][i] = 0.0

    @kernel
    def _merge(self, row: int, other: "Histogram", j: int) -> None:
        self.rounds[row] += other.rounds[j]
        if not self.first_time[row] <= other.first_time[j]:
            self.first_time[row] = other.first_time[j]
        self.last_time[row] = other.last_time[j]
        self.loss[row] += other.loss[j]
        self.dynamic[row] += other.dynamic[j]
        self.variation[row] += other.variation[j]
        self.switches[row] += other.switches[j]

    @kernel
    def _merge_slots(self, row: int, i: Any, other: "Histogram", j: int, theirs: Any) -> None:
        self.charged[row][i] += other.charged[j][theirs]
        self.present[row][i] += other.present[j][theirs]
        self.regret[row][i] += other.regret[j][theirs]
        self.squares[row][i] += other.squares[j][theirs]
        self.candidate_loss[row][i] += other.candidate_loss[j][theirs]
